package inference

import (
	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/fhe/internal/model"
)

// A matrix is a layer's weights by diagonals, for the method of Halevi and Shoup with
// baby and giant steps. Position j of its product with x is
//
//	Σ W[j mod out][(j+k) mod in] · x[j+k], over the diagonals k.
//
// Every step repeats one of two rotations, so two keys serve it.
type matrix struct {
	geometry
	stride int
	scale  float64 // of the diagonals
	// diagonals stay as coefficients. Their NTTs would take as many times the memory as there are primes.
	diagonals [][]int64
}

// weightScale returns the scale of a layer's diagonals.
func (g geometry) weightScale(set *parameterSet) float64 {
	prime := float64(set.q[g.level])
	if !g.last() {
		return prime / 2 // the product's conjugate is added to it
	}
	partialSums := float64(g.in / g.diagonals()) // which the reply averages
	return prime * set.outputScale() / set.scale() * partialSums
}

// newMatrix encodes a layer's weights for the first rows of a batch. The others give zero.
func newMatrix(p slotPacking, g geometry, layer model.Layer, rows int) *matrix {
	m := &matrix{geometry: g, stride: p.stride, scale: g.weightScale(p.set)}
	for k := range g.diagonals() {
		baby := k % g.babySteps()
		giant := k - baby
		// A giant step's rotation comes after the product, so the diagonal is turned back by as much.
		entry := func(j int) complex128 {
			result := (j - giant + g.out) % g.out
			if result >= len(layer.Weights) {
				return 0
			}
			// For an input a + ib, the real part of (u - iv)(a + ib) is ua + vb.
			weights, input := layer.Weights[result], (j+baby)%g.in
			return complex(orZero(weights, input), -orZero(weights, input+g.in))
		}
		m.diagonals = append(m.diagonals, p.spread(rows, m.scale, entry))
	}
	return m
}

// multiply returns the product with x, not yet rescaled.
func (m *matrix) multiply(e evaluator, x *rlwe.Ciphertext) *rlwe.Ciphertext {
	babies := []*rlwe.Ciphertext{x}
	for len(babies) < m.babySteps() {
		babies = append(babies, must(e.RotateNew(babies[len(babies)-1], m.stride)))
	}

	scale := x.Scale.Float64() * m.scale
	sum, term := e.zero(m.level, scale), e.zero(m.level, scale)
	scratch := e.set.rings[0].NewPolys(len(babies))
	for giant := m.giantSteps() - 1; giant >= 0; giant-- {
		e.dot(term, babies, m.diagonals[giant*len(babies):], scratch)
		e.add(sum, term)
		if giant > 0 {
			check(e.Rotate(sum, len(babies)*m.stride, sum))
		}
	}

	for _, step := range m.folds() {
		check(e.Rotate(sum, step*m.stride, term))
		e.add(sum, term)
	}
	return sum
}

// dot sets dst to Σ xs[k]·plains[k]. scratch has a polynomial for each of xs.
func (e evaluator) dot(dst *rlwe.Ciphertext, xs []*rlwe.Ciphertext, plains [][]int64, scratch [][]uint64) {
	bodies, masks := make([][]uint64, len(xs)), make([][]uint64, len(xs))
	for i, r := range e.set.rings[:dst.Level()+1] {
		for k, x := range xs {
			transform(r, scratch[k], plains[k])
			bodies[k], masks[k] = x.Value[0].Coeffs[i], x.Value[1].Coeffs[i]
		}
		r.Dot2(dst.Value[0].Coeffs[i], dst.Value[1].Coeffs[i], bodies, masks, scratch)
	}
}
