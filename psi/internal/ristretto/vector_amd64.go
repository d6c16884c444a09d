//go:build !purego

package ristretto

import (
	"crypto/sha512"
	"encoding"
	"sync"

	"github.com/argos/argos/internal/lattice/simd"
)

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// multiplyBatches fills dst a batch at a time. load sets the first count lanes of p from the inputs
// that start at index from.
func multiplyBatches(dst []Element, scalar func(int) *Scalar, load func(p *point, from, count int)) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for first := 0; first < len(dst); first += encodedTogether {
		end := min(first+encodedTogether, len(dst))
		batches := 0
		for from := first; from < end; from += Lanes {
			count := min(Lanes, end-from)
			load(&w.point, from, count)
			for lane := range count {
				w.setDigits(lane, halve(scalar(from+lane)))
			}
			w.multiply()
			w.results[batches].set(&w.point)
			batches++
		}
		encodeDoubled(dst[first:end], w.results[:batches])
	}
	clear(w.digits[:])
}

func multiplyVector(dst, src []Element, scalar func(int) *Scalar) (done bool) {
	if simd.Current() < simd.AVX2 {
		return false
	}
	multiplyBatches(dst[:len(src)], scalar, func(p *point, from, _ int) {
		var encoded [Lanes]Element
		copy(encoded[:], src[from:])
		p.decode(&encoded)
	})
	return true
}

func hashAndMultiplyVector(dst []Element, messages [][]byte, domain string, scalar func(int) *Scalar) (done bool) {
	if simd.Current() < simd.AVX2 {
		return false
	}
	expand := newExpander(domain)
	multiplyBatches(dst[:len(messages)], scalar, func(p *point, from, count int) {
		var first, second [Lanes][32]byte
		for lane := range count {
			uniform := expand(messages[from+lane])
			first[lane], second[lane] = [32]byte(uniform[:32]), [32]byte(uniform[32:])
		}
		p.derive(&first, &second)
	})
	return true
}

// newExpander returns expand_message_xmd of RFC 9380, section 5.3.1, for 64 bytes. Unlike circl's,
// it hashes the leading block of zeros once and allocates nothing for a message.
func newExpander(domain string) func(message []byte) [sha512.Size]byte {
	hash := sha512.New()
	hash.Write(make([]byte, sha512.BlockSize))
	afterZeros, _ := hash.(encoding.BinaryMarshaler).MarshalBinary() // never fails

	domainWithLength := append([]byte(domain), byte(len(domain)))
	// suffix follows the message in the first hash, and second is the whole input of the other.
	suffix := append([]byte{0, sha512.Size, 0}, domainWithLength...)
	second := append(make([]byte, sha512.Size), 1)
	second = append(second, domainWithLength...)

	return func(message []byte) [sha512.Size]byte {
		_ = hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(afterZeros) // its own state
		hash.Write(message)
		hash.Write(suffix)
		hash.Sum(second[:0])
		return sha512.Sum512(second)
	}
}
