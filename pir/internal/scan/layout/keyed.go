package layout

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

// A Fingerprint is the start of a [dataset.KeyHash], which is all that places a key.
type Fingerprint [12]byte

// NewFingerprint takes a result of [dataset.KeyHash].
func NewFingerprint(hash [32]byte) Fingerprint { return Fingerprint(hash[:]) }

// A Hasher names a key's row in each table, for one shard of one version.
type Hasher struct {
	first   uint16 // of the shard's buckets
	buckets divisor
	root    transcript.Digest
}

// NewHasher takes the root of the whole dataset.
func NewHasher(h dataset.Header, root transcript.Digest, shard, shards uint32) Hasher {
	first, end := h.Buckets(shard, shards)
	return Hasher{first: uint16(first), buckets: newDivisor(uint64(end - first)), root: root}
}

// MainRow keeps the dataset's order, so that loading fills the table from top to bottom. A key of
// another shard gets some row too.
func (h Hasher) MainRow(f Fingerprint, shape scheme.Shape) int {
	rows := uint64(shape.Rows())
	_, bucket := h.buckets.divide(uint64(binary.BigEndian.Uint16(f[:]) - h.first))
	fraction := uint64(binary.BigEndian.Uint32(f[2:]))
	row, _ := h.buckets.divide(bucket*rows + fraction*rows>>32)
	return int(row)
}

// SideRow depends on the root, and so on every key. Whoever chooses keys can crowd a row of the main
// table, but cannot tell where those that overflow will go.
func (h Hasher) SideRow(f Fingerprint, shape scheme.Shape) int { return scale(h.scatter(f), shape) }

func (h Hasher) scatter(f Fingerprint) uint64 {
	message := append(make([]byte, 0, 64), "argos/pir/side/1"...)
	message = append(message, h.root[:]...)
	sum := sha256.Sum256(append(message, f[:]...))
	return binary.BigEndian.Uint64(sum[:])
}

func scale(x uint64, shape scheme.Shape) int {
	row, _ := bits.Mul64(x, uint64(shape.Rows()))
	return int(row)
}

// An Item is what choosing a layout needs to know of an entry.
type Item struct {
	Fingerprint Fingerprint
	Size        uint32
}

// A Filling counts the bytes in use in each row of a table.
type Filling struct {
	used     []uint32
	capacity uint32
}

// NewFilling returns that of an empty table.
func NewFilling(shape scheme.Shape) *Filling {
	return &Filling{used: make([]uint32, shape.Rows()), capacity: uint32(shape.RowSize())}
}

// Take returns where in a row an entry starts, if there is room for it.
func (f *Filling) Take(row int, size uint32) (start int, ok bool) {
	used := f.used[row]
	if used+size > f.capacity {
		return 0, false
	}
	f.used[row] += size
	return int(used), true
}

// Keyed returns the layout for a shard's entries, which are in the dataset's order. Each goes in its
// main row if that still has room, and otherwise in its side row.
func Keyed(items []Item, h Hasher) (Layout, error) {
	var total uint64
	for _, item := range items {
		total += uint64(item.Size)
	}
	main, err := mainShape(uint64(len(items)), total)
	if err != nil {
		return nil, err
	}

	var overflow spill
	filling := NewFilling(main)
	for _, item := range items {
		if _, ok := filling.Take(h.MainRow(item.Fingerprint, main), item.Size); !ok {
			overflow.add(h.scatter(item.Fingerprint), item.Size)
		}
	}
	side, err := cheapest(overflow.fits)
	if err != nil {
		return nil, err
	}
	return Layout{main, side}, nil
}

// mainShape has room for all the entries, in rows that hold enough of them to fill evenly.
func mainShape(count, total uint64) (scheme.Shape, error) {
	const entriesPerRow = 16
	mean := total / max(count, 1)
	width := min(mean*min(count/scheme.N+1, entriesPerRow), scheme.MaxBlocks*scheme.BlockRowSize)
	return cheapest(func(s scheme.Shape) bool { return uint64(s.RowSize()) >= width && capacity(s) >= total })
}

func capacity(s scheme.Shape) uint64 { return uint64(s.Rows()) * uint64(s.RowSize()) }

// A spill is the entries that the main table has no room for.
type spill struct {
	hashes  []uint64
	sizes   []uint32
	total   uint64
	longest uint32
}

func (s *spill) add(hash uint64, size uint32) {
	s.hashes = append(s.hashes, hash)
	s.sizes = append(s.sizes, size)
	s.total += uint64(size)
	s.longest = max(s.longest, size)
}

// fits reports whether a side table holds the entries.
func (s *spill) fits(shape scheme.Shape) bool {
	if int(s.longest) > shape.RowSize() || s.total > capacity(shape) {
		return false
	}
	filling := NewFilling(shape)
	for i, hash := range s.hashes {
		if _, ok := filling.Take(scale(hash, shape), s.sizes[i]); !ok {
			return false
		}
	}
	return true
}

// EstimateKeyed returns about the layout of count entries of total bytes, without their keys.
func EstimateKeyed(count, total uint64, longest int) (Layout, error) {
	main, err := mainShape(count, total)
	if err != nil {
		return nil, err
	}
	// Of rows that hold k entries, and are nearly full on average, about 0.2/√k overflow. A side table
	// takes those at about a third of its capacity.
	k := uint64(main.RowSize()) / max(total/max(count, 1), 1)
	room := uint64(0.6 * float64(total) / math.Sqrt(float64(max(k, 1))))
	side, err := cheapest(func(s scheme.Shape) bool { return s.RowSize() >= longest && capacity(s) >= room })
	if err != nil {
		return nil, err
	}
	return Layout{main, side}, nil
}

// suitsKeyed checks what a header allows. It has neither the keys nor a shard's counts, so it gives a
// lower bound only when the shard is the whole dataset.
func (l Layout) suitsKeyed(h dataset.Header, whole bool) bool {
	if !allowed(l[Main]) || !allowed(l[Side]) {
		return false
	}
	return !whole || capacity(l[Main]) >= h.Bytes+dataset.MinEntryOverhead*h.Records
}
