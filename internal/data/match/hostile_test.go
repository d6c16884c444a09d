package match

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
)

func headerWith(pages uint64, details string) dataset.Header {
	return dataset.Header{Kind: dataset.Indexed, Records: pages, Details: []byte(details)}
}

const ipDetails = "\x01\x01\x00\x00\x00\x00\x00\x00\x00\x09"

func TestOpenRefusesABadDirectory(t *testing.T) {
	if _, err := Open(headerWith(3, ipDetails+"\x00\x02\x04\x05\x01\x01\x06")); err != nil {
		t.Fatal(err)
	}
	tooLong := "\x00\xff" + string(bytes.Repeat([]byte{4}, 255)) + "\xff\x01\x01"
	for name, h := range map[string]dataset.Header{
		"no details":        headerWith(1, ""),
		"short details":     headerWith(1, ipDetails[:9]),
		"later version":     headerWith(1, "\x02"+ipDetails[1:]),
		"unknown kind":      headerWith(1, "\x01\x03"+ipDetails[2:]),
		"too few pages":     headerWith(1, ipDetails+"\x00\x01\x04"),
		"too many pages":    headerWith(3, ipDetails+"\x00\x01\x04"),
		"cut fence":         headerWith(2, ipDetails+"\x00\x02\x04"),
		"shares too much":   headerWith(2, ipDetails+"\x01\x01\x04"),
		"shares too little": headerWith(3, ipDetails+"\x00\x01\x04\x00\x02\x04\x01"),
		"repeated fence":    headerWith(3, ipDetails+"\x00\x01\x04\x01\x00"),
		"falling fence":     headerWith(3, ipDetails+"\x00\x01\x06\x00\x01\x04"),
		"long fence":        headerWith(3, ipDetails+tooLong),
	} {
		if _, err := Open(h); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestASavedQuestionMustNameItsKeysPage(t *testing.T) {
	p := pack(t, IP, 3000, "10.0.0.0/8", "192.0.2.0/24")
	question, _ := p.Question("192.0.2.1")
	if key, err := p.Key(question); key != "192.0.2.1" || binary.BigEndian.Uint64(question) != 1 {
		t.Fatalf("got %q, %v from %x", key, err, question)
	}
	otherPage := slices.Concat(make([]byte, pointFrom), question[pointFrom:])
	for _, forged := range [][]byte{otherPage, question[:pointFrom], question[:3], append(question, 0)} {
		if key, err := p.Key(forged); err == nil {
			t.Errorf("%x passes as %q", forged, key)
		}
	}
}

// FuzzDirectory checks that any accepted directory has one encoding, and leads every key to a page.
func FuzzDirectory(f *testing.F) {
	f.Add([]byte("\x00\x02\x04\x05\x01\x01\x06"), uint8(3), "\x04\x05\x00\x00\x00")
	f.Fuzz(func(t *testing.T, fences []byte, pages uint8, point string) {
		l, err := Open(headerWith(uint64(pages), ipDetails+string(fences)))
		if err != nil || len(point) > maxPoint {
			return
		}
		var again []byte
		var previous string
		var page uint64
		for _, fence := range l.points() {
			again = appendPoint(again, previous, fence)
			previous = fence
			if trimZeros(fence) <= point {
				page++
			}
		}
		if got := l.pageOf(point); !bytes.Equal(again, fences) || got != page || got >= uint64(pages) {
			t.Errorf("encodes as %x, and gives page %d, not %d", again, got, page)
		}
	})
}

// FuzzPage checks that any page gives a miss or whole rows. A panic would be an abort that depends on the key.
func FuzzPage(f *testing.F) {
	lists := map[string]packed{
		"10.0.0.1":      pack(f, IP, 1, "10.0.0.0/8", "10.0.0.0-10.0.0.2"),
		"a.example.com": pack(f, Domain, 1, "example.com", "a.example.com"),
	}
	for _, p := range lists {
		for at := range 80 {
			spoiled := bytes.Clone(p.pages[0][:80])
			spoiled[at] ^= 0x83
			f.Add(spoiled)
		}
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		for key, p := range lists {
			question, _ := p.Question(key)
			if rows := p.Find(question, page).Rows; rows != nil && (len(rows) != 1 || len(rows[0]) != 2) {
				t.Errorf("got %q", rows)
			}
		}
	})
}
