package dataset_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/dataset"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/testenv"
)

const staff = "name,network,salary\nAda,10.0.0.0/8,5200.25\ngrace,10.1.0.0/16,6100\nalan,192.0.2.7,1.500\n"

// rowsOf yields the lines of a table without quotes, in one slice that it reuses. It ends with end, if that is set.
func rowsOf(csv string, end error) dataset.Source {
	lines := strings.Split(strings.TrimSuffix(csv, "\n"), "\n")
	var rows iter.Seq2[[]string, error] = func(yield func([]string, error) bool) {
		var row []string
		for _, line := range lines[1:] {
			row = append(row[:0], strings.Split(line, ",")...)
			if !yield(row, nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end)
		}
	}
	return dataset.Source{Header: strings.Split(lines[0], ","), Rows: rows}
}

func textOf(text string) dataset.Source { return dataset.Source{Reader: strings.NewReader(text)} }

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySourceGivesTheCommandsDataset(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	file := writeFile(t, "staff.csv", staff)
	for command, kind := range map[string]dataset.Kind{
		"pir --key name --normalize lower": dataset.Lookup{Key: "name", Normalize: "lower"},
		"pir --key name --columns salary --scheme scan": dataset.Lookup{
			Key: "name", Columns: []string{"salary"}, Scheme: "scan",
		},
		"pir --key network --match ip":     dataset.Lookup{Key: "network", Match: "ip"},
		"psi --key name --label salary":    dataset.Set{Keys: []string{"name"}, Labels: []string{"salary"}},
		"table --columns salary":           dataset.Table{Columns: []string{"salary"}},
		"table --columns salary --round 0": dataset.Table{Columns: []string{"salary"}, Round: new(0)},
	} {
		path := filepath.Join(t.TempDir(), "d.argos") // as the previous version, it lends a set its salt
		want := testenv.Run(t, nil, append(strings.Fields("dataset build "+command), file, "-o", path)...).Must(t)
		excel := textOf("Report\r\n" + strings.ReplaceAll(staff, ",", "|"))
		excel.SkipLines = 1
		excel.Delimiter = "|"
		for i, source := range []dataset.Source{{Path: file}, textOf(staff), rowsOf(staff, nil), excel} {
			built, err := dataset.Build(t.Context(), path, source, kind)
			if err != nil || built.Commitment.String() != want || built.Records != 3 {
				t.Errorf("%s, source %d: got %+v, %v", command, i, built, err)
			}
		}
	}
}

