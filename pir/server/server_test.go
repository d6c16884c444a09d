package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
)

func encode(t *testing.T, h dataset.Header, records []dataset.Record) []byte {
	t.Helper()
	var salt dataset.Salt
	if h.Kind == dataset.Set { // the only kind that has one
		salt[0] = 1
	}
	file, err := dataset.Encode(h, salt, records)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// goodFiles returns an Indexed and a Keyed dataset.
func goodFiles(t *testing.T) [][]byte {
	var indexed, keyed []dataset.Record
	for i := range 40 {
		indexed = append(indexed, dataset.Record{Value: fmt.Appendf(nil, "%0100d", i)})
		keyed = append(keyed, dataset.Record{
			Key:   fmt.Appendf(nil, "key%07d", i),
			Value: dataset.AppendCell(nil, strings.Repeat("v", 90)),
		})
	}
	return [][]byte{
		encode(t, dataset.Header{Kind: dataset.Indexed, MaxValue: 100}, indexed),
		encode(t, dataset.Header{Kind: dataset.Keyed, Key: "k", Columns: []dataset.Column{{Name: "V"}}}, keyed),
	}
}

func TestFoldServesBothKinds(t *testing.T) {
	for _, file := range goodFiles(t) {
		v, err := Load(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		if s := v.Statement(); s.Application != "pir" || s.Scheme != "rlwe-fold/1" {
			t.Errorf("the statement names %s and %s", s.Application, s.Scheme)
		}
		_ = v.(io.Closer).Close()
		if memory, err := Memory(bytes.NewReader(file)); err != nil || memory == 0 {
			t.Errorf("estimated %d bytes, %v", memory, err)
		}
	}
}

func TestDamagedDatasetsAreRefused(t *testing.T) {
	files := [][]byte{nil, encode(t, dataset.Header{Kind: dataset.Set}, nil)}
	for _, file := range goodFiles(t) {
		files = append(files, file[:len(file)-1], file[:len(file)/2], append(bytes.Clone(file), 0))
		for at := 0; at < len(file); at += len(file) / 7 {
			changed := bytes.Clone(file)
			changed[at] ^= 1
			files = append(files, changed)
		}
	}
	for i, file := range files {
		if _, err := Load(bytes.NewReader(file)); !errors.Is(err, dataset.ErrInvalid) {
			t.Errorf("file %d: %v", i, err)
		}
	}
}
