package pir

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/vectortest"
	foldlayout "github.com/argos/argos/pir/internal/fold/layout"
	foldscheme "github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	scanlayout "github.com/argos/argos/pir/internal/scan/layout"
	scanscheme "github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

const scanReplySize = scanscheme.BlockReplySize

func indexed(records uint64, size uint32) dataset.Header {
	return dataset.Header{Kind: dataset.Indexed, Records: records, Bytes: records * uint64(size), MaxValue: size}
}

func keyed(records uint64, longest uint32) dataset.Header {
	h := indexed(records, longest)
	h.Kind = dataset.Keyed
	h.Columns = []dataset.Column{{Name: "v"}}
	return h
}

func statementOf(h dataset.Header, scheme string, layout []byte) transcript.Statement {
	return transcript.Statement{
		Application: request.Application,
		Scheme:      scheme,
		Layout:      layout,
		Header:      h.Marshal(),
		Root:        transcript.Digest(vectortest.Sum([]byte("root"))),
		Shards:      1,
	}
}

func folded(h dataset.Header, bins, planes, attempt int) transcript.Statement {
	l := foldlayout.Layout{Bins: bins, Planes: planes, Attempt: attempt}
	return statementOf(h, foldscheme.Name, l.Marshal(h))
}

// scanned takes the bands and the blocks of each table.
func scanned(h dataset.Header, sizes ...int) transcript.Statement {
	h.Scheme = dataset.Scan
	var l scanlayout.Layout
	for size := range slices.Chunk(sizes, 2) {
		l = append(l, scanscheme.Shape{Bands: size[0], Blocks: size[1]})
	}
	return statementOf(h, scanscheme.Name, l.Marshal(h))
}

func shardOf(s transcript.Statement, shard, shards uint32) transcript.Statement {
	s.Shard = shard
	s.Shards = shards
	return s
}

// derived returns the only statement that a client accepts for a shard of an indexed dataset.
func derived(scheme dataset.Scheme, h dataset.Header, shard, shards uint32) transcript.Statement {
	first, end := h.Span(shard, shards)
	if scheme == dataset.Fold {
		l, _ := foldlayout.Indexed(end-first, int(h.MaxValue))
		return shardOf(folded(h, l.Bins, l.Planes, 0), shard, shards)
	}
	l, _ := scanlayout.Indexed(end-first, int(h.MaxValue))
	return shardOf(scanned(h, l[0].Bands, l[0].Blocks), shard, shards)
}

type layoutCase struct {
	name      string
	statement transcript.Statement
	accepted  bool
}

func indexedLayouts(scheme dataset.Scheme) []layoutCase {
	name := scheme.String() + " by index: "
	return []layoutCase{
		{name + "no records", derived(scheme, indexed(0, 8), 0, 1), true},
		{name + "single bytes", derived(scheme, indexed(10_000_000, 1), 0, 1), true},
		{name + "small records", derived(scheme, indexed(1000, 20), 0, 1), true},
		{name + "a million records", derived(scheme, indexed(1<<20, 128), 0, 1), true},
		{name + "records that pack badly", derived(scheme, indexed(50_000, 1200), 0, 1), true},
		{name + "the longest records", derived(scheme, indexed(5000, dataset.MaxValue), 0, 1), true},
		{name + "a large table", derived(scheme, indexed(400_000_000, 33), 0, 1), true},
		{name + "a middle shard", derived(scheme, indexed(1_000_003, 100), 1, 3), true},
		{name + "the last shard", derived(scheme, indexed(1<<36+5, 16), 1023, 1024), true},
		{name + "an empty shard", derived(scheme, indexed(2, 8), 0, 4), true},
	}
}

