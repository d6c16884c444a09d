package lattice

import (
	"encoding/binary"
	"math/bits"
)

// The shape of [Ring.DotPacked], which reads polynomials modulo a 50-bit prime as they are encoded.
// A scan is bound by memory, and 50 bits a value are 22% less to read than 64.
const (
	RunLength     = 8  // consecutive values that are handled together
	RunBytes      = 50 // their encoding
	PackedColumns = 4
	PackedSlack   = 14 // bytes that may be read past the last run
	maxTerms      = 4096
)

// A Pair is the same run of both polynomials of a ciphertext.
type Pair [2][RunLength]uint64

// DotPacked sets dst[c] to Σ rows[k] · (run c of row k), for 1 to 4096 rows. packed starts with
// PackedColumns encoded runs for each row, and PackedSlack more bytes. It fetches what follows them
// into the cache, so the next call is fastest if it goes on from there.
func (r *Ring) DotPacked(dst *[PackedColumns]Pair, rows []Pair, packed []byte) {
	size := PackedColumns * len(rows) * RunBytes
	if r.Bits() != RunBytes || len(rows) == 0 || len(rows) > maxTerms || len(packed) < size+PackedSlack {
		panic("lattice: DotPacked got the wrong shape")
	}
	if r.dotPackedVector(dst, rows, packed) {
		return
	}
	for c := range dst {
		for lane := range RunLength {
			dst[c][0][lane], dst[c][1][lane] = r.dotLane(rows, packed[c*RunBytes:], lane)
		}
	}
}

// dotLane returns one lane of a column's sums with both halves of the rows, added up in 128 bits.
func (r *Ring) dotLane(rows []Pair, column []byte, lane int) (uint64, uint64) {
	lane &= RunLength - 1
	at, shift := lane*RunBytes/8, lane*RunBytes%8
	var hi0, lo0, hi1, lo1, carry uint64
	for k := range rows {
		x := binary.LittleEndian.Uint64(column[at:at+8]) >> shift & (1<<RunBytes - 1)
		at += PackedColumns * RunBytes
		hi, lo := bits.Mul64(x, rows[k][0][lane])
		lo0, carry = bits.Add64(lo0, lo, 0)
		hi0, _ = bits.Add64(hi0, hi, carry)
		hi, lo = bits.Mul64(x, rows[k][1][lane])
		lo1, carry = bits.Add64(lo1, lo, 0)
		hi1, _ = bits.Add64(hi1, hi, carry)
	}
	return r.reduceWide(hi0, lo0), r.reduceWide(hi1, lo1)
}
