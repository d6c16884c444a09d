package lattice

import "math"

// A Gadget writes a residue as Digits signed digits of Width bits each, after rounding away the low
// bits that they do not cover.
type Gadget struct{ Digits, Width int }

// shift returns the position of digit i's lowest bit.
func (g Gadget) shift(r *Ring, i int) int { return r.Bits() - (g.Digits-i)*g.Width }

// Weight returns the place value of digit i, counted from the least significant.
func (g Gadget) Weight(r *Ring, i int) uint64 { return 1 << g.shift(r, i) }

// DigitVariance returns the mean square of a digit of a uniform residue.
func (g Gadget) DigitVariance() float64 { return UniformVariance(math.Ldexp(1, g.Width)) + 1.0/6 }

// RoundingVariance returns the variance of what the digits leave out.
func (g Gadget) RoundingVariance(r *Ring) float64 { return UniformVariance(float64(g.Weight(r, 0))) }

// A digitRule takes one digit of x: ((x + q/2 mod q) + offset) >> shift & mask + bias. Adding q/2
// centres x; the offset rounds it and adds half a place to each digit, which the bias takes back.
type digitRule struct{ offset, shift, mask, bias uint64 }

func (r *Ring) digit(dst, src []uint64, rule digitRule) {
	for i := r.digitVector(dst, src, rule); i < len(dst); i++ {
		dst[i] = (fold(src[i]+r.q/2, r.q)+rule.offset)>>(rule.shift&63)&rule.mask + rule.bias
	}
}

// Decompose splits the coefficients of src into digits of at most 2^(Width-1) in magnitude, and
// writes the NTT of each digit's polynomial. src must not be among the outputs.
func (r *Ring) Decompose(digits [][]uint64, src []uint64, g Gadget) {
	sameLength(r.n, src)
	sameLength(r.n, digits...)

	half := uint64(1) << (g.Width - 1)
	rule := digitRule{offset: g.Weight(r, 0)/2 - r.q/2, mask: 2*half - 1, bias: r.q - half}
	for i := range g.Digits {
		rule.offset += half * g.Weight(r, i)
	}

	for i, dst := range digits[:g.Digits] {
		rule.shift = uint64(g.shift(r, i))
		if i == g.Digits-1 {
			rule.mask = math.MaxUint64 // the top digit keeps the carry
		}
		r.digit(dst, src, rule)
		r.NTT(dst, dst)
	}
}
