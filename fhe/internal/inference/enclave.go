package inference

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/lattice"
)

// A Model is a plan that is ready to be evaluated. It is safe for concurrent use.
type Model struct {
	*Shape
	circuit circuit
}

// A circuit computes the results of a batch, of which only the first rows count.
type circuit interface {
	results(e evaluator, batch *rlwe.Ciphertext, rows int) iter.Seq[result]
}

// A result is the product of the last matrix, at [replyLevel], and the bias that it still lacks.
type result struct {
	product *rlwe.Ciphertext
	bias    []int64 // a polynomial, at the scale of the outputs
}

// NewModel refuses a plan that could overflow on some row, or whose spec understates its
// error or its noise.
func NewModel(plan *model.Plan) (*Model, error) {
	shape, err := NewShape(&plan.Spec)
	if err != nil {
		return nil, err
	}
	analysis, err := shape.analyze(plan)
	if err != nil {
		return nil, err
	}
	if err := plan.Check(analysis.bounds); err != nil {
		return nil, err
	}
	if plan.Deviation < analysis.deviation {
		return nil, fmt.Errorf("%w: the header gives the noise as %.3g, and it is %.3g",
			model.ErrInvalid, plan.Deviation, analysis.deviation)
	}
	return shape.encode(plan), nil
}

func (s *Shape) encode(plan *model.Plan) *Model {
	if packing, linear := s.packing.(coefficientPacking); linear {
		return &Model{s, newLinear(packing, plan.Layers[0])}
	}
	return &Model{s, newLayered(s.packing.(slotPacking), s.layers, plan.Layers)}
}

// Evaluate answers one encrypted batch of that many rows. keys must be those of
// [Shape.Keys], or nil if there are none.
func (m *Model) Evaluate(batch []byte, rows int, public PublicKey, keys rlwe.EvaluationKeySet) ([]byte, error) {
	x, rest, err := m.readFresh(batch, m.level)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, errors.New("bytes follow the batch")
	}

	reply := make([]byte, 0, m.replySize(rows))
	positions := m.packing.positions(rows)
	m.set.withEvaluator(keys, func(e evaluator) {
		for r := range m.circuit.results(e, x, rows) {
			reply = e.appendCleaned(reply, r, public, positions)
		}
	})
	return reply, nil
}

// appendCleaned appends a result's mask, and its body at the given positions alone.
//
// The client knows the mask of its query, so the product's would give away the weights.
// A fresh encryption of zero replaces it. Rescaling then rounds away that encryption's noise.
func (e evaluator) appendCleaned(dst []byte, r result, public PublicKey, positions []int) []byte {
	e.set.codec.Rerandomize(r.product, public.zero)
	ct := e.rescale(r.product)

	ring := e.set.rings[0]
	e.addPlain(ct, r.bias)
	body, mask := ct.Value[0].Coeffs[0], ct.Value[1].Coeffs[0]
	ring.INTT(body, body)
	kept := make([]uint64, len(positions))
	for i, at := range positions {
		kept[i] = body[at]
	}
	return lattice.AppendPacked(ring.Append(dst, mask), kept, ring.Bits())
}

// linear is the circuit of a model with one matrix.
type linear struct {
	packing coefficientPacking
	weights [][][]uint64 // by output and prime, the NTT of the reversed weights
	bias    []float64
}

// weightScale returns the scale of a linear model's weights.
func (p coefficientPacking) weightScale() float64 {
	return float64(p.set.q[replyLevel]) * p.set.outputScale() / p.set.scale()
}

func newLinear(p coefficientPacking, layer model.Layer) *linear {
	l := &linear{packing: p, bias: layer.Bias}
	for _, weights := range layer.Weights {
		reversed := make([]int64, p.set.n())
		for j, w := range weights {
			reversed[p.inputs-1-j] = round(w * p.weightScale())
		}
		limbs := p.set.rings[0].NewPolys(len(p.set.rings))
		for i, r := range p.set.rings {
			transform(r, limbs[i], reversed)
		}
		l.weights = append(l.weights, limbs)
	}
	return l
}

func (l *linear) results(e evaluator, x *rlwe.Ciphertext, rows int) iter.Seq[result] {
	return func(yield func(result) bool) {
		for output := range l.weights {
			if !yield(l.result(e, x, rows, output)) {
				return
			}
		}
	}
}

func (l *linear) result(e evaluator, x *rlwe.Ciphertext, rows, output int) result {
	product := e.zero(replyLevel, x.Scale.Float64()*l.packing.weightScale())
	for k, poly := range x.Value {
		for i, r := range e.set.rings {
			r.Mul(product.Value[k].Coeffs[i], poly.Coeffs[i], l.weights[output][i])
		}
	}
	bias := make([]int64, e.set.n())
	for _, at := range l.packing.positions(rows) {
		bias[at] = round(l.bias[output] * e.set.outputScale())
	}
	return result{product, bias}
}

// layered is the circuit of a network, or of trees.
type layered struct {
	packing slotPacking
	hidden  []hiddenLayer
	// The last layer is encoded for each batch, so that rows which were not declared give zero.
	last         model.Layer
	lastGeometry geometry
}

type hiddenLayer struct {
	matrix     *matrix
	bias       []int64
	activation *series
}

func newLayered(p slotPacking, geometries []geometry, layers []model.Layer) *layered {
	last := len(layers) - 1
	l := &layered{packing: p, last: layers[last], lastGeometry: geometries[last]}
	for i, layer := range layers[:last] {
		g := geometries[i]
		l.hidden = append(l.hidden, hiddenLayer{
			matrix:     newMatrix(p, g, layer, p.capacity()),
			bias:       encodeBias(p, g, layer, p.capacity(), p.set.scale()),
			activation: newSeries(layer.Polynomial, g.depth),
		})
	}
	return l
}

func encodeBias(p slotPacking, g geometry, layer model.Layer, rows int, scale float64) []int64 {
	return p.spread(rows, scale, func(j int) complex128 { return complex(orZero(layer.Bias, j%g.out), 0) })
}

func (l *layered) results(e evaluator, x *rlwe.Ciphertext, rows int) iter.Seq[result] {
	return func(yield func(result) bool) {
		for _, layer := range l.hidden {
			x = layer.apply(e, x)
		}
		yield(result{
			product: newMatrix(l.packing, l.lastGeometry, l.last, rows).multiply(e, x),
			bias:    encodeBias(l.packing, l.lastGeometry, l.last, rows, e.set.outputScale()),
		})
	}
}

func (h hiddenLayer) apply(e evaluator, x *rlwe.Ciphertext) *rlwe.Ciphertext {
	// Adding the conjugate leaves twice the real part. Off the real line, the polynomial would explode.
	y := h.matrix.multiply(e, x)
	e.add(y, must(e.ConjugateNew(y)))
	y.Scale = y.Scale.Mul(rlwe.NewScale(2))
	y = e.rescale(y)
	e.addPlain(y, h.bias)
	return h.activation.evaluate(e, powers{1: y}, y.Level()-h.matrix.depth, e.set.scale())
}
