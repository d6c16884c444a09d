package inference

import (
	"slices"
	"testing"
	"time"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/he/hefloat"
	"github.com/tuneinsight/lattigo/v5/utils/bignum"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
)

// BenchmarkPredict is the enclave's time from a query's bytes to its reply's, on one thread.
// The work follows from a model's shape alone, so the weights are random. x-lattigo is the
// time of [plainProgram], in turns with ours, over ours.
func BenchmarkPredict(b *testing.B) {
	for _, c := range []struct {
		name string
		plan func() *model.Plan
		rows int
	}{
		{"logistic-30", func() *model.Plan { return modeltest.Linear(30, 1) }, 1},
		{"boosted-100", func() *model.Plan { return modeltest.Forest(34, 100, 5) }, 1},
		{"forest", func() *model.Plan { return modeltest.Forest(330, 60, 11) }, 1},
		{"64-64-10", func() *model.Plan { return modeltest.Network([]int{64, 64, 10}, 127) }, 1},
		{"64-64-10-100-rows", func() *model.Plan { return modeltest.Network([]int{64, 64, 10}, 127) }, 100},
		{"784-128-10", func() *model.Plan { return modeltest.Network([]int{784, 128, 10}, 127) }, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			plan := finished(c.plan())
			benchmarkPredict(b, newSession(plan, modeltest.Rows(plan, c.rows)))
		})
	}
}

func benchmarkPredict(b *testing.B, s *session) {
	b.Log("widths", s.plan.Widths(), "hidden", s.plan.Hidden)
	plain := newPlainProgram(s)
	if _, worst := s.noise(plain.decrypt(plain.evaluate())); worst > 1e-5 {
		b.Fatalf("the plain program is wrong by %g", worst)
	}
	input := s.input()
	reply := s.answer(input)

	var theirs time.Duration
	for b.Loop() {
		s.answer(input)
		b.StopTimer()
		began := time.Now()
		plain.evaluate()
		theirs += time.Since(began)
		b.StartTimer()
	}
	b.ReportMetric(theirs.Seconds()/b.Elapsed().Seconds(), "x-lattigo")
	b.ReportMetric(float64(len(input)+len(reply))/1e3, "KB-traffic")
	b.ReportMetric(float64(must(Estimate(&s.plan.Spec)).Keys)/1e6, "MB-keys")
	b.ReportMetric(float64(plain.keyBytes)/1e6, "MB-lattigo-keys")
}

// A plainProgram runs a plan as lattigo's examples would, with our parameters and packing.
// Its weights are encoded beforehand, and it has a key for each rotation, so that it can hoist
// them. It neither decodes a query nor encodes a reply.
type plainProgram struct {
	*session
	params    hefloat.Parameters
	encoder   *hefloat.Encoder
	evaluator *hefloat.Evaluator
	public    *rlwe.Encryptor
	decryptor *rlwe.Decryptor
	keyBytes  int

	x        *rlwe.Ciphertext
	weights  *rlwe.Plaintext // of a linear model
	matrices []hefloat.LinearTransformation
	biases   [][]float64
}

func newPlainProgram(s *session) *plainProgram {
	params := must(hefloat.NewParametersFromLiteral(hefloat.ParametersLiteral(s.model.set.literal())))
	generator := rlwe.NewKeyGenerator(params)
	secret, public := generator.GenKeyPairNew()
	p := &plainProgram{
		session:   s,
		params:    params,
		encoder:   hefloat.NewEncoder(params),
		evaluator: hefloat.NewEvaluator(params, nil),
		public:    rlwe.NewEncryptor(params, public),
		decryptor: rlwe.NewDecryptor(params, secret),
	}
	rows := p.encodeCoefficients(s.model.packing.pack(s.features), s.model.level, s.model.set.scale())
	rows.IsBatched = len(s.model.layers) > 0
	p.x = must(rlwe.NewEncryptor(params, secret).EncryptNew(rows))

	if packing, linear := s.model.packing.(coefficientPacking); linear {
		var reversed []int64
		for _, w := range slices.Backward(s.plan.Layers[0].Weights[0]) {
			reversed = append(reversed, round(w*packing.weightScale()))
		}
		p.weights = p.encodeCoefficients(reversed, replyLevel, packing.weightScale())
		return p
	}

	elements := []uint64{params.GaloisElementForComplexConjugation()}
	for i, g := range s.model.layers {
		p.addLayer(g, s.plan.Layers[i])
		elements = append(elements, p.matrices[i].GaloisElements(params)...)
		elements = append(elements, params.GaloisElements(p.folds(g))...)
	}
	slices.Sort(elements)
	galois := generator.GenGaloisKeysNew(slices.Compact(elements), secret)
	keys := rlwe.NewMemEvaluationKeySet(generator.GenRelinearizationKeyNew(secret), galois...)
	p.evaluator = hefloat.NewEvaluator(params, keys)
	p.keyBytes = keys.BinarySize()
	return p
}

