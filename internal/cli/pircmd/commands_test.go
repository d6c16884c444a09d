//go:build linux

package pircmd_test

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

func TestScripts(t *testing.T) { testenv.Scripts(t, testscript.Params{}) }

// TestOUI compares lookups in the IEEE's register with what encoding/csv reads from it.
func TestOUI(t *testing.T) {
	const source = "/usr/share/ieee-data/oui.csv"
	f, err := os.Open(source)
	if err != nil {
		t.Fatalf("%v; install Debian's ieee-data", err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	header, rows := rows[0], rows[1:]

	type entry struct {
		Key   string
		Found bool
		Value map[string]string
	}
	var want []entry
	seen, kinds := map[string]bool{}, map[string]int{}
	for i, row := range rows {
		text, kind := strings.Join(row, ""), ""
		switch {
		case seen[row[1]]:
			continue
		case strings.Contains(text, "\n"):
			kind = "several lines"
		case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
			kind = "not ASCII"
		case strings.Contains(text, `"`):
			kind = "quotes"
		}
		seen[row[1]] = true
		if kinds[kind]++; kind != "" && kinds[kind] <= 12 || i%500 == 0 || i == len(rows)-1 || row[1] == "080030" {
			want = append(want, entry{row[1], true, map[string]string{header[0]: row[0], header[2]: row[2], header[3]: row[3]}})
		}
	}
	if len(kinds) != 4 {
		t.Fatalf("the sample has only %v", kinds)
	}
	want = append(want, entry{want[0].Key + " \t", true, want[0].Value})
	for _, absent := range []string{"FFFFFF", "2272", "00d0ef", "0022720"} {
		want = append(want, entry{Key: absent})
	}

	file := filepath.Join(t.TempDir(), "oui.argos")
	testenv.Run(t, nil, "dataset", "build", "pir", source, "--key", "Assignment", "--duplicates", "first", "-o", file).Must(t)
	args := []string{"pir", "get", "oui", "--json"}
	for _, e := range want {
		args = append(args, e.Key)
	}
	out := testenv.Start(t, testenv.Options{Datasets: map[string]string{"oui": file}}).Argos(args...)
	var got []entry
	if err := json.Unmarshal([]byte(out.Stdout), &got); err != nil || out.Status != 1 || len(got) != len(want) {
		t.Fatalf("status %d, %d of %d entries, %v: %s", out.Status, len(got), len(want), err, out.Stderr)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got %#v\nwant %#v", got[i], want[i])
		}
	}
}