func TestRecords(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "records.bin", "aabbcc")
	want := testenv.Run(t, nil, "dataset", "build", "pir", file, "--record-size=2", "-o", file+".argos").Must(t)
	for _, source := range []dataset.Source{{Path: file}, textOf("aabbcc")} {
		built, err := dataset.Build(t.Context(), filepath.Join(t.TempDir(), "d"), source, dataset.Records{Size: 2})
		if err != nil || built.Commitment.String() != want {
			t.Errorf("got %+v, %v", built, err)
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	const list = "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:42\r\n7C4A8D09CA3762AF61E59520943DC26494F8941B:1\r\n"
	file := writeFile(t, "pwned.txt", list)
	for _, least := range []uint64{0, 2} {
		want := testenv.Run(t, nil, "dataset", "build", "pir", file, "--format=hibp", "-o", file+".argos",
			fmt.Sprint("--min-count=", max(least, 1))).Must(t)
		kind := dataset.Passwords{MinCount: least}
		built, err := dataset.Build(t.Context(), filepath.Join(t.TempDir(), "d"), textOf(list), kind)
		if err != nil || built.Commitment.String() != want {
			t.Errorf("%+v: got %+v, %v", kind, built, err)
		}
	}
}

func TestALaterVersionKeepsTheSchemeAndTheSalt(t *testing.T) {
	build := func(path string, kind dataset.Kind) string {
		return Must(dataset.Build(t.Context(), path, rowsOf("name\nada\n", nil), kind)).Commitment.String()
	}
	path := writeFile(t, "empty", "")
	if build(path, dataset.Lookup{Key: "name", Scheme: "scan"}) != build(path, dataset.Lookup{Key: "name"}) {
		t.Error("the scheme changed")
	}
	path = filepath.Join(t.TempDir(), "set")
	first := build(path, dataset.Set{})
	if build(path, dataset.Set{}) != first || build(path+"2", dataset.Set{}) == first {
		t.Error("want one salt for each set")
	}
}

func TestSkippedRowsAreListed(t *testing.T) {
	const people = "email,name\nada@example.org,Ada\nask Bob,Bob\nalan@example.org,Alan\nnone,Eve\n"
	for _, kind := range []dataset.Kind{
		dataset.Lookup{Key: "email", Normalize: "email", SkipInvalid: true},
		dataset.Set{Keys: []string{"email"}, Normalize: "email", SkipInvalid: true},
	} {
		for want, source := range map[string]dataset.Source{"[3 5]": textOf(people), "[2 4]": rowsOf(people, nil)} {
			built := Must(dataset.Build(t.Context(), filepath.Join(t.TempDir(), "d"), source, kind))
			var lines []int
			for _, skipped := range built.Skipped {
				lines = append(lines, skipped.Line)
			}
			if fmt.Sprint(lines) != want || built.Records != 2 || built.Skipped[0].Err == nil {
				t.Errorf("%T: want the lines %s: got %+v", kind, want, built)
			}
		}
	}

	gaps := rowsOf("x,y\n1,2\n3,\n", nil)
	built := Must(dataset.Build(t.Context(), filepath.Join(t.TempDir(), "d"), gaps, dataset.Table{SkipMissing: true}))
	if built.Records != 1 || len(built.Warnings) != 1 {
		t.Errorf("got %+v", built)
	}
}

func TestAFailedBuildLosesNothing(t *testing.T) {
	byName := dataset.Lookup{Key: "name"}
	path := filepath.Join(t.TempDir(), "d.argos")
	Must(dataset.Build(t.Context(), path, textOf(staff), byName))
	before := Must(os.ReadFile(path))

	both := rowsOf(staff, nil)
	both.Reader = strings.NewReader(staff)
	for _, c := range []struct {
		source dataset.Source
		kind   dataset.Kind
		want   string
	}{
		{rowsOf(staff, errors.New("the cursor closed")), byName, "the cursor closed"},
		{rowsOf(staff, fmt.Errorf("fetching: %w", io.EOF)), byName, "broke off: fetching: EOF"},
		{rowsOf(staff+"bob\n", nil), byName, "line 4: the row has 1 cells"},
		{rowsOf(staff+"\xe9,,\n", nil), byName, "not UTF-8"},
		{textOf(staff + "alan,,\n"), byName, "repeats that of line 4"},
		{textOf(staff + ",x,\n"), byName, "line 5"},
		{textOf(staff), dataset.Lookup{Key: "id"}, `no column "id"`},
		{textOf(staff), dataset.Lookup{Key: "name", Scheme: "best"}, "want fold or scan"},
		{textOf(staff), dataset.Set{Keys: []string{"name"}}, "it is a pir-keyed dataset"},
		{textOf(staff), dataset.Set{Format: "hibp", Normalize: "lower"}, "password hashes"},
		{textOf(staff), nil, "no kind"},
		{rowsOf(staff, nil), dataset.Records{Size: 1}, "not from Rows"},
		{both, byName, "both a Reader and Rows"},
		{dataset.Source{}, byName, "no Path, Reader or Rows"},
		{dataset.Source{Path: path, Header: []string{"name"}}, byName, "only with Rows"},
	} {
		_, err := dataset.Build(t.Context(), path, c.source, c.kind)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, source := range []dataset.Source{textOf("name\nbob\n"), rowsOf("name\nbob\n", nil)} {
		if _, err := dataset.Build(ended, path, source, byName); !errors.Is(err, context.Canceled) {
			t.Errorf("after its context ended: got %v", err)
		}
	}
	if !bytes.Equal(Must(os.ReadFile(path)), before) || len(Must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Error("the folder changed")
	}
}

func TestOnlyADatasetIsReplaced(t *testing.T) {
	file := writeFile(t, "staff.csv", staff)
	for _, path := range []string{file, filepath.Dir(file), ""} {
		_, err := dataset.Build(t.Context(), path, dataset.Source{Path: file}, dataset.Lookup{Key: "name"})
		if err == nil {
			t.Errorf("built at %q", path)
		}
	}
	if string(Must(os.ReadFile(file))) != staff {
		t.Error("the source changed")
	}
}