func (p *plainProgram) encodeCoefficients(coefficients []int64, level int, scale float64) *rlwe.Plaintext {
	plain := hefloat.NewPlaintext(p.params, level)
	plain.Scale = rlwe.NewScale(scale)
	plain.IsBatched = false
	padded := make([]int64, p.params.N())
	copy(padded, coefficients)
	for i, limb := range plain.Value.Coeffs {
		transform(p.model.set.rings[i], limb, padded)
	}
	return plain
}

func (p *plainProgram) folds(g geometry) (steps []int) {
	for step := g.out; step < g.in; step *= 2 {
		steps = append(steps, step*p.model.packing.capacity())
	}
	return steps
}

func (p *plainProgram) addLayer(g geometry, layer model.Layer) {
	stride := p.model.packing.capacity()
	diagonals := hefloat.Diagonals[complex128]{}
	for k := range g.diagonals() {
		diagonal := make([]complex128, p.params.MaxSlots())
		for slot := range diagonal {
			if j := slot / stride; j%g.out < len(layer.Weights) {
				weights, input := layer.Weights[j%g.out], (j+k)%g.in
				diagonal[slot] = complex(orZero(weights, input), -orZero(weights, input+g.in)) / 2
			}
		}
		diagonals[k*stride] = diagonal
	}
	matrix := hefloat.NewLinearTransformation(p.params, hefloat.LinearTransformationParameters{
		DiagonalsIndexList:       diagonals.DiagonalsIndexList(),
		Level:                    g.level,
		Scale:                    rlwe.NewScale(p.params.Q()[g.level]),
		LogDimensions:            p.params.LogMaxDimensions(),
		LogBabyStepGianStepRatio: 1,
	})
	check(hefloat.EncodeLinearTransformation(p.encoder, diagonals, matrix))
	p.matrices = append(p.matrices, matrix)

	bias := make([]float64, p.params.MaxSlots())
	for slot := range bias {
		bias[slot] = orZero(layer.Bias, slot/stride%g.out)
	}
	p.biases = append(p.biases, bias)
}

func (p *plainProgram) evaluate() *rlwe.Ciphertext {
	e, x := p.evaluator, p.x
	if p.weights != nil {
		x = must(e.MulNew(x, p.weights))
		check(e.Rescale(x, x))
	}
	for i, g := range p.model.layers {
		x = must(hefloat.NewLinearTransformationEvaluator(e).EvaluateNew(x, p.matrices[i]))
		for _, step := range p.folds(g) {
			check(e.Add(x, must(e.RotateNew(x, step)), x))
		}
		check(e.Add(x, must(e.ConjugateNew(x)), x))
		check(e.Rescale(x, x))
		check(e.Add(x, p.biases[i], x))
		if !g.last() {
			polynomial := bignum.NewPolynomial(bignum.Chebyshev, p.plan.Layers[i].Polynomial, [2]float64{-1, 1})
			x = must(hefloat.NewPolynomialEvaluator(p.params, e).Evaluate(x, polynomial, p.params.DefaultScale()))
		}
	}

	zero := hefloat.NewCiphertext(p.params, 1, 0)
	*zero.MetaData = *x.MetaData
	check(p.public.EncryptZero(zero))
	return must(e.AddNew(x, zero))
}

func (p *plainProgram) decrypt(result *rlwe.Ciphertext) (outputs [][]float64) {
	values := make([]float64, p.params.MaxSlots())
	check(p.encoder.Decode(p.decryptor.DecryptNew(result), values))
	if p.weights != nil {
		return [][]float64{{values[len(p.plan.Inputs)-1] + p.plan.Layers[0].Bias[0]}}
	}
	for r := range p.features {
		var row []float64
		for j := range p.plan.Scores {
			row = append(row, values[j*p.model.packing.capacity()+r])
		}
		outputs = append(outputs, row)
	}
	return outputs
}
