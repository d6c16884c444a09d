package layout

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

var (
	indexedHeader = dataset.Header{
		Kind: dataset.Indexed, Records: 1 << 20, Bytes: 128 << 20, MaxValue: 128, Scheme: dataset.Scan,
	}
	keyedHeader = dataset.Header{
		Kind: dataset.Keyed, Records: 1 << 20, Bytes: 128 << 20, MaxValue: 128, Scheme: dataset.Scan,
		Key: "K", Columns: []dataset.Column{{Name: "V"}},
	}
	indexedLayout = Layout{{Bands: 16, Blocks: 1}}
	keyedLayout   = Layout{{Bands: 18, Blocks: 1}, {Bands: 6, Blocks: 1}}
)

func statement(h dataset.Header, l Layout) transcript.Statement {
	return transcript.Statement{Scheme: scheme.Name, Layout: l.Marshal(h), Header: h.Marshal(), Shards: 1}
}

func TestParseRefusesLayoutsThatTheHeaderRulesOut(t *testing.T) {
	for _, honest := range []struct {
		h dataset.Header
		l Layout
	}{{indexedHeader, indexedLayout}, {keyedHeader, keyedLayout}} {
		h, l, err := Parse(statement(honest.h, honest.l))
		if err != nil || !slices.Equal(l, honest.l) || h.Key != honest.h.Key {
			t.Fatalf("%v came back as %v, %v", honest.l, l, err)
		}
		last := len(honest.l) * shapeSize
		forFold := honest.h
		forFold.Scheme = dataset.Fold
		for name, lie := range map[string]func(*transcript.Statement){
			"no bands":       func(s *transcript.Statement) { s.Layout[last-3] = 0 },
			"no blocks":      func(s *transcript.Statement) { s.Layout[last-1] = 0 },
			"too few bands":  func(s *transcript.Statement) { s.Layout[1] /= 2 },
			"too many bands": func(s *transcript.Statement) { s.Layout[last-3] = scheme.MaxBands + 1 },
			"tall main":      func(s *transcript.Statement) { s.Layout[1] = scheme.MaxBands + 1 },
			"huge replies":   func(s *transcript.Statement) { s.Layout[last-2] = 1 },
			"short":          func(s *transcript.Statement) { s.Layout = s.Layout[:last-1] },
			"trailing":       func(s *transcript.Statement) { s.Layout = append(s.Layout, 0) },
			"shard":          func(s *transcript.Statement) { s.Shard = 1 },
			"for fold":       func(s *transcript.Statement) { s.Header = forFold.Marshal() },
		} {
			s := statement(honest.h, honest.l)
			lie(&s)
			if _, _, err := Parse(s); err == nil {
				t.Errorf("%v, %s: accepted", honest.h.Kind, name)
			}
		}
	}
}

// randomItems returns entries of one size, with fingerprints spread at random.
func randomItems(count int, size uint32) []Item {
	random := rand.NewChaCha8([32]byte{})
	items := make([]Item, count)
	for i := range items {
		_, _ = random.Read(items[i].Fingerprint[:])
		items[i].Size = size
	}
	return items
}

func TestTrafficAndMemoryStayWithinTheirLimits(t *testing.T) {
	testenv.Long(t)
	const receipt, entry = 2000, 145
	for count, limit := range map[int]int{1 << 20: 260_000, 1 << 23: 350_000} {
		indexed, _ := Indexed(uint64(count), 128)
		keyed, _ := Keyed(randomItems(count, entry), NewHasher(keyedHeader, transcript.Digest{}, 0, 1))
		estimate, _ := EstimateKeyed(uint64(count), uint64(count)*entry, entry)
		traffic := func(l Layout) int { return l.LookupSize() + l.ReplySize() + receipt }
		memory := func(l Layout) float64 { return float64(l.Memory()) / float64(count*128) }
		for _, l := range []Layout{indexed, keyed, estimate} {
			t.Logf("%d records in %v: %d bytes, memory %.2f", count, l, traffic(l), memory(l))
		}
		if traffic(indexed) > limit || traffic(keyed) > limit*3/2 {
			t.Errorf("%d records move too much", count)
		}
		if memory(indexed) > 1.2 || memory(keyed) > 1.75*memory(indexed) {
			t.Errorf("%d records take too much memory, and so time", count)
		}
		if ratio := float64(traffic(estimate)) / float64(traffic(keyed)); ratio < 0.9 || ratio > 1.1 {
			t.Errorf("the estimate is %.2f times the traffic", ratio)
		}
	}
}

