package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

var (
	keyed   = Header{Kind: Keyed, Key: "ID", Columns: []Column{{Name: "Name"}}}
	set     = Header{Kind: Set, Columns: []Column{{Name: "label"}}}
	indexed = Header{Kind: Indexed, MaxValue: 4}
	table   = Header{Kind: Table, Columns: []Column{{Name: "x", Scale: 1, Min: -5, Max: 1 << 40}}}
	kinds   = []Header{keyed, set, indexed, table}
)

func saltFor(h Header) (salt Salt) {
	if h.Kind == Set {
		salt[0] = 7
	}
	return salt
}

// sample returns n records, of which edition changes about a tenth.
func sample(h Header, n, edition int) []Record {
	random := rand.New(rand.NewPCG(1, uint64(edition)))
	var records []Record
	for i := range n {
		v := i
		if edition > 0 && random.IntN(10) == 0 {
			v += edition * 1000
			if h.Kind.HasKeys() && random.IntN(2) == 0 {
				continue
			}
		}
		r := Record{Value: AppendNumbers(nil, []int64{int64(v)})}
		if h.Kind == Indexed {
			r.Value = r.Value[4:]
		} else if h.Kind.HasKeys() {
			r = Record{Key: fmt.Append(nil, "key", i), Value: AppendCell(nil, fmt.Sprint(v))}
		}
		records = append(records, r)
	}
	return records
}

