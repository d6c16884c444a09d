package dataset

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/transcript"
)

type forgedBucket struct {
	number   uint32
	old, new []byte
}

// forge frames any content, with a right commitment and checksum, as a hostile
// operator could. With a base, it makes a delta.
func forge(p preamble, base *State, siblings []transcript.Digest, content ...forgedBucket) []byte {
	var out bytes.Buffer
	s := newState(p)
	magic := fileMagic
	if base != nil {
		s.leaves = slices.Clone(base.leaves)
		magic = deltaMagic
	}
	e := newEncoder(&out, magic, &p)
	if base != nil {
		commitment := base.Commitment()
		e.write(commitment[:])
	}
	for _, b := range content {
		s.leaves[b.number] = leaf(b.number, b.new)
		if base != nil {
			_ = e.bucket(b.number, b.old, b.new)
		} else {
			_ = e.bucket(b.number, b.new)
		}
	}
	s.seal(siblings)
	_ = e.close(&p, trailer{siblings, s.Commitment()})
	return out.Bytes()
}

func whole(h Header, records, bytes uint64, longest uint32) preamble {
	h.Records, h.Bytes, h.MaxValue = records, bytes, longest
	return preamble{h, Shard{0, 1, records, bytes}, Salt{}}
}

func stored(key, value string) []byte { return AppendCell(AppendCell(nil, key), value) }

