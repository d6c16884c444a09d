package lattice

import (
	"math/bits"

	"github.com/tuneinsight/lattigo/v5/ring"
)

// A modulus does scalar arithmetic modulo q without branching on its operands.
type modulus struct {
	q    uint64
	sub  *ring.SubRing // lattigo's constants, tables and portable loops
	one  factor
	word factor // 2^64 mod q
}

// A factor is a constant w < q with Shoup's quotient ⌊w·2^64 / q⌋.
type factor struct{ w, quotient uint64 }

func newModulus(sub *ring.SubRing) modulus {
	m := modulus{q: sub.Modulus, sub: sub}
	m.one = m.factor(1)
	m.word = m.factor(m.montgomery(1))
	return m
}

func (m *modulus) factor(w uint64) factor {
	quotient, _ := bits.Div64(w, 0, m.q)
	return factor{w, quotient}
}

// times returns x·w mod q in [0, 2q), for any x.
func (f factor) times(x, q uint64) uint64 {
	estimate, _ := bits.Mul64(x, f.quotient)
	return x*f.w - estimate*q
}

// fold maps [0, 2·bound) to [0, bound), for bound ≤ 2^63. lattigo's CRed is an if
// statement, which the compiler leaves as a branch in some places.
func fold(x, bound uint64) uint64 {
	less, borrow := bits.Sub64(x, bound, 0)
	return less + bound&-borrow
}

// montgomery returns x·2^64 mod q, the form in which lattigo holds constants. x is public.
func (m *modulus) montgomery(x uint64) uint64 { return ring.MForm(x, m.q, m.sub.BRedConstant) }

// plain undoes montgomery. x is public.
func (m *modulus) plain(x uint64) uint64 { return ring.IMForm(x, m.q, m.sub.MRedConstant) }

// Product returns a·b mod q.
func (m *modulus) Product(a, b uint64) uint64 { return ring.BRed(a, b, m.q, m.sub.BRedConstant) }

// reduceWide returns hi·2^64 + lo mod q.
func (m *modulus) reduceWide(hi, lo uint64) uint64 {
	return fold(fold(m.word.times(hi, m.q)+m.one.times(lo, m.q), 2*m.q), m.q)
}

// Pow returns x^e mod q, for public x and e < 2^63.
func (m *modulus) Pow(x, e uint64) uint64 {
	return m.plain(ring.ModexpMontgomery(m.montgomery(x), int(e), m.q, m.sub.MRedConstant, m.sub.BRedConstant))
}

// Inverse returns 1/x mod q, or 0 for 0. x is public.
func (m *modulus) Inverse(x uint64) uint64 { return m.Pow(x, m.q-2) }

// Residue maps (-q, q) to [0, q).
func (m *modulus) Residue(x int64) uint64 { return uint64(x) + m.q&uint64(x>>63) }

// Centered maps [0, q) to (-q/2, q/2).
func (m *modulus) Centered(x uint64) int64 {
	return int64(x - m.q&uint64(int64(m.q/2-x)>>63))
}
