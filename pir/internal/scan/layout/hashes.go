package layout

import (
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// MaxFilterSize is the longest row.
const MaxFilterSize = scheme.MaxBlocks * scheme.BlockRowSize

// Hashes returns the layout for a shard of a Hashes dataset, from the size of each bucket's filter. A row
// holds the filters of consecutive buckets, and all rows are as long as the fullest needs.
func Hashes(sizes []int) (Layout, error) {
	var best scheme.Shape
	for bands := 1; bands <= mostBands(len(sizes)); bands++ {
		fullest := fullestRow(sizes, bucketsPerRow(len(sizes), bands))
		shape := scheme.Shape{Bands: bands, Blocks: divideUp(fullest, scheme.BlockRowSize)}
		if fullest <= MaxFilterSize && (best.Bands == 0 || cost(shape) < cost(best)) {
			best = shape
		}
	}
	if best.Bands == 0 {
		return nil, ErrTooLarge
	}
	return Layout{best}, nil
}

// mostBands gives each bucket a row of its own.
func mostBands(buckets int) int { return divideUp(buckets, scheme.N) }

func bucketsPerRow(buckets, bands int) int { return divideUp(buckets, bands*scheme.N) }

func divideUp(x, y int) int { return (x + y - 1) / y }

func fullestRow(sizes []int, perRow int) (fullest int) {
	for row := range slices.Chunk(sizes, perRow) {
		total := 0
		for _, size := range row {
			total += size
		}
		fullest = max(fullest, total)
	}
	return fullest
}

// suitsHashes checks what a header allows. It has no shard's counts, so it gives a lower bound only when
// the shard is the whole dataset.
func (l Layout) suitsHashes(h dataset.Header, shard, shards uint32) bool {
	first, end := h.Buckets(shard, shards)
	shape := l[Main]
	if shape.Bands < 1 || shape.Bands > mostBands(int(end-first)) || shape.Blocks < 1 ||
		shape.Blocks > scheme.MaxBlocks {
		return false
	}
	return shards > 1 || 8*capacity(shape) >= (lowBits+2)*h.Records
}

// Filters are the places of one shard's filters.
type Filters struct {
	first           uint16 // of the shard's buckets
	buckets, perRow divisor
}

// NewFilters takes the shape of the shard's table.
func NewFilters(h dataset.Header, shard, shards uint32, shape scheme.Shape) Filters {
	first, end := h.Buckets(shard, shards)
	return Filters{
		first:   uint16(first),
		buckets: newDivisor(uint64(end - first)),
		perRow:  newDivisor(uint64(bucketsPerRow(int(end-first), shape.Bands))),
	}
}

// PerRow returns the number of filters in a row. Zeros stand for those past the shard's end.
func (f Filters) PerRow() int { return int(f.perRow.value) }

// Locate returns a bucket's row, and how many filters come before its own there. A bucket of another
// shard gets some place too.
func (f Filters) Locate(bucket uint32) (row, position int) {
	_, offset := f.buckets.divide(uint64(uint16(bucket) - f.first))
	down, across := f.perRow.divide(offset)
	return int(down), int(across)
}
