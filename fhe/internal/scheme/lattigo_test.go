package scheme

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"

	"github.com/argos/argos/internal/test/simdtest"
)

// A twin runs each operation through our evaluator and through lattigo's, with the same keys.
type twin struct {
	fixture
	params bgv.Parameters
	theirs *bgv.Evaluator
}

// A wire is one value of a circuit, as both evaluators computed it.
type wire struct {
	ours   Ciphertext
	theirs *rlwe.Ciphertext
}

var twinRotations = []int{1, 5}

func newTwin(t uint64) twin {
	w := twin{fixture: newFixture(t, append([]int{Relinearization}, twinRotations...)...)}
	w.params = must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN: w.LogN, Q: chain[:3], P: []uint64{special}, PlaintextModulus: t,
	}))

	relinearization := rlwe.NewRelinearizationKey(w.params)
	w.convertKey(&relinearization.EvaluationKey, w.keys[Relinearization], 1)
	var rotations []*rlwe.GaloisKey
	for _, step := range twinRotations {
		key := rlwe.NewGaloisKey(w.params)
		key.GaloisElement = w.params.GaloisElement(step)
		// lattigo switches keys and then rotates. We rotate first.
		w.convertKey(&key.EvaluationKey, w.keys[step], w.params.ModInvGaloisElement(key.GaloisElement))
		rotations = append(rotations, key)
	}
	w.theirs = bgv.NewEvaluator(w.params, rlwe.NewMemEvaluationKeySet(relinearization, rotations...))
	return w
}

// convertKey writes a key under X → X^g, in lattigo's Montgomery form.
func (w twin) convertKey(dst *rlwe.EvaluationKey, key *Key, g uint64) {
	index := w.Ring(0).Automorphism(int(g))
	for digit, row := range dst.Value {
		for half, poly := range row[0] {
			for j, limb := range slices.Concat(poly.Q.Coeffs, poly.P.Coeffs) {
				halves := [][][]uint64{key.limbs[j].b, key.limbs[j].a}
				w.Ring(0).Permute(limb, halves[half][digit], index)
			}
			w.params.RingQP().MForm(poly, poly)
		}
	}
}

func (w twin) input(seed uint64) wire {
	ours := w.encrypt(w.random(seed))
	theirs := bgv.NewCiphertext(w.params, 1, ours.Primes()-1)
	for p := range ours {
		for i, limb := range ours[p] {
			copy(theirs.Value[p].Coeffs[i], limb)
		}
	}
	return wire{ours, theirs}
}

func (w twin) combine(rng *rand.Rand, a, b wire) wire {
	x, y, constant := rng.Int64N(2000)-1000, rng.Int64N(2000)-1000, rng.Int64N(2000)-1000
	primes := min(a.ours.Primes(), b.ours.Primes())
	weights := []Constant{{Mantissa: x}, {Mantissa: y}}
	sum := must(w.theirs.AddNew(must(w.theirs.MulNew(a.theirs, x)), must(w.theirs.MulNew(b.theirs, y))))
	return wire{
		ours:   w.Combine(primes, []Ciphertext{a.ours, b.ours}, weights, Constant{Mantissa: constant}),
		theirs: must(w.theirs.AddNew(sum, constant)),
	}
}

func (w twin) multiply(_ *rand.Rand, a, b wire) wire {
	if a.ours.Primes() > b.ours.Primes() {
		a, b = b, a
	}
	return wire{
		ours:   w.Relinearize(w.Multiply(a.ours, b.ours), w.keys),
		theirs: must(w.theirs.MulRelinNew(a.theirs, b.theirs)),
	}
}

func (w twin) rotateColumns(rng *rand.Rand, a, _ wire) wire {
	step := twinRotations[rng.IntN(len(twinRotations))]
	return wire{
		ours:   w.rotate(a.ours, w.keys[step]),
		theirs: must(w.theirs.RotateColumnsNew(a.theirs, step)),
	}
}

func (w twin) rescale(_ *rand.Rand, a, _ wire) wire {
	if a.ours.Primes() == 1 {
		return a
	}
	theirs := a.theirs.CopyNew()
	if err := w.theirs.Rescale(a.theirs, theirs); err != nil {
		panic(err)
	}
	// Our evaluator leaves scales to its caller, and lattigo's would match them unasked.
	theirs.Scale = w.params.DefaultScale()
	return wire{w.Rescale(a.ours), theirs}
}

func (v wire) agrees() bool {
	if len(v.ours) != len(v.theirs.Value) {
		return false
	}
	for p := range v.ours {
		if !slices.EqualFunc(v.ours[p], v.theirs.Value[p].Coeffs, slices.Equal) {
			return false
		}
	}
	return true
}

func TestRandomCircuitsGiveLattigosCiphertexts(t *testing.T) {
	for seed, width := range []int{20, 30, 36} {
		w := newTwin(PlainPrimes(width)[0])
		names := []string{"combine", "multiply", "rotate", "rescale"}
		gates := []func(*rand.Rand, wire, wire) wire{w.combine, w.multiply, w.rotateColumns, w.rescale}
		simdtest.Each(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 0))
			wires := []wire{w.input(1), w.input(2), w.input(3)}
			for position := range 40 {
				gate := rng.IntN(len(gates))
				out := gates[gate](rng, wires[rng.IntN(len(wires))], wires[rng.IntN(len(wires))])
				if !out.agrees() {
					t.Fatalf("seed %d: gate %d, %s, differs at %d primes",
						seed, position, names[gate], out.ours.Primes())
				}
				wires = append(wires, out)
			}
		})
	}
}