func foldLayouts() []layoutCase {
	people := keyed(10_000, 100)
	return append(indexedLayouts(dataset.Fold), []layoutCase{
		{"fold by index: a bin more", folded(indexed(1000, 20), 10, 1, 0), false},
		{"fold by index: a plane more", folded(indexed(1000, 20), 9, 2, 0), false},
		{"fold by index: a second attempt", folded(indexed(1000, 20), 9, 1, 1), false},
		{"fold by index: too large", folded(indexed(1<<24+1, 2296), 33<<19, 1, 0), false},
		{"fold by key: the fewest bins", folded(people, 228, 1, 0), true},
		{"fold by key: too few bins", folded(people, 224, 1, 0), false},
		{"fold by key: the most bins", folded(people, 12032, 1, 0), true},
		{"fold by key: too many bins", folded(people, 12288, 1, 0), false},
		{"fold by key: more bins at a later attempt", folded(people, 12288, 1, 15), true},
		{"fold by key: the sizes start again", folded(people, 12288, 1, 16), false},
		{"fold by key: a salt", folded(people, 256, 1, 16), true},
		{"fold by key: attempt 32", folded(people, 256, 1, 32), false},
		{"fold by key: bins that are not rounded", folded(people, 257, 1, 0), false},
		{"fold by key: the most planes", folded(people, 256, 3, 0), true},
		{"fold by key: too many planes", folded(people, 256, 4, 0), false},
		{"fold by key: too few planes", folded(keyed(100, 285), 32, 1, 0), false},
		{"fold by key: a shard has no lower bounds", shardOf(folded(keyed(100, 285), 1, 1, 0), 2, 3), true},
		{"fold by key: no bins", shardOf(folded(people, 0, 1, 0), 0, 2), false},
		{"fold by key: no planes", shardOf(folded(people, 256, 0, 0), 0, 2), false},
		{"fold by key: too large", shardOf(folded(keyed(1<<40, 100), 1<<24, 2, 0), 0, 2), false},
	}...)
}

func scanLayouts() []layoutCase {
	people := keyed(10_000, 100)
	return append(indexedLayouts(dataset.Scan), []layoutCase{
		{"scan by index: a dearer shape", scanned(indexed(1000, 20), 2, 1), false},
		{"scan by index: too small a shape", scanned(indexed(1<<20, 128), 15, 1), false},
		{"scan by index: too large", scanned(indexed(1<<40, 128), 128, 256), false},
		{"scan by key: small tables", scanned(people, 1, 1, 1, 1), true},
		{"scan by key: tall tables", scanned(people, 20, 1, 21, 21), true},
		{"scan by key: the largest tables", scanned(people, 128, 256, 128, 128), true},
		{"scan by key: a full table", scanned(keyed(1<<16, 125), 1, 1, 1, 1), true},
		{"scan by key: too small a table", scanned(keyed(1<<16+1, 125), 1, 1, 1, 1), false},
		{"scan by key: a shard has no lower bound", shardOf(scanned(keyed(1<<30, 125), 3, 1, 1, 1), 5, 7), true},
		{"scan by key: more bands than blocks", scanned(people, 21, 20, 1, 1), false},
		{"scan by key: too many bands", scanned(people, 129, 256, 1, 1), false},
		{"scan by key: too many blocks", scanned(people, 1, 1, 1, 257), false},
		{"scan by key: no bands", scanned(people, 1, 1, 0, 1), false},
		{"scan by key: no blocks", scanned(people, 1, 1, 1, 0), false},
		{"scan by key: one table", scanned(people, 1, 1), false},
	}...)
}

func damagedLayouts() []layoutCase {
	h := indexed(1, 1)
	fold := folded(h, 1, 1, 0)
	scan := scanned(h, 1, 1)
	underScan := h
	underScan.Scheme = dataset.Scan
	return []layoutCase{
		{"an unknown scheme", statementOf(h, "rlwe-fold/2", fold.Layout), false},
		{"fold with a header for scan", statementOf(underScan, fold.Scheme, fold.Layout), false},
		{"scan with a header for fold", statementOf(h, scan.Scheme, scan.Layout), false},
		{"fold with a set", folded(dataset.Header{Kind: dataset.Set}, 1, 1, 0), false},
		{"a short layout", statementOf(h, fold.Scheme, fold.Layout[:5]), false},
		{"a long layout", statementOf(underScan, scan.Scheme, slices.Concat(scan.Layout, []byte{0})), false},
		{"a shard past the last", shardOf(fold, 1, 1), false},
		{"too many shards", shardOf(scan, 0, dataset.MaxShards+1), false},
	}
}

type layoutVector struct {
	Name      string               `json:"name"`
	Statement vectortest.Statement `json:"statement"`
	Refused   bool                 `json:"refused,omitempty"`
	Tables    []map[string]int     `json:"tables,omitempty"`
	ReplySize int                  `json:"reply_size,omitempty"`
	Places    []placeVector        `json:"places,omitempty"`
}

