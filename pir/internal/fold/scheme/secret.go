package scheme

import (
	"crypto/subtle"

	"github.com/argos/argos/internal/base/consttime"
	"github.com/argos/argos/internal/lattice"
)

// A Secret is a client's key. It is safe for concurrent use.
type Secret struct {
	seed lattice.Seed
	s    []uint64 // NTT
}

// NewSecret derives a key from a private seed.
func NewSecret(seed lattice.Seed) *Secret {
	k := &Secret{seed: seed, s: Ring().NewPoly()}
	sample(k.s, lattice.NewStream(seed, "pir/secret").Ternary)
	Ring().NTT(k.s, k.s)
	return k
}

func sample(dst []uint64, distribution func([]int64)) {
	var values [N]int64
	distribution(values[:])
	Ring().SetSigned(dst, values[:])
}

// The labels under which the seeds of public keys and queries expand to their A parts.
const (
	keysLabel  = "pir/keys"
	queryLabel = "pir/query"
)

// PublicKeys returns the encoded evaluation keys, which are the same each time: a seed, then the B
// part of an encryption of each gadget weight times each level's image of s, and last times s².
func (k *Secret) PublicKeys() []byte {
	r := Ring()
	public := lattice.NewStream(k.seed, "pir/public").Seed()
	uniform := lattice.NewStream(public, keysLabel)
	noise := lattice.NewStream(k.seed, "pir/noise")

	out := append(make([]byte, 0, KeysSize()), public[:]...)
	message, a, b := r.NewPoly(), r.NewPoly(), r.NewPoly()
	encrypt := func(g lattice.Gadget) {
		for i := range g.Digits {
			uniform.Uniform(r, a)
			r.Mul(a, a, k.s)
			sample(b, noise.Gaussian)
			r.NTT(b, b)
			r.Sub(b, b, a)
			r.MulScalarAdd(b, message, g.Weight(r, i))
			out = r.Append(out, b)
		}
	}

	for j, g := range levelGadgets {
		r.Permute(message, k.s, automorphisms()[j])
		encrypt(g)
	}
	r.Mul(message, k.s, k.s)
	encrypt(squareGadget)
	return out
}

// AppendQuery appends a query for one bin: a seed for A, and B's rounded coefficients. random must be
// private, and never repeat. No branch or address depends on the bin.
func (k *Secret) AppendQuery(dst []byte, shape Shape, bin int, random *lattice.Stream) []byte {
	r := Ring()
	public := random.Seed()
	a, b := r.NewPoly(), r.NewPoly()
	lattice.NewStream(public, queryLabel).Uniform(r, a)
	r.Mul(a, a, k.s)
	r.INTT(a, a)

	sample(b, random.Gaussian)
	r.Sub(b, b, a)
	r.Add(b, b, shape.selection(bin))
	r.Compress(b, b, queryBits)

	dst = append(dst, public[:]...)
	return lattice.AppendPacked(dst, b, queryBits)
}

// selection returns a query's message, with each value halved as often as expansion will double it.
func (s Shape) selection(bin int) []uint64 {
	const half = (modulus + 1) / 2
	r := Ring()
	column, row := consttime.Divide(uint64(bin), uint64(s.Rows))
	message := r.NewPoly()
	for position := range 1 << levels {
		if !s.uses(position) {
			continue
		}
		i := position / 2
		var value uint64
		var chosen int // 0 or 1
		if position%2 == 0 {
			value = modulus >> plainBits
			chosen = subtle.ConstantTimeEq(int32(i), int32(row))
		} else {
			value = foldGadget.Weight(r, i%foldDigits)
			chosen = int(column >> (i / foldDigits) & 1)
		}
		for level := range levels {
			if s.splits(level, position&(1<<level-1)) {
				value = r.Product(value, half)
			}
		}
		message[position] = value * uint64(chosen)
	}
	return message
}

// Decrypt returns the bin in a reply of [Shape.ReplySize] bytes. The reply must have been verified:
// a forged one can make the result depend on the key.
func (k *Secret) Decrypt(reply []byte) []byte {
	r := Ring()
	bin := make([]byte, 0, len(reply)/PlaneReplySize*PlaneSize)
	for ; len(reply) > 0; reply = reply[PlaneReplySize:] {
		phase := k.phase(reply)
		r.Compress(phase, phase, plainBits)
		for i := range phase {
			phase[i] ^= plainCentre
		}
		bin = lattice.AppendPacked(bin, phase, plainBits)
	}
	return bin
}

// phase returns the coefficients of B + A·s for the plane at the start of reply.
func (k *Secret) phase(reply []byte) []uint64 {
	r := Ring()
	a, b := r.NewPoly(), r.NewPoly()
	reply = unpackRounded(a, reply, replyABits)
	unpackRounded(b, reply, replyBBits)
	r.NTT(a, a)
	r.Mul(a, a, k.s)
	r.INTT(a, a)
	r.Add(b, b, a)
	return b
}

// unpackRounded reads coefficients that were rounded to width bits. src must be long enough; all
// its bit patterns are valid.
func unpackRounded(dst []uint64, src []byte, width int) (rest []byte) {
	rest = mustUnpack(dst, src, width)
	Ring().Decompress(dst, dst, width)
	return rest
}

func mustUnpack(dst []uint64, src []byte, width int) (rest []byte) {
	rest, err := lattice.Unpack(dst, src, width, 1<<width)
	if err != nil {
		panic(err)
	}
	return rest
}
