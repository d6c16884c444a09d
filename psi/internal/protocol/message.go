package protocol

import (
	"fmt"
	"sync"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/interpolate"
)

// The one parameter set: BFV with a slot for each bin.
const (
	N = cuckoo.Bins
	Q = 1125899906826241
	T = interpolate.T

	queryBits = 50
	// A reply's ciphertexts (body, mask) are switched to these widths. The mask's rounding is
	// multiplied by the secret, so it needs more bits.
	bodyBits, maskBits = 20, 26

	// AnswerSize is the length of one ciphertext in a reply.
	AnswerSize = N * (bodyBits + maskBits) / 8

	maskLabel = "argos/psi/mask/1"
)

// Rings returns the rings of ciphertexts and of plaintexts.
var Rings = sync.OnceValues(func() (ciphertexts, plaintexts *lattice.Ring) {
	secure, err := lattice.NewRings(N, Q)
	if err != nil {
		panic(err)
	}
	plaintexts, err = lattice.NewRing(N, T)
	if err != nil {
		panic(err)
	}
	return secure[0], plaintexts
})

// QuerySize is the length of a query: a seed, then the body of an encryption of each power from 0
// up, as a packed NTT. The masks are the seed's uniform NTTs, in the same order.
func (l Layout) QuerySize() int { return lattice.SeedSize + l.Powers*N*queryBits/8 }

// ReplySize is the length of the reply from a table: its Nonce, then a ciphertext for each plane of
// each group, as packed coefficients.
func (l Layout) ReplySize(groups int) int { return len(Nonce{}) + groups*l.Planes*AnswerSize }

// DecodeQuery calls use with the ciphertext of each power in turn. body and mask are its working space.
func (l Layout) DecodeQuery(query []byte, body, mask []uint64, use func(power int)) error {
	if len(query) != l.QuerySize() {
		return fmt.Errorf("a query has %d bytes, not %d", l.QuerySize(), len(query))
	}
	ring, _ := Rings()
	masks := lattice.NewStream(lattice.Seed(query), maskLabel)
	rest := query[lattice.SeedSize:]
	for power := range l.Powers {
		var err error
		rest, err = ring.Decode(body, rest)
		if err != nil {
			return err
		}
		masks.Uniform(ring, mask)
		use(power)
	}
	return nil
}

// EncodeSlots turns numbers modulo T, in place, into the plaintext that multiplies each slot of a
// ciphertext by one of them. Its coefficients are centred, which the noise bound relies on.
func EncodeSlots(slots []uint64) {
	ring, plain := Rings()
	plain.INTT(slots, slots)
	ring.Lift(slots, slots, plain)
	ring.NTT(slots, slots)
}

// EncodeAnswer writes a ciphertext, given as NTTs that it overwrites, to AnswerSize bytes.
func EncodeAnswer(dst []byte, body, mask []uint64) {
	ring, _ := Rings()
	dst = appendRounded(ring, dst[:0:AnswerSize], body, bodyBits)
	appendRounded(ring, dst, mask, maskBits)
}

// appendRounded appends the coefficients of an NTT, which it overwrites, rounded to width bits.
func appendRounded(ring *lattice.Ring, dst []byte, poly []uint64, width int) []byte {
	ring.INTT(poly, poly)
	ring.Compress(poly, poly, width)
	return lattice.AppendPacked(dst, poly, width)
}

// A secretKey serves for one exchange.
type secretKey struct {
	ntt    []uint64
	random *lattice.Stream
}

func newSecretKey(seed lattice.Seed) *secretKey {
	ring, _ := Rings()
	k := &secretKey{ntt: ring.NewPoly(), random: lattice.NewStream(seed, "argos/psi/secret/1")}
	secret := make([]int64, N)
	k.random.Ternary(secret)
	ring.SetSigned(k.ntt, secret)
	ring.NTT(k.ntt, k.ntt)
	return k
}

// encryptPowers returns the query for one point a slot. No branch depends on the points.
func (k *secretKey) encryptPowers(l Layout, points []uint64) []byte {
	ring, plain := Rings()
	seed := k.random.Seed()
	masks := lattice.NewStream(seed, maskLabel)
	query := append(make([]byte, 0, l.QuerySize()), seed[:]...)

	body, mask := ring.NewPoly(), ring.NewPoly()
	noise := make([]int64, N)
	power := ring.NewPoly()
	for i := range power {
		power[i] = 1
	}
	for range l.Powers {
		plain.INTT(body, power)
		for i, m := range body {
			body[i] = Q/T*m + (Q%T*m+T/2)/T // round(Q·m/T)
		}

		k.random.Gaussian(noise)
		ring.SetSigned(mask, noise)
		ring.Add(body, body, mask)
		ring.NTT(body, body)

		masks.Uniform(ring, mask)
		ring.Mul(mask, mask, k.ntt)
		ring.Sub(body, body, mask)
		query = ring.Append(query, body)

		plain.Mul(power, power, points)
	}
	return query
}

// phaseBits is the precision of a phase.
const phaseBits = 40

// phase sets dst to body + mask·secret for an answer of AnswerSize bytes, in units of Q/2^phaseBits.
func (k *secretKey) phase(dst, scratch []uint64, answer []byte) {
	ring, _ := Rings()
	// Every string of this length is a valid packing.
	rest, _ := lattice.Unpack(dst, answer, bodyBits, 1<<bodyBits)
	_, _ = lattice.Unpack(scratch, rest, maskBits, 1<<maskBits)
	ring.Decompress(dst, dst, bodyBits)
	ring.Decompress(scratch, scratch, maskBits)

	ring.NTT(scratch, scratch)
	ring.Mul(scratch, scratch, k.ntt)
	ring.INTT(scratch, scratch)
	ring.Add(dst, dst, scratch)
	ring.Compress(dst, dst, phaseBits)
}

// decrypt sets dst to the slots of an answer.
func (k *secretKey) decrypt(dst, scratch []uint64, answer []byte) {
	_, plain := Rings()
	k.phase(dst, scratch, answer)
	for i, phase := range dst {
		dst[i] = (phase*T + 1<<(phaseBits-1)) >> phaseBits % T
	}
	plain.NTT(dst, dst)
}