type placeVector struct {
	Key    any     `json:"key,omitempty"`
	Index  string  `json:"index,omitempty"`
	Shard  *uint32 `json:"shard,omitempty"`
	Offset *uint64 `json:"offset,omitempty"`
	At     []int   `json:"at"`
	Start  *int    `json:"start,omitempty"`
}

func layoutVectors(t *testing.T, cases ...[]layoutCase) (all []layoutVector) {
	for _, c := range slices.Concat(cases...) {
		v := layoutVector{Name: c.name, Statement: vectortest.NewStatement(c.statement)}
		fill := v.fillFold
		if c.statement.Scheme == scanscheme.Name {
			fill = v.fillScan
		}
		err := fill(c.statement)
		if c.accepted != (err == nil) {
			t.Errorf("%s: got %v", c.name, err)
		}
		v.Refused = err != nil
		all = append(all, v)
	}
	return all
}

func (v *layoutVector) fillFold(s transcript.Statement) error {
	h, l, err := foldlayout.Parse(s)
	if err != nil {
		return err
	}
	shape := l.Shape()
	table := map[string]int{"bins": l.Bins, "planes": l.Planes, "rows": shape.Rows, "columns": shape.Columns}
	v.Tables = slices.Repeat([]map[string]int{table}, l.Tables)
	v.ReplySize = l.Tables * shape.ReplySize()

	if h.Kind == dataset.Indexed {
		v.placeIndexes(h, s, func(offset uint64) (int, int) { return l.Locate(offset, int(h.MaxValue)) })
		return nil
	}
	v.placeKeys(h, s, func(hash [32]byte, place *placeVector) {
		f := foldlayout.NewFingerprint(hash)
		place.At = []int{l.Candidate(f, 0), l.Candidate(f, 1)}
	})
	return nil
}

func (v *layoutVector) fillScan(s transcript.Statement) error {
	h, l, err := scanlayout.Parse(s)
	if err != nil {
		return err
	}
	for _, shape := range l {
		v.Tables = append(v.Tables, map[string]int{"bands": shape.Bands, "blocks": shape.Blocks})
	}
	v.ReplySize = l.ReplySize()

	main := l[scanlayout.Main]
	switch h.Kind {
	case dataset.Indexed:
		v.placeIndexes(h, s, scanlayout.NewSlots(main, int(h.MaxValue)).Locate)
	case dataset.Keyed:
		hasher := scanlayout.NewHasher(h, s.Root, s.Shard, s.Shards)
		v.placeKeys(h, s, func(hash [32]byte, place *placeVector) {
			f := scanlayout.NewFingerprint(hash)
			place.At = []int{hasher.MainRow(f, main), hasher.SideRow(f, l[scanlayout.Side])}
		})
	case dataset.Hashes:
		filters := scanlayout.NewFilters(h, s.Shard, s.Shards, main)
		v.placeKeys(h, s, func(hash [32]byte, place *placeVector) {
			row, position := filters.Locate(uint32(binary.BigEndian.Uint16(hash[:])))
			place.At = []int{row}
			place.Start = &position
		})
	}
	return nil
}

func (v *layoutVector) placeKeys(h dataset.Header, s transcript.Statement, locate func([32]byte, *placeVector)) {
	for _, text := range []string{"a", "ann@example.com", "Zoë"} {
		key := []byte(text)
		place := placeVector{Key: text}
		if h.Kind == dataset.Hashes {
			key = vectortest.Sum(key)[:20]
			place.Key = hexBytes(key)
		}
		place.Shard = new(h.ShardOfKey(key, s.Shards))
		locate(dataset.KeyHash(key), &place)
		v.Places = append(v.Places, place)
	}
}

func (v *layoutVector) placeIndexes(h dataset.Header, s transcript.Statement, locate func(uint64) (at, start int)) {
	first, end := h.Span(s.Shard, s.Shards)
	for _, index := range slices.Compact([]uint64{0, (first + end) / 2, end - 1, end, math.MaxUint64}) {
		offset := (index - first) % max(end-first, 1)
		at, start := locate(offset)
		place := placeVector{Index: strconv.FormatUint(index, 10), Offset: &offset, At: []int{at}, Start: &start}
		if index < h.Records {
			place.Shard = new(h.ShardOfIndex(index, s.Shards))
		}
		v.Places = append(v.Places, place)
	}
}