func TestEverySlotIsItsOwn(t *testing.T) {
	shape := scheme.Shape{Bands: 3, Blocks: 2}
	for _, size := range []int{7, 32, 33, 128, 2731, 8192} {
		slots := NewSlots(shape, size)
		for row := range shape.Rows() {
			for i := range slots.PerRow() {
				offset := slots.Offset(row, i)
				gotRow, start := slots.Locate(offset)
				if offset >= slots.Count() || gotRow != row || start != i*size || start+size > shape.RowSize() {
					t.Fatalf("size %d: slot %d of row %d has the offset %d", size, i, row, offset)
				}
			}
		}
	}
}

func TestDivisorIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100000 {
		d := 1 + random.Uint64N(1<<(i%19))
		multiple := d + random.Uint64N(dataset.MaxRecords)/d*d
		for _, x := range []uint64{multiple - 1, multiple} {
			if quotient, remainder := newDivisor(d).divide(x); quotient != x/d || remainder != x%d {
				t.Fatalf("%d / %d gave %d and %d", x, d, quotient, remainder)
			}
		}
	}
}

func TestEachShardUsesAllItsRowsInOrder(t *testing.T) {
	shape := scheme.Shape{Bands: 3, Blocks: 1}
	for _, shards := range []uint32{1, 3, 1000} {
		shard := shards / 2
		h := NewHasher(keyedHeader, transcript.Digest{}, shard, shards)
		first, end := keyedHeader.Buckets(shard, shards)
		previous := -1
		for bucket := range uint32(1 << 16) {
			low := h.MainRow(Fingerprint{byte(bucket >> 8), byte(bucket)}, shape)
			high := h.MainRow(Fingerprint{byte(bucket >> 8), byte(bucket), 0xFF, 0xFF, 0xFF, 0xFF}, shape)
			if high >= shape.Rows() {
				t.Fatalf("bucket %d has the row %d", bucket, high)
			}
			if bucket < first || bucket >= end {
				continue
			}
			if low < previous || low > previous+1 {
				t.Fatalf("shard %d of %d goes from row %d to %d", shard, shards, previous, low)
			}
			previous = high
		}
		if previous != shape.Rows()-1 {
			t.Errorf("shard %d of %d ends at row %d", shard, shards, previous)
		}
	}
}

// The keys share a main row, and under the root that their author expected they share a side row too.
// Adding them gives the dataset another root.
func TestChosenKeysCannotCrowdTheSideTable(t *testing.T) {
	small := scheme.Shape{Bands: 1, Blocks: 1}
	expected := NewHasher(keyedHeader, transcript.Digest{1}, 0, 1)
	var chosen []Item
	for _, item := range randomItems(200000, 500) {
		clear(item.Fingerprint[:2])
		if expected.SideRow(item.Fingerprint, small) == 0 {
			chosen = append(chosen, item)
		}
	}
	l, err := Keyed(chosen, NewHasher(keyedHeader, transcript.Digest{2}, 0, 1))
	if err != nil || len(chosen) < 50 || l[Side] != small {
		t.Errorf("%d keys need %v (%v)", len(chosen), l, err)
	}
}

func TestTooMuchDataIsRefused(t *testing.T) {
	if _, err := Indexed(dataset.MaxRecords, 128); !errors.Is(err, dataset.ErrNeedsShards) {
		t.Errorf("by index: %v", err)
	}
	if _, err := EstimateKeyed(1<<32, 1<<40, 256); !errors.Is(err, dataset.ErrNeedsShards) {
		t.Errorf("by keyword: %v", err)
	}
}

// Clients and enclaves of different releases must agree on these.
func TestPlacementIsStable(t *testing.T) {
	f := NewFingerprint(dataset.KeyHash([]byte("002272")))
	h := NewHasher(keyedHeader, transcript.Digest{1}, 1, 3)
	row, start := NewSlots(keyedLayout[Main], 20).Locate(1000001)
	got := [4]int{h.MainRow(f, keyedLayout[Main]), h.SideRow(f, keyedLayout[Side]), row, start}
	if got != [4]int{4342, 9000, 1557, 580} {
		t.Errorf("the places are %v", got)
	}
	if l, _ := Indexed(1<<23, 128); !slices.Equal(l, Layout{{Bands: 16, Blocks: 8}}) {
		t.Errorf("the layout is %v", l)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(indexedHeader.Marshal(), indexedLayout.Marshal(indexedHeader), uint32(0), uint32(1))
	f.Add(keyedHeader.Marshal(), keyedLayout.Marshal(keyedHeader), uint32(1), uint32(3))
	f.Fuzz(func(t *testing.T, header, data []byte, shard, shards uint32) {
		h, l, err := Parse(transcript.Statement{Header: header, Layout: data, Shard: shard, Shards: shards})
		if err == nil && !bytes.Equal(l.Marshal(h), data) {
			t.Fatal("an accepted layout does not encode back")
		}
	})
}
