package lattice

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Packed values form one little-endian bit string: value i fills bits [i·width, (i+1)·width), and
// zero bits complete the last byte. There is no header, so each vector has exactly one encoding.

// ErrEncoding is wrapped by every error about packed bytes.
var ErrEncoding = errors.New("malformed polynomial")

// PackedSize returns the bytes that n values of the given width take.
func PackedSize(n, width int) int { return (n*width + 7) / 8 }

// AppendPacked appends values, each below 2^width, to dst. The width is 1 to 63.
func AppendPacked(dst []byte, values []uint64, width int) []byte {
	start := len(dst)
	size := PackedSize(len(values), width)
	dst = slices.Grow(dst, size)[:start+size]
	done := packVector(dst[start:], values, width)

	out := dst[start+done*width/8:]
	var word uint64
	filled := 0 // bits of word
	for _, v := range values[done:] {
		word |= v << (filled & 63)
		filled += width
		if filled >= 64 {
			binary.LittleEndian.PutUint64(out, word)
			out = out[8:]
			filled -= 64
			word = v >> ((width - filled) & 63)
		}
	}
	for i := range out {
		out[i] = byte(word >> (8 * i))
	}
	return dst
}

// Unpack fills dst from the start of src and returns the bytes that follow. It refuses a short
// input, a value that is not below limit, and padding that is not zero. After an error dst holds
// nothing of use.
func Unpack(dst []uint64, src []byte, width int, limit uint64) (rest []byte, err error) {
	size := PackedSize(len(dst), width)
	if len(src) < size {
		return nil, fmt.Errorf("%w: %d bytes where %d are needed", ErrEncoding, len(src), size)
	}
	done, largest := unpackVector(dst, src[:size], width)

	in := src[done*width/8 : size]
	mask := uint64(1)<<width - 1
	var word uint64
	left := 0 // unread bits of word
	for i := done; i < len(dst); i++ {
		v := word
		if left >= width {
			word >>= width & 63
		} else {
			var next uint64
			next, in = nextWord(in)
			v |= next << (left & 63)
			word = next >> ((width - left) & 63)
			left += 64
		}
		left -= width
		dst[i] = v & mask
		largest = max(largest, v&mask)
	}

	if largest >= limit {
		return nil, fmt.Errorf("%w: a coefficient is not reduced", ErrEncoding)
	}
	if word != 0 {
		return nil, fmt.Errorf("%w: padding bits are set", ErrEncoding)
	}
	return src[size:], nil
}

// nextWord cuts off eight bytes, and takes missing ones as zeros.
func nextWord(in []byte) (uint64, []byte) {
	if len(in) >= 8 {
		return binary.LittleEndian.Uint64(in), in[8:]
	}
	var last [8]byte
	copy(last[:], in)
	return binary.LittleEndian.Uint64(last[:]), nil
}

// EncodedSize returns the bytes that one polynomial takes.
func (r *Ring) EncodedSize() int { return PackedSize(r.n, r.Bits()) }

// Append appends the encoding of a polynomial to dst.
func (r *Ring) Append(dst []byte, poly []uint64) []byte {
	sameLength(r.n, poly)
	return AppendPacked(dst, poly, r.Bits())
}

// Decode reads one polynomial, as strictly as [Unpack], and returns the bytes that follow.
func (r *Ring) Decode(poly []uint64, src []byte) (rest []byte, err error) {
	sameLength(r.n, poly)
	return Unpack(poly, src, r.Bits(), r.q)
}
