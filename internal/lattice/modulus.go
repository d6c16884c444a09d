package lattice

import (
	"math/big"
	"math/bits"
	"slices"
)

// A modulus does scalar arithmetic modulo q without branching on its operands.
type modulus struct {
	q       uint64
	shift   uint   // the width of q, less one
	barrett uint64 // ⌊2^(shift+64) / q⌋
	one     factor
	word    factor // 2^64 mod q
}

// A factor is a constant w < q with Shoup's quotient ⌊w·2^64 / q⌋.
type factor struct{ w, quotient uint64 }

func newModulus(q uint64) modulus {
	m := modulus{q: q, shift: uint(bits.Len64(q) - 1)}
	m.barrett, _ = bits.Div64(1<<m.shift, 0, q)
	m.one = m.factor(1)
	m.word = m.factor(bits.Rem64(1, 0, q))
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

// fold maps [0, 2·bound) to [0, bound), for bound ≤ 2^63.
func fold(x, bound uint64) uint64 {
	less, borrow := bits.Sub64(x, bound, 0)
	return less + bound&-borrow
}

// Product returns a·b mod q.
func (m *modulus) Product(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	estimate, _ := bits.Mul64(hi<<((64-m.shift)&63)|lo>>(m.shift&63), m.barrett) // Barrett's, of a·b / q
	return fold(fold(lo-estimate*m.q, 2*m.q), m.q)
}

// reduceWide returns hi·2^64 + lo mod q.
func (m *modulus) reduceWide(hi, lo uint64) uint64 {
	return fold(fold(m.word.times(hi, m.q)+m.one.times(lo, m.q), 2*m.q), m.q)
}

// Pow returns x^e mod q. Its time depends on e.
func (m *modulus) Pow(x, e uint64) uint64 {
	result := uint64(1)
	for ; e > 0; e >>= 1 {
		if e&1 == 1 {
			result = m.Product(result, x)
		}
		x = m.Product(x, x)
	}
	return result
}

// Inverse returns 1/x mod q, or 0 for 0.
func (m *modulus) Inverse(x uint64) uint64 { return m.Pow(x, m.q-2) }

// isPrime is exact for 64-bit values.
func isPrime(x uint64) bool { return new(big.Int).SetUint64(x).ProbablyPrime(0) }

// generator returns the least generator of the multiplicative group from 3 up, as lattigo chooses it.
func (m *modulus) generator() uint64 {
	primes := primeFactors(m.q - 1)
	g := uint64(3)
	for slices.ContainsFunc(primes, func(p uint64) bool { return m.Pow(g, (m.q-1)/p) == 1 }) {
		g++
	}
	return g
}

// primeFactors returns each prime that divides n, once.
func primeFactors(n uint64) (primes []uint64) {
	for p := uint64(2); n > 1; p++ {
		if isPrime(n) {
			return append(primes, n)
		}
		for n%p != 0 {
			p++
		}
		primes = append(primes, p)
		for n%p == 0 {
			n /= p
		}
	}
	return primes
}

// Residue maps (-q, q) to [0, q).
func (m *modulus) Residue(x int64) uint64 { return uint64(x) + m.q&uint64(x>>63) }

// Centered maps [0, q) to (-q/2, q/2).
func (m *modulus) Centered(x uint64) int64 {
	return int64(x - m.q&uint64(int64(m.q/2-x)>>63))
}
