package layout

import (
	"encoding/binary"
	"math/bits"

	"github.com/argos/argos/internal/data/dataset"
)

// A filter stands for the n tails of one bucket of a Hashes dataset, in 43 bits each. Every tail is
// scaled to a fingerprint below n·2^41, and those are stored in Elias-Fano form:
//
//	n     an unsigned LEB128
//	high  2n bits, of which bit i + (fingerprint_i >> 41) is set for each i
//	low   the low 41 bits of each fingerprint
//
// Both lists of bits start at the low end of a byte, and are padded to a whole one. So an empty
// bucket's filter is one zero. A tail that is not in the bucket matches with a chance of at most
// 2^−41 + n/2^64: docs/spec/passwords.md has the proof.
const lowBits = 41

// fingerprint returns the two parts of ⌊tail·n·2^41 / 2^64⌋.
func fingerprint(tail uint64, n int) (high, low uint64) {
	high, rest := bits.Mul64(tail, uint64(n))
	return high, rest >> (64 - lowBits)
}

func highSize(n int) int { return (2*n + 7) / 8 }
func lowSize(n int) int  { return (lowBits*n + 7) / 8 }

// FilterSize returns the bytes in the filter of n tails.
func FilterSize(n int) int {
	var count [binary.MaxVarintLen64]byte
	return binary.PutUvarint(count[:], uint64(n)) + highSize(n) + lowSize(n)
}

// AppendFilter appends the filter of a bucket.
func AppendFilter(dst []byte, tails dataset.Tails) []byte {
	const slack = 8 // each low part is written as a whole word
	n := tails.Len()
	dst = binary.AppendUvarint(dst, uint64(n))
	start := len(dst)
	dst = append(dst, make([]byte, highSize(n)+lowSize(n)+slack)...)
	highs, lows := dst[start:], dst[start+highSize(n):]

	var pending uint64 // the bits of the last byte, if that is not full
	for i := range n {
		high, low := fingerprint(tails.At(i), n)
		mark := high + uint64(i)
		highs[mark/8] |= 1 << (mark % 8)

		at := uint(i) * lowBits
		pending |= low << (at % 8)
		binary.LittleEndian.PutUint64(lows[at/8:], pending)
		pending >>= (at%8 + lowBits) &^ 7
	}
	return dst[:len(dst)-slack]
}

// A Filter is the bytes of one.
type Filter []byte

// CutFilter returns the first filter of a row. Where there is no whole one, it returns nothing.
func CutFilter(row []byte) (f Filter, rest []byte) {
	n, size := binary.Uvarint(row)
	if size <= 0 || n > uint64(len(row)) {
		return nil, nil
	}
	size += highSize(int(n)) + lowSize(int(n))
	if size > len(row) {
		return nil, nil
	}
	return row[:size], row[size:]
}

// Match returns 1 if a result of [CutFilter] has the tail's fingerprint, and otherwise 0. It reads the
// whole filter, and no branch or address depends on the tail.
func (f Filter) Match(tail uint64) int {
	count, size := binary.Uvarint(f)
	n := int(count)
	highs, lows := f[size:][:highSize(n)], f[size+highSize(n):]
	wantHigh, wantLow := fingerprint(tail, n)

	var found uint64
	i := 0
	for at, marks := range highs {
		for ; marks != 0 && i < n; marks &= marks - 1 {
			high := uint64(8*at + bits.TrailingZeros8(marks) - i)
			difference := (high ^ wantHigh) | (lowPart(lows, i) ^ wantLow)
			found |= (difference - 1) >> 63
			i++
		}
	}
	return int(found)
}

// lowPart returns the i-th, which touches six bytes wherever it starts.
func lowPart(lows []byte, i int) uint64 {
	at := i * lowBits
	part := lows[at/8:][:6]
	word := uint64(binary.LittleEndian.Uint32(part)) | uint64(binary.LittleEndian.Uint16(part[4:]))<<32
	return word >> (at % 8) & (1<<lowBits - 1)
}
