package scheme

import (
	"crypto/subtle"
	"encoding/binary"

	"github.com/argos/argos/internal/lattice"
)

// A Secret is the key of one lookup. The masks are fixed, so two queries to one table under one
// secret would show both rows. It is not safe for concurrent use.
type Secret struct {
	s      []uint64 // NTT
	random *lattice.Stream
}

// NewSecret draws a key, and later its errors, from a private stream that no other lookup has.
func NewSecret(random *lattice.Stream) *Secret {
	k := &Secret{s: ring().NewPoly(), random: random}
	sample(k.s, random.Ternary)
	ring().NTT(k.s, k.s)
	return k
}

func sample(dst []uint64, distribution func([]int64)) {
	var values [N]int64
	distribution(values[:])
	ring().SetSigned(dst, values[:])
}

// AppendLookup appends the packing keys, and a query for one row of each table. Call it at most once.
// No branch or address depends on the rows.
func (k *Secret) AppendLookup(dst []byte, tables []Shape, rows []int) []byte {
	dst = k.appendKeys(dst)
	for table, shape := range tables {
		dst = k.appendQuery(dst, table, shape, rows[table])
	}
	return dst
}

// appendKeys appends each K_d as coefficients and each K′_d as an NTT, as the enclave uses them.
func (k *Secret) appendKeys(dst []byte) []byte {
	r := ring()
	image, b, scratch := r.NewPoly(), r.NewPoly(), r.NewPoly()
	for key, g := range [...]int{rotation: 5, conjugation: minusOne} {
		r.Permute(image, k.s, r.Automorphism(g))
		for d, mask := range keyMasks()[key] {
			sample(b, k.random.Gaussian)
			r.NTT(b, b)
			r.Mul(scratch, mask, k.s)
			r.Sub(b, b, scratch)
			r.MulScalarAdd(b, image, gadget.Weight(r, d))
			if key == rotation {
				r.INTT(b, b)
			}
			dst = r.Append(dst, b)
		}
	}
	return dst
}

func (k *Secret) appendQuery(dst []byte, table int, shape Shape, row int) []byte {
	const delta = modulus >> cellBits
	r := ring()
	b, scratch := r.NewPoly(), r.NewPoly()
	for band := range shape.Bands {
		sample(b, k.random.Gaussian)
		r.Mul(scratch, bandMasks[table][band](), k.s)
		r.INTT(scratch, scratch)
		r.Sub(b, b, scratch)

		for j := range scratch {
			scratch[j] = delta * uint64(subtle.ConstantTimeEq(int32(band*N+j), int32(row)))
		}
		r.Add(b, b, scratch)
		r.Compress(b, b, shape.queryBits())
		dst = lattice.AppendPacked(dst, b, shape.queryBits())
	}
	return dst
}

// Decrypt returns the row that was asked for, from a table's reply of [Shape.ReplySize] bytes. The
// reply must have been verified: a forged one can make the result depend on the key.
func (k *Secret) Decrypt(reply []byte, row int) []byte {
	content := make([]byte, 0, len(reply)/BlockReplySize*BlockRowSize)
	for ; len(reply) > 0; reply = reply[BlockReplySize:] {
		cells := k.phase(reply)
		ring().Compress(cells, cells, cellBits)
		for _, cell := range cells {
			content = binary.LittleEndian.AppendUint16(content, uint16(cell))
		}
		nonce(reply).mask(content[len(content)-BlockRowSize:], row)
	}
	return content
}

// phase returns the coefficients of B + A·s for the block at the start of reply.
func (k *Secret) phase(reply []byte) []uint64 {
	r := ring()
	a, b := r.NewPoly(), r.NewPoly()
	reply = mustUnpack(a, reply[nonceSize:], replyABits)
	mustUnpack(b, reply, replyBBits)
	r.Decompress(a, a, replyABits)
	r.Decompress(b, b, replyBBits)

	r.NTT(a, a)
	r.Mul(a, a, k.s)
	r.INTT(a, a)
	r.Add(b, b, a)
	return b
}
