package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func readAll(file []byte) (rows [][]float64, err error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for {
		row, err := r.Next(nil)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
}

// written returns the files that NumPy wrote, by name.
func written(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("testdata/*.npy")
	if len(paths) == 0 {
		t.Fatal("there are no files")
	}
	files := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[strings.TrimSuffix(filepath.Base(path), ".npy")] = data
	}
	return files
}

func withHeader(header string, data []byte) []byte {
	start := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(header)))
	return slices.Concat(start, []byte(header), data)
}

func outcome(file []byte) string {
	rows, err := readAll(file)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(rows)
}

func TestWhatNumPyWrites(t *testing.T) {
	special := map[string]string{
		"row":     "[[0.5 -0.25 5.960464477539063e-08 65504 +Inf]]",
		"truth":   "[[1 0 1] [0 0 1]]",
		"objects": "Python objects",
		"fields":  "named fields",
		"complex": "complex numbers",
		"text":    "holds text",
		"cube":    "3 dimensions, [2 1 3]",
		"scalar":  "0 dimensions",
		"empty":   "is empty",
	}
	for name, file := range written(t) {
		want := "[[1 -2 3] [-4 0 100]]"
		if strings.Contains(name, "-u") {
			want = "[[1 2 3] [4 0 100]]"
		}
		if special[name] != "" {
			want = special[name]
		}
		if got := outcome(file); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestOtherHeaders(t *testing.T) {
	const start = "{'descr': '|u1', 'fortran_order': False, "
	for header, want := range map[string]string{
		`{"shape":(1,2),"fortran_order":False,"descr":"<u1"}`: "[[7 9]]",
		start + "'shape': (2L, 1L), }   \n":                   "[[7] [9]]",
		start + "'shape': (1, 1)}":                            "goes on after",
		start + "'shape': (4000000000, 1000000000)}":          "cut short",
		start + "'shape': (4000000000, 4000000000)}":          "no file can hold",
		start + "'shape': (99999999999999999999,)}":           "malformed",
		start + "'shape': (-1, 2)}":                           "malformed",
		start + "'shape': (2,), 'shape': (2,)}":               "malformed",
		start + "'shape': (2,), 'more': True}":                "malformed",
		start + "'shape': len('ab')}":                         "malformed",
		start + "}":                                           "malformed",

		"{'descr': '|f2', 'fortran_order': False, 'shape': (1,)}":             "unknown",
		"{'descr': '<f16', 'fortran_order': False, 'shape': (1,)}":            "long doubles",
		"{'descr': '<f8', 'fortran_order': True, 'shape': (1000000, 100000)}": "cut short",
	} {
		if got := outcome(withHeader(header, []byte{7, 9})); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", header, got, want)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	files := written(t)
	for _, name := range []string{"little-f4", "fortran", "version-2"} {
		for length := range len(files[name]) {
			if got := outcome(files[name][:length]); !strings.Contains(got, "cut short") {
				t.Errorf("%d bytes of %s: %s", length, name, got)
			}
		}
	}
	for file, want := range map[string]string{
		string(files["row"]) + string(files["row"]): "a second array",
		Magic + "\x04\x00\x00\x00":                  "version 4.0",
		Magic + "\x02\x00\xff\xff\xff\xff":          "the limit is",
		"1,2,3\n4,5,6\n":                            "not a .npy file",
	} {
		if got := outcome([]byte(file)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}

// FuzzReader writes what it accepts as doubles, which must read back the same.
func FuzzReader(f *testing.F) {
	for _, file := range written(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		rows, err := readAll(file)
		if err != nil {
			return
		}
		var data []byte
		for _, x := range slices.Concat(rows...) {
			data = binary.BigEndian.AppendUint64(data, math.Float64bits(x))
		}
		if len(data)/8 > len(file) {
			t.Fatalf("%d bytes gave %d values", len(file), len(data)/8)
		}
		header := fmt.Sprintf("{'descr': '>f8', 'fortran_order': False, 'shape': (%d, %d)}", len(rows), len(rows[0]))
		if got := outcome(withHeader(header, data)); got != fmt.Sprint(rows) {
			t.Fatalf("got %s, want %v", got, rows)
		}
	})
}