func TestIllFormedContent(t *testing.T) {
	home := bucketOf(KeyHash([]byte("k")))
	good := stored("k", "\x01v")
	tooLow := AppendNumbers(nil, []int64{-6})
	repeats := keyed
	repeats.Repeats = true
	honest := forge(whole(keyed, 1, 2, 2), nil, nil, forgedBucket{home, nil, good})
	if _, err := Load(bytes.NewReader(honest)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		want    string
		p       preamble
		content []forgedBucket
	}{
		{"misplaced", whole(keyed, 1, 2, 2), []forgedBucket{{home + 1, nil, good}}},
		{"repeated", whole(keyed, 2, 4, 2), []forgedBucket{{home, nil, slices.Concat(good, good)}}},
		{"out of place", whole(keyed, 2, 4, 2), []forgedBucket{{home, nil, good}, {home, nil, good}}},
		{"is empty", whole(keyed, 0, 0, 0), []forgedBucket{{home, nil, nil}}},
		{"more content", whole(keyed, 0, 0, 2), []forgedBucket{{home, nil, good}}},
		{"header's counts", whole(keyed, 2, 2, 2), []forgedBucket{{home, nil, good}}},
		{"header's counts", whole(keyed, 1, 2, 3), []forgedBucket{{home, nil, good}}},
		{"ill-formed", whole(keyed, 1, 1, 1), []forgedBucket{{home, nil, good}}},
		{"ill-formed", whole(keyed, 1, 2, 2), []forgedBucket{{home, nil, []byte("\x81\x00k\x02\x01v")}}},
		{"ill-formed", whole(keyed, 1, 4, 4), []forgedBucket{{home, nil, stored("k", "\x01a\x01b")}}},
		{"ill-formed", whole(repeats, 1, 4, 4), []forgedBucket{{home, nil, stored("k", "\x01b\x01a")}}},
		{"wrong size", whole(indexed, 1, 4, 4), []forgedBucket{{0, nil, []byte("abcdefgh")}}},
		{"wrong size", whole(indexed, 1, 4, 4), []forgedBucket{{1, nil, []byte("abcd")}}},
		{"header's counts", whole(indexed, 2, 8, 4), []forgedBucket{{1, nil, []byte("abcd")}}},
		{"outside the header's range", whole(table, 1, 8, 8), []forgedBucket{{0, nil, tooLow}}},
		{"must have a salt", whole(set, 0, 0, 0), nil},
	} {
		_, err := Load(bytes.NewReader(forge(c.p, nil, nil, c.content...)))
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestShardCannotOmitRecords(t *testing.T) {
	shard := split(t, encode(t, keyed, sample(keyed, 20, 0)), 3)[1]
	c, err := newCursor(bytes.NewReader(shard))
	var content []forgedBucket
	for ; err == nil && c.bucket != endMark; err = c.pass(c.bucket) {
		content = append(content, forgedBucket{c.bucket, nil, bytes.Clone(c.data)})
	}
	if !bytes.Equal(forge(c.preamble, nil, c.trailer.siblings, content...), shard) {
		t.Fatal("forge does not give the shard back")
	}
	dropped, _ := c.scan(content[0].number, content[0].new, nil)
	p := c.preamble
	p.Shard.Records, p.Shard.Bytes = p.Shard.Records-dropped.records, p.Shard.Bytes-dropped.bytes
	if s, _ := read(t, forge(p, nil, c.trailer.siblings, content[1:]...)); s.Commitment() == c.state.Commitment() {
		t.Error("an incomplete shard has the whole's commitment")
	}
	foreign := forge(p, nil, c.trailer.siblings, forgedBucket{0, nil, content[0].new})
	if _, err := Load(bytes.NewReader(foreign)); err == nil || !strings.Contains(err.Error(), "out of place") {
		t.Errorf("a bucket of another shard gave %v", err)
	}
}

// A delta that misstates an old record could keep the enclave's index out of
// step with the root that it states.
func TestDeltaIsNotTrusted(t *testing.T) {
	home := bucketOf(KeyHash([]byte("k")))
	file := encode(t, keyed, []Record{{Key: []byte("k"), Value: []byte("\x01a")}})
	base, _ := read(t, file)
	other, _ := read(t, encode(t, keyed, sample(keyed, 1, 0)))
	a, b := stored("k", "\x01a"), stored("k", "\x01b")
	honest := forge(base.preamble, base, nil, forgedBucket{home, a, b})
	if _, changes, err := base.Update(bytes.NewReader(honest)); err != nil || len(changes) != 1 {
		t.Fatal(err)
	}
	wider := base.preamble
	wider.Header.Columns = []Column{{Name: "a"}, {Name: "b"}}
	for name, delta := range map[string][]byte{
		"false old content":  forge(base.preamble, base, nil, forgedBucket{home, stored("k", "\x01c"), b}),
		"hidden old content": forge(whole(keyed, 2, 4, 2), base, nil, forgedBucket{home, nil, b}),
		"false counts":       forge(whole(keyed, 2, 4, 2), base, nil, forgedBucket{home, a, b}),
		"false longest":      forge(whole(keyed, 1, 2, 9), base, nil),
		"ill-formed content": forge(base.preamble, base, nil, forgedBucket{home, a, stored("k", "\x05b")}),
		"other columns":      forge(wider, base, nil),
		"other base":         forge(other.preamble, other, nil),
	} {
		if _, _, err := base.Update(bytes.NewReader(delta)); err == nil {
			t.Errorf("Update took a delta with %s", name)
		}
		if _, err := Apply(io.Discard, bytes.NewReader(file), bytes.NewReader(delta)); err == nil {
			t.Errorf("Apply took a delta with %s", name)
		}
	}
}

func damaged(data []byte) (all [][]byte) {
	step := 1
	if testing.Short() {
		step = 5
	}
	for i := 0; i < len(data); i += step {
		flipped := bytes.Clone(data)
		flipped[i] ^= 0x20 // also the case of a letter
		all = append(all, flipped, data[:i])
	}
	return append(all, append(bytes.Clone(data), 0))
}

func TestAnyDamageIsFound(t *testing.T) {
	t.Parallel()
	old := encode(t, set, sample(set, 1, 0))
	base, _ := read(t, old)
	delta, _ := diff(old, encode(t, set, sample(set, 2, 0)))
	for i, file := range damaged(split(t, encode(t, keyed, sample(keyed, 3, 0)), 2)[1]) {
		if _, err := Load(bytes.NewReader(file)); !errors.Is(err, ErrInvalid) {
			t.Errorf("damage %d to a file gave %v", i, err)
		}
	}
	for i, delta := range damaged(delta) {
		if _, _, err := base.Update(bytes.NewReader(delta)); err == nil {
			t.Errorf("damage %d to a delta was missed", i)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, h := range kinds {
		f.Add(encode(f, h, sample(h, 3, 0)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := NewReader(bytes.NewReader(file))
		if err != nil {
			return
		}
		var records []Record
		_, err = r.Read(func(r Record) error {
			records = append(records, Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
			return nil
		})
		again, _ := Encode(r.Header, r.Salt, records)
		if err == nil && r.Shard.Count == 1 && !bytes.Equal(again, file) {
			t.Error("one content has two files")
		}
	})
}

func FuzzHeader(f *testing.F) {
	for _, h := range kinds {
		s, _ := read(f, encode(f, h, nil))
		f.Add(s.Header.Marshal(), s.Header.Spelling())
	}
	f.Fuzz(func(t *testing.T, data, spelling []byte) {
		h, err := ParseHeader(data, spelling)
		if err != nil {
			return
		}
		if plain, err := ParseHeader(data, nil); err != nil || !bytes.Equal(plain.Marshal(), data) {
			t.Errorf("the header needs its spelling: %v", err)
		}
		if rows, err := h.Rows(spelling); err == nil && len(rows[0]) != len(h.Columns) {
			t.Error("a row has the wrong width")
		}
	})
}

func FuzzUpdate(f *testing.F) {
	old := encode(f, keyed, sample(keyed, 3, 0))
	base, _ := read(f, old)
	delta, _ := diff(old, encode(f, keyed, sample(keyed, 4, 0)))
	f.Add(delta)
	f.Fuzz(func(t *testing.T, delta []byte) {
		next, _, err := base.Update(bytes.NewReader(delta))
		applied, applyErr := Apply(io.Discard, bytes.NewReader(old), bytes.NewReader(delta))
		if (err == nil) != (applyErr == nil) || err == nil && next.Root != applied.Root {
			t.Errorf("Update and Apply disagree: %v, %v", err, applyErr)
		}
	})
}
