// Package oprf is the base mode of RFC 9497 with the suite ristretto255-SHA512, for many inputs at
// once. A server starts with [NewKey], and a client with [Blind]. Its outputs are those of circl's
// package oprf.
package oprf

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/cloudflare/circl/group"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/psi/internal/ristretto"
)

const (
	// ElementSize is the length of a blinded or evaluated element.
	ElementSize = len(ristretto.Element{})

	hashToGroupDomain = "HashToGroup-OPRFV1-\x00-ristretto255-SHA512"

	// chunk is how many inputs a core takes at a time.
	chunk = 8 * ristretto.Lanes
)

// ErrElements reports bytes that are not the expected number of valid group elements.
var ErrElements = errors.New("malformed OPRF elements")

// An Output is the function's value at one input. Inputs have fewer than 2^16 bytes.
type Output = [sha512.Size]byte

// A Key is the server's secret.
type Key struct{ scalar ristretto.Scalar }

// NewKey draws a key.
func NewKey() *Key {
	return &Key{scalar: encode(group.Ristretto255.RandomNonZeroScalar(rand.Reader))}
}

// forEvery gives the key as the scalar for any element.
func (k *Key) forEvery(int) *ristretto.Scalar { return &k.scalar }

// Evaluate computes the function directly. It calls use once for each input, from many goroutines.
func (k *Key) Evaluate(inputs [][]byte, use func(i int, output *Output)) {
	parallel.Ranges(len(inputs), chunk, func(from, to int) {
		var elements [chunk]ristretto.Element
		var output Output
		ristretto.HashAndMultiply(elements[:], inputs[from:to], hashToGroupDomain, k.forEvery)
		for i := from; i < to; i++ {
			output = finalize(inputs[i], &elements[i-from])
			use(i, &output)
		}
	})
}

// BlindEvaluate answers a request from Blind.
func (k *Key) BlindEvaluate(request []byte) (reply []byte, err error) {
	if len(request)%ElementSize != 0 {
		return nil, ErrElements
	}
	elements := split(request, len(request)/ElementSize)
	if !multiply(elements, k.forEvery) {
		return nil, ErrElements
	}
	return join(elements), nil
}

// Blinded is the client's state between its request and the reply.
type Blinded struct {
	inputs   [][]byte
	inverses []ristretto.Scalar
}

// Blind returns a request that shows nothing of the inputs but their number. random must not fail.
func Blind(inputs [][]byte, random io.Reader) (state *Blinded, request []byte) {
	blinds := make([]ristretto.Scalar, len(inputs))
	for i := range blinds {
		if _, err := io.ReadFull(random, blinds[i][:]); err != nil {
			panic(err)
		}
		blinds[i][31] &= 0x0f // 252 bits are within 2^-127 of a uniform scalar other than zero
	}

	state = &Blinded{inputs: inputs, inverses: make([]ristretto.Scalar, len(inputs))}
	elements := make([]ristretto.Element, len(inputs))
	parallel.Ranges(len(inputs), chunk, func(from, to int) {
		blind := func(i int) *ristretto.Scalar { return &blinds[from+i] }
		ristretto.HashAndMultiply(elements[from:to], inputs[from:to], hashToGroupDomain, blind)
		invert(state.inverses[from:to], blinds[from:to])
	})
	return state, join(elements)
}

// Finalize returns the output for each input. It returns them, after the same work, even when the
// reply is malformed: the caller must be able to go on as if nothing had happened.
func (b *Blinded) Finalize(reply []byte) ([]Output, error) {
	elements := split(reply, len(b.inputs))
	valid := multiply(elements, func(i int) *ristretto.Scalar { return &b.inverses[i] })
	outputs := make([]Output, len(b.inputs))
	for i := range outputs {
		outputs[i] = finalize(b.inputs[i], &elements[i])
	}
	if !valid || len(reply) != len(b.inputs)*ElementSize {
		return outputs, ErrElements
	}
	return outputs, nil
}

func finalize(input []byte, element *ristretto.Element) Output {
	message := binary.BigEndian.AppendUint16(make([]byte, 0, sha512.BlockSize), uint16(len(input)))
	message = append(message, input...)
	message = binary.BigEndian.AppendUint16(message, uint16(ElementSize))
	message = append(message, element[:]...)
	return sha512.Sum512(append(message, "Finalize"...))
}

// multiply multiplies in place, on every core.
func multiply(elements []ristretto.Element, scalar func(int) *ristretto.Scalar) (valid bool) {
	var refused atomic.Bool
	parallel.Ranges(len(elements), chunk, func(from, to int) {
		part := elements[from:to]
		if !ristretto.Multiply(part, part, func(i int) *ristretto.Scalar { return scalar(from + i) }) {
			refused.Store(true)
		}
	})
	return !refused.Load()
}

// invert inverts all the scalars for the price of one, by Montgomery's trick.
func invert(dst, src []ristretto.Scalar) {
	scalars := make([]group.Scalar, len(src))
	before := make([]group.Scalar, len(src)) // the product of the scalars before each
	product := group.Ristretto255.NewScalar().SetUint64(1)
	for i := range src {
		scalars[i] = ristretto.DecodeScalar(&src[i])
		before[i] = product.Copy()
		product.Mul(product, scalars[i])
	}

	product.Inv(product)
	for i := len(scalars) - 1; i >= 0; i-- {
		dst[i] = encode(before[i].Mul(before[i], product))
		product.Mul(product, scalars[i])
	}
}

func encode(s group.Scalar) ristretto.Scalar {
	encoded, _ := s.MarshalBinary() // never fails
	return ristretto.Scalar(encoded)
}

// split cuts data into count elements, and takes missing bytes as zeros.
func split(data []byte, count int) []ristretto.Element {
	elements := make([]ristretto.Element, count)
	for i := range elements {
		n := copy(elements[i][:], data)
		data = data[n:]
	}
	return elements
}

func join(elements []ristretto.Element) []byte {
	data := make([]byte, 0, len(elements)*ElementSize)
	for i := range elements {
		data = append(data, elements[i][:]...)
	}
	return data
}
