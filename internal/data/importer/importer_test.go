package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/items"
)

func job(t testing.TB, text string) (*Job, *dataset.Buffer) {
	file := new(dataset.Buffer)
	return &Job{
		Source:  strings.NewReader(text),
		Name:    "in.csv",
		Size:    int64(len(text)),
		Output:  file,
		TempDir: t.TempDir(),
	}, file
}

func content(t *testing.T, file []byte) map[string][][]string {
	t.Helper()
	r, err := dataset.NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][][]string{}
	_, err = r.Read(func(record dataset.Record) (err error) {
		rows[string(record.Key)], err = r.Header.Rows(record.Value)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestDuplicates(t *testing.T) {
	const text = "k,v\na,2\nb,9\n A ,1\na,2\na,3\n"
	for d, want := range map[Duplicates][2]string{
		First: {"map[a:[[2]] b:[[9]]]", "map[a:[[2]] b:[[9]]]"},
		Last:  {"map[a:[[3]] b:[[9]]]", "map[a:[[3]] b:[[9]]]"},
		All:   {"map[a:[[1] [2] [2] [3]] b:[[9]]]", "map[a:[[1] [2] [3]] b:[[9]]]"},
		Refuse: {
			`in.csv, line 4: the key "a" repeats that of line 2 (such rows: 3)`,
			"line 4: the item repeats that of line 2, with another label (such rows: 2)",
		},
	} {
		for i, run := range []func(*Job) (*dataset.State, error){
			func(j *Job) (*dataset.State, error) {
				return j.Keyed(KeyedOptions{Key: "k", Rule: "lower", Duplicates: d})
			},
			func(j *Job) (*dataset.State, error) {
				o := items.Options{Labels: []string{"v"}, Rule: "lower"}
				return j.Set(SetOptions{Items: o, Duplicates: d, Salt: dataset.Salt{1}})
			},
		} {
			j, file := job(t, text)
			_, err := run(j)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint(content(t, *file))
			}
			if !strings.Contains(got, want[i]) {
				t.Errorf("%s: got %s, want %s", d, got, want[i])
			}
		}
	}
}

func TestSpillingChangesNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var rows []string
	for i := range 3000 {
		rows = append(rows, fmt.Sprintf("%d,%d\n", random.IntN(1000), i))
	}
	rows = append(rows, "big,"+strings.Repeat("x", maxText)+"\n")
	build := func(d Duplicates, runSize int) []byte {
		j, file := job(t, "k,v\n"+strings.Join(rows, ""))
		j.runSize = runSize
		if _, err := j.Keyed(KeyedOptions{Key: "k", Duplicates: d}); err != nil {
			t.Fatal(err)
		}
		if left, _ := os.ReadDir(j.TempDir); len(left) > 0 {
			t.Errorf("%s was left behind", left[0].Name())
		}
		return *file
	}
	for _, d := range []Duplicates{First, Last, All} {
		if !bytes.Equal(build(d, 0), build(d, 5000)) {
			t.Errorf("%s: the file depends on the run size", d)
		}
	}
	before := build(All, 0)
	slices.Reverse(rows)
	if !bytes.Equal(before, build(All, 5000)) {
		t.Error("the file depends on the order of rows")
	}
}

func TestIndexedFromPipe(t *testing.T) {
	records := []dataset.Record{{Value: []byte("ab")}, {Value: []byte("cd")}}
	want, _ := dataset.Encode(dataset.Header{Kind: dataset.Indexed}, dataset.Salt{}, records)
	for _, size := range []int64{4, -1} {
		j, file := job(t, "abcd")
		j.Size = size
		if _, err := j.Indexed(2); err != nil || !bytes.Equal(*file, want) {
			t.Errorf("size %d: %v", size, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte("a\n"), len(p)/2)), nil
}

func TestHugeSetIsRefusedEarly(t *testing.T) {
	t.Parallel()
	j, _ := job(t, "")
	j.Source = io.LimitReader(endless{}, 1<<26)
	j.Name = "-"
	j.Size = 1 << 40
	tooBig := errors.New("too big")
	_, err := j.Set(SetOptions{Salt: dataset.Salt{1}, Check: func(items uint64, _ int) error {
		if items > 1<<37 {
			return tooBig
		}
		return nil
	}})
	if !errors.Is(err, tooBig) || j.read > 1<<23 {
		t.Errorf("%v after %d bytes", err, j.read)
	}
}

func TestDebianOUI(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("/usr/share/ieee-data/oui.csv")
	if err != nil {
		t.Skip("Debian's ieee-data is not installed")
	}
	j, file := job(t, string(text))
	if _, err := j.Keyed(KeyedOptions{Key: "assignment", Duplicates: All}); err != nil {
		t.Fatal(err)
	}
	got := content(t, *file)
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil || len(got["080030"]) < 2 {
		t.Fatalf("%v, %v", err, got["080030"])
	}
	for _, r := range records[1:] {
		want := []string{r[0], r[2], r[3]}
		if !slices.ContainsFunc(got[r[1]], func(row []string) bool { return slices.Equal(row, want) }) {
			t.Fatalf("%q came back as %q", r, got[r[1]])
		}
	}
}