func encode(t testing.TB, h Header, records []Record) []byte {
	t.Helper()
	file, err := Encode(h, saltFor(h), records)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func name(r *Record) string { return fmt.Sprint(string(r.Key), "@", r.Index) }

func read(t testing.TB, file []byte) (*State, map[string]string) {
	t.Helper()
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	content := map[string]string{}
	s, err := r.Read(func(r Record) error {
		content[name(&r)] = string(r.Value)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return s, content
}

func split(t testing.TB, file []byte, n int) [][]byte {
	t.Helper()
	files := buffers(n)
	if _, err := Split(bytes.NewReader(file), files); err != nil {
		t.Fatal(err)
	}
	var shards [][]byte
	for _, f := range files {
		shards = append(shards, *f.(*Buffer))
	}
	return shards
}

func diff(old, new []byte) ([]byte, error) {
	var delta bytes.Buffer
	err := Diff(&delta, bytes.NewReader(old), bytes.NewReader(new), int64(len(old)), int64(len(new)))
	return delta.Bytes(), err
}

func TestRoundTripAndShards(t *testing.T) {
	t.Parallel()
	sizes := []int{0, 1, 2, 1000}
	if !testing.Short() {
		sizes = append(sizes, buckets, buckets+1)
	}
	for _, h := range kinds {
		for _, n := range sizes {
			records := sample(h, n, 0)
			file := encode(t, h, records)
			checkRoundTrip(t, h, records, file)
			if h.Kind != Table {
				checkShards(t, h, records, file)
			}
		}
	}
}

func checkRoundTrip(t *testing.T, h Header, records []Record, file []byte) {
	t.Helper()
	whole, content := read(t, file)
	if n := len(records); len(content) != n || whole.Header.Records != uint64(n) {
		t.Fatalf("%v: %d of %d records", h.Kind, len(content), n)
	}
	for i, r := range records {
		if !h.Kind.HasKeys() {
			r.Index = uint64(i)
		}
		if content[name(&r)] != string(r.Value) {
			t.Fatalf("%v: record %d differs", h.Kind, i)
		}
	}
	if s, err := Stat(bytes.NewReader(file), int64(len(file))); err != nil || s.Commitment != whole.Commitment() {
		t.Fatalf("Stat: %v, %v", s, err)
	}
}

func checkShards(t *testing.T, h Header, records []Record, file []byte) {
	t.Helper()
	whole, content := read(t, file)
	union := map[string]string{}
	for i, shard := range split(t, file, 3) {
		s, part := read(t, shard)
		if s.Commitment() != whole.Commitment() {
			t.Fatalf("%v: shard %d has another commitment", h.Kind, i)
		}
		maps.Copy(union, part)
		if h.Kind == Set {
			continue // a client cannot tell the shard of a salted key
		}
		for j, r := range records[:min(len(records), 1000)] {
			home := s.Header.ShardOfKey(r.Key, 3)
			if h.Kind == Indexed {
				r.Index = uint64(j)
				home = s.Header.ShardOfIndex(r.Index, 3)
			}
			if held := part[name(&r)] != ""; held != (home == uint32(i)) {
				t.Fatalf("%v: record %d is not in its shard", h.Kind, j)
			}
		}
	}
	if !maps.Equal(union, content) {
		t.Fatalf("%v: the shards of %d records are not the whole", h.Kind, len(records))
	}
}

func applyChanges(t *testing.T, content map[string]string, changes []Change) map[string]string {
	t.Helper()
	content = maps.Clone(content)
	for _, c := range changes {
		if c.Old != nil {
			if content[name(c.Old)] != string(c.Old.Value) {
				t.Fatal("a change misstates the old value")
			}
			delete(content, name(c.Old))
		}
		if c.New != nil {
			content[name(c.New)] = string(c.New.Value)
		}
	}
	return content
}

func checkDelta(t *testing.T, old, new []byte) {
	t.Helper()
	delta, err := diff(old, new)
	if err != nil {
		t.Fatal(err)
	}
	base, content := read(t, old)
	want, wantContent := read(t, new)
	for range 2 { // the base must survive an update
		next, changes, err := base.Update(bytes.NewReader(delta))
		if err != nil || next.Commitment() != want.Commitment() {
			t.Fatalf("Update: %v", err)
		}
		if !maps.Equal(applyChanges(t, content, changes), wantContent) {
			t.Fatal("the changes do not give the new content")
		}
	}
	var applied bytes.Buffer
	_, err = Apply(&applied, bytes.NewReader(old), bytes.NewReader(delta))
	if err != nil || !bytes.Equal(applied.Bytes(), new) {
		t.Fatalf("Apply does not give the new file: %v", err)
	}
	s, err := Stat(bytes.NewReader(delta), int64(len(delta)))
	if err != nil || !s.Delta || s.Base != base.Commitment() || s.Commitment != want.Commitment() {
		t.Fatalf("Stat: %v, %v", s, err)
	}
}

func TestDelta(t *testing.T) {
	t.Parallel()
	sizes := [][2]int{{0, 0}, {0, 50}, {50, 0}, {900, 1000}, {1000, 900}}
	if !testing.Short() {
		sizes = append(sizes, [2]int{70001, 70000})
	}
	for _, h := range kinds {
		for _, n := range sizes {
			checkDelta(t, encode(t, h, sample(h, n[0], 0)), encode(t, h, sample(h, n[1], 1)))
		}
		if h.Kind != Table {
			old, new := split(t, encode(t, h, sample(h, 500, 0)), 3), split(t, encode(t, h, sample(h, 500, 1)), 3)
			for i := range old {
				checkDelta(t, old[i], new[i])
			}
		}
	}
}

func TestNoDelta(t *testing.T) {
	resalted, _ := Encode(set, Salt{9}, nil)
	wider, lower := table, keyed
	wider.Columns = []Column{{Name: "x", Scale: 1, Min: -6, Max: 1 << 40}}
	lower.Normalize = "lower"
	for i, pair := range [][2][]byte{
		{encode(t, set, nil), resalted},
		{encode(t, keyed, nil), encode(t, set, nil)},
		{encode(t, keyed, nil), encode(t, lower, nil)},
		{encode(t, table, nil), encode(t, wider, nil)},
		{encode(t, indexed, sample(indexed, buckets, 0)), encode(t, indexed, sample(indexed, buckets+1, 0))},
		{encode(t, keyed, nil), split(t, encode(t, keyed, nil), 2)[0]},
	} {
		if delta, err := diff(pair[0], pair[1]); !errors.Is(err, ErrNoDelta) || len(delta) > 0 {
			t.Errorf("pair %d: %v", i, err)
		}
	}
}

func TestCommitment(t *testing.T) {
	records := sample(keyed, 3, 0)
	s, _ := read(t, encode(t, keyed, records))
	upper := Header{Kind: Keyed, Key: "id", Columns: []Column{{Name: "NAME"}}}
	same, _ := read(t, encode(t, upper, []Record{records[2], records[0], records[1]}))
	if same.Commitment() != s.Commitment() || same.Header.Columns[0].Name != "NAME" {
		t.Error("row order or the case of a name changed the commitment, or the spelling is lost")
	}
	renamed := Header{Key: "ID", Columns: []Column{{Name: "Fame"}}}
	if _, err := ParseHeader(keyed.Marshal(), renamed.Spelling()); err == nil {
		t.Error("a spelling renamed a column")
	}
	a, _ := read(t, encode(t, set, nil))
	file, _ := Encode(set, Salt{9}, nil)
	if b, _ := read(t, file); a.Commitment() == b.Commitment() {
		t.Error("the salt does not change the commitment")
	}
}

func BenchmarkRead(b *testing.B) {
	for _, h := range []Header{keyed, indexed} {
		records := make([]Record, 1<<20)
		value := AppendCell(nil, make([]byte, 127))
		for i := range records {
			records[i] = Record{Key: fmt.Append(nil, "key", i), Value: value}
		}
		file := encode(b, h, records)
		b.Run(h.Kind.String(), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				if _, err := Load(bytes.NewReader(file)); err != nil {
					b.Fatal(err)
				}
			}
		})
		for i := range 1000 {
			records[i*1000].Value = AppendCell(nil, bytes.Repeat([]byte{1}, 127))
		}
		delta, _ := diff(file, encode(b, h, records))
		s, _ := Load(bytes.NewReader(file))
		b.Run(h.Kind.String()+"-delta", func(b *testing.B) {
			for b.Loop() {
				if _, _, err := s.Update(bytes.NewReader(delta)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(delta)), "delta-bytes")
		})
	}
}
