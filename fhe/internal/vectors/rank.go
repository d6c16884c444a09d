package vectors

import (
	"math"
	"math/bits"
)

// An entry orders like its score, and among equal scores puts a lower index higher. Zero is below all.
type entry uint64

func newEntry(index int, score float32) entry {
	b := math.Float32bits(score + 0)    // the sum turns -0 into 0
	b ^= uint32(int32(b)>>31) | signBit // a negative score flips whole, and any other only its sign
	return entry(b)<<32 | entry(^uint32(index))
}

const signBit = 1 << 31

func (e entry) index() int { return int(^uint32(e)) }

func (e entry) score() float32 {
	b := uint32(e >> 32)
	return math.Float32frombits(b ^ (uint32(int32(^b)>>31) | signBit))
}

// A ranking keeps the highest entries. It is a bitonic sorting network, so no branch or address depends
// on a score. Both slices have one capacity, which is a power of two.
type ranking struct {
	best    []entry // in descending order
	pending []entry
}

func newRanking(top int) *ranking {
	size := powerOfTwo(top)
	return &ranking{best: make([]entry, size), pending: make([]entry, 0, size)}
}

func (r *ranking) add(index int, score float32) {
	r.pending = append(r.pending, newEntry(index, score))
	if len(r.pending) == len(r.best) {
		r.absorb()
	}
}

// finish returns at least the top entries, in descending order.
func (r *ranking) finish() []entry {
	r.pending = append(r.pending, make([]entry, len(r.best)-len(r.pending))...)
	r.absorb()
	return r.best
}

func (r *ranking) absorb() {
	sortDescending(r.pending)
	keepHigher(r.best, r.pending)
	sortBitonic(r.best)
	r.pending = r.pending[:0]
}

func sortDescending(entries []entry) {
	for half := 1; half < len(entries); half *= 2 {
		for rest := entries; len(rest) > 0; rest = rest[2*half:] {
			high, low := rest[:half], rest[half:2*half]
			keepHigher(high, low)
			sortBitonic(high)
			sortBitonic(low)
		}
	}
}

// keepHigher takes two descending runs, and leaves the higher half of all entries in the first. Both
// are then bitonic: they fall and then rise, or the reverse.
func keepHigher(high, low []entry) {
	for i := range high {
		order(&high[i], &low[len(low)-1-i])
	}
}

func sortBitonic(entries []entry) {
	for gap := len(entries) / 2; gap > 0; gap /= 2 {
		for rest := entries; len(rest) > 0; rest = rest[2*gap:] {
			for i := range gap {
				order(&rest[i], &rest[i+gap])
			}
		}
	}
}

// order swaps two entries if the first is lower.
func order(high, low *entry) {
	_, borrow := bits.Sub64(uint64(*high), uint64(*low), 0)
	difference := (*high ^ *low) & entry(-borrow)
	*high ^= difference
	*low ^= difference
}
