package scheme

import (
	"math"

	"github.com/argos/argos/internal/lattice"
)

// deviations is how far a random polynomial's value at a root of unity may stray, in
// units of its deviation. A sum of independent sub-Gaussian coefficients goes
// further with probability below 2^6·e^(-63.8) < 2^-86: cover the circle with 64
// half planes. An exchange within the cost limits has under 2^44 such values, so
// together they fail with probability below 2^-41.
const deviations = 8

// Noise bounds what each operation adds to v, in the canonical norm: the largest
// value at a root of unity. That norm bounds every coefficient and every CKKS slot,
// and obeys ‖a·b‖ ≤ ‖a‖·‖b‖ and ‖a+b‖ ≤ ‖a‖+‖b‖ with no assumption. Messages and
// tables count at their worst. The one heuristic is that rounding errors and digits
// are uniform and independent of the key.
type Noise struct {
	N float64 // the ring degree
	T float64 // the plaintext modulus, or 1 for CKKS
}

// random bounds a polynomial whose coefficients are independent, with that variance.
func (n Noise) random(variance float64) float64 { return deviations * math.Sqrt(n.N*variance) }

// Plain bounds a BGV plaintext, or the rounding of a CKKS one.
func (n Noise) Plain() float64 { return n.N * n.T / 2 }

// Fresh bounds a new encryption: m + t·e.
func (n Noise) Fresh() float64 { return n.Plain() + n.T*n.random(lattice.ErrorVariance) }

// Round bounds what dropping a prime adds: t·(r0 + r1·s), for r in [-1/2, 1/2].
func (n Noise) Round() float64 {
	return n.T * n.random(lattice.UniformVariance(1)) * (1 + n.random(lattice.TernaryVariance))
}

// Switch bounds what a relinearisation or a rotation adds: t·Σ digit·e / P, and the
// rounding of the division by P.
func (n Noise) Switch(primes int) float64 {
	digits := n.random(float64(primes) * lattice.UniformVariance(float64(chain[0])/special))
	return n.T*digits*n.random(lattice.ErrorVariance) + n.Round()
}

// Matrix bounds a matrix product with a vector of the given bound.
func (n Noise) Matrix(vector float64, columns, primes int) float64 {
	baby, giant := Steps(Period(columns))
	shifted := vector + float64(baby-1)*n.Switch(primes)
	return float64(baby*giant)*n.Plain()*shifted + float64(giant-1)*n.Switch(primes)
}

// LastRound bounds the coefficients of the last rounding in count results, but for a
// probability of 2^-41. Nothing multiplies it, so the canonical norm is not needed.
func (n Noise) LastRound(count float64) float64 {
	return n.T * lattice.NoiseBound((1+n.N)*lattice.UniformVariance(1), 2*count*n.N)
}
