//go:build linux

package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/test/testenv"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Scripts(t, testscript.Params{})
}

const ouiSource = "/usr/share/ieee-data/oui.csv"

type entry struct {
	Key   string
	Found bool
	Value map[string]string
}

// TestOUI compares lookups in the IEEE's register with what encoding/csv reads from it.
func TestOUI(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	want := sampleOUI(t)
	want = append(want, entry{Key: want[0].Key + " \t", Found: true, Value: want[0].Value})
	for _, absent := range []string{"FFFFFF", "2272", "00d0ef", "0022720"} {
		want = append(want, entry{Key: absent})
	}

	file := filepath.Join(t.TempDir(), "oui.argos")
	testenv.Run(t, nil,
		"dataset", "build", "pir", ouiSource, "--key", "Assignment", "--duplicates", "first", "-o", file).Must(t)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"oui": file}})

	args := []string{"pir", "get", "oui", "--json"}
	for _, e := range want {
		args = append(args, e.Key)
	}
	out := s.Argos(args...)
	var got []entry
	err := json.Unmarshal([]byte(out.Stdout), &got)
	if err != nil || out.Status != 1 || len(got) != len(want) {
		t.Fatalf("status %d, %d of %d entries, %v: %s", out.Status, len(got), len(want), err, out.Stderr)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got %#v\nwant %#v", got[i], want[i])
		}
	}
}

// sampleOUI takes a dozen rows of each awkward kind, every 500th row, the last one,
// and the first of a key that repeats.
func sampleOUI(t *testing.T) []entry {
	const repeatedKey = "080030"
	header, rows := readOUI(t)

	var sample []entry
	seen := map[string]bool{}
	kinds := map[string]int{}
	for i, row := range rows {
		key := row[1]
		if seen[key] {
			continue
		}
		seen[key] = true

		kind := awkwardness(row)
		kinds[kind]++
		if kind != "" && kinds[kind] <= 12 || i%500 == 0 || i == len(rows)-1 || key == repeatedKey {
			value := map[string]string{header[0]: row[0], header[2]: row[2], header[3]: row[3]}
			sample = append(sample, entry{Key: key, Found: true, Value: value})
		}
	}
	if len(kinds) != 4 {
		t.Fatalf("the sample has only %v", kinds)
	}
	return sample
}

func readOUI(t *testing.T) (header []string, rows [][]string) {
	file, err := os.Open(ouiSource)
	if err != nil {
		t.Fatalf("%v; install Debian's ieee-data", err)
	}
	defer file.Close()
	rows, err = csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[0], rows[1:]
}

// awkwardness returns "" for an ordinary row.
func awkwardness(row []string) string {
	text := strings.Join(row, "")
	switch {
	case strings.Contains(text, "\n"):
		return "several lines"
	case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return "not ASCII"
	case strings.Contains(text, `"`):
		return "quotes"
	}
	return ""
}
