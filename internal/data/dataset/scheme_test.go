package dataset

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestOnlyScanHasTheSecondHeaderVersion(t *testing.T) {
	const flagsAt = 22
	fold := Header{Kind: Keyed, Columns: []Column{{Name: "v"}}, Repeats: true}
	scan := fold
	scan.Scheme = Scan
	for _, c := range []struct {
		Header
		version, flags byte
	}{{fold, 1, 1}, {scan, 2, 3}} {
		data := c.Marshal()
		got, err := ParseHeader(data, nil)
		if err != nil || got.Scheme != c.Scheme || !got.Repeats || data[0] != c.version || data[flagsAt] != c.flags {
			t.Errorf("%v is %x, and came back as %+v, %v", c.Scheme, data, got, err)
		}
		data[0] ^= 3 // the other version
		if _, err := ParseHeader(data, nil); !errors.Is(err, ErrInvalid) {
			t.Errorf("%v has a second encoding", c.Scheme)
		}
	}
	if _, err := ParseHeader(Header{Kind: Set, Scheme: Scan}.Marshal(), nil); !errors.Is(err, ErrInvalid) {
		t.Error("a set has a PIR scheme")
	}
}

func TestNoDeltaChangesTheScheme(t *testing.T) {
	var files [2][]byte
	for i, scheme := range []Scheme{Fold, Scan} {
		var err error
		files[i], err = Encode(Header{Kind: Indexed, Scheme: scheme}, Salt{}, []Record{{Value: []byte{1}}})
		if err != nil {
			t.Fatal(err)
		}
	}
	size := int64(len(files[0]))
	err := Diff(io.Discard, bytes.NewReader(files[0]), bytes.NewReader(files[1]), size, size)
	if !errors.Is(err, ErrNoDelta) {
		t.Errorf("got %v", err)
	}
}
