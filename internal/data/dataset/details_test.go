package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/argos/argos/transcript"
)

// sampleOf returns a file of one record.
func sampleOf(t *testing.T, h Header) []byte {
	t.Helper()
	var salt Salt
	if h.Kind.Salted() {
		salt[0] = 1
	}
	record := Record{Value: []byte{1}}
	if h.Kind.HasKeys() {
		record = Record{Key: []byte("key")}
	}
	file, err := Encode(h, salt, []Record{record})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

var kindsWithDetails = []Header{
	{Kind: Keyed, Scheme: Scan}, {Kind: Indexed, Scheme: Scan}, {Kind: Hashes, Scheme: Scan},
	{Kind: Model}, {Kind: Vectors},
	{Kind: Vectors, Columns: []Column{{Name: "x"}}},
	{Kind: Indexed, Scheme: Scan, Key: "network", Columns: []Column{{Name: "reason"}}, Repeats: true},
}

func TestTheLargestDetailsFitInAStatement(t *testing.T) {
	for _, h := range kindsWithDetails {
		h.Details = bytes.Repeat([]byte{7}, MaxDetails)
		state, err := Load(bytes.NewReader(sampleOf(t, h)))
		if err != nil {
			t.Fatal(err)
		}
		data, err := state.Statement("app", "scheme/1", nil).MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		var statement transcript.Statement
		if err := statement.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		got, err := ParseHeader(statement.Header, nil)
		if err != nil || !bytes.Equal(got.Details, h.Details) || statement.Header[0] != 3 {
			t.Errorf("%v: version %d, %d bytes of details, %v", h.Kind, statement.Header[0], len(got.Details), err)
		}
	}
}

func TestDetailsThatAreRefused(t *testing.T) {
	wide := Header{Kind: Keyed, Scheme: Scan, Details: make([]byte, MaxDetails)}
	for i := range 10 {
		wide.Columns = append(wide.Columns, Column{Name: fmt.Sprint(i, strings.Repeat("x", 150))})
	}
	plain := Header{Kind: Keyed, Scheme: Scan}.Marshal()
	for name, data := range map[string][]byte{
		"under fold":        Header{Kind: Keyed, Details: []byte{1}}.Marshal(),
		"in a set":          Header{Kind: Set, Details: []byte{1}}.Marshal(),
		"too long":          Header{Kind: Hashes, Scheme: Scan, Details: make([]byte, MaxDetails+1)}.Marshal(),
		"with many columns": wide.Marshal(),
		"empty, version 3":  append(append([]byte{3}, plain[1:]...), 0, 0, 0, 0),
		"hashes under fold": Header{Kind: Hashes}.Marshal(),
	} {
		if _, err := ParseHeader(data, nil); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestADeltaChangesAnyDetailsButAModels(t *testing.T) {
	for _, h := range kindsWithDetails {
		h.Details = []byte("old")
		old := sampleOf(t, h)
		h.Details = []byte("new")
		next := sampleOf(t, h)
		err := Diff(io.Discard, bytes.NewReader(old), bytes.NewReader(next), int64(len(old)), int64(len(next)))
		if h.Kind != Model && err != nil || h.Kind == Model && !errors.Is(err, ErrNoDelta) {
			t.Errorf("%v: got %v", h.Kind, err)
		}
	}
}

func TestAModelIsSaltedAndWhole(t *testing.T) {
	records := []Record{{Value: []byte{1}}, {Value: []byte{2}}}
	if _, err := Encode(Header{Kind: Model}, Salt{}, records); !errors.Is(err, ErrInvalid) {
		t.Errorf("without a salt: %v", err)
	}
	roots := make(map[transcript.Digest]bool)
	for _, salt := range []Salt{{1}, {2}} {
		file, err := Encode(Header{Kind: Model}, salt, records)
		if err != nil {
			t.Fatal(err)
		}
		state, err := Load(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		roots[state.Root] = true
		if _, err := Split(bytes.NewReader(file), []io.WriterAt{new(Buffer), new(Buffer)}); err == nil {
			t.Error("a model was split")
		}
	}
	if len(roots) != 2 {
		t.Error("the root does not depend on the salt")
	}
}
