//go:build !purego

package ristretto

import (
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/lattice/simd"
	"github.com/argos/argos/internal/test/simdtest"
)

const limbLimit = 1<<51 + 1<<18

var prime = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))

// extreme draws limbs from the ends of their range, which random points never reach.
func extreme(random *rand.Rand, limit uint64) (e element) {
	for i := range e {
		for lane := range e[i] {
			choices := []uint64{0, 1, limbMask - 18, limbMask, limit - 1, limit - 1, random.Uint64N(limit)}
			e[i][lane] = choices[random.IntN(len(choices))]
		}
		e[i][0] = limit - 1
		e[i][1] = uint64(random.IntN(2)) * (limit - 1)
		// AVX2 cuts a limb in two, and this one has every bit of both parts set.
		allOnes := uint64(1)<<(bits.Len64(limit)-1) - 1
		e[i][2] = allOnes
		e[i][3] = uint64(random.IntN(2)) * allOnes
	}
	return e
}

func (e *element) value(lane int) *big.Int {
	n := new(big.Int)
	for _, limb := range slices.Backward(e[:]) {
		n.Add(n.Lsh(n, 51), new(big.Int).SetUint64(limb[lane]))
	}
	return n
}

// eachFamily leaves out the generic level, which has no kernels.
func eachFamily(t *testing.T, test func(*testing.T)) {
	simdtest.Each(t, func(t *testing.T) {
		if simd.Current() != simd.Generic {
			test(t)
		}
	})
}

func TestAVX2KernelsNeedNoAVX512(t *testing.T) { simdtest.CheckAVX2(t, "kernels_amd64.s") }

func TestLookupAtTheLimbBounds(t *testing.T) { eachFamily(t, checkLookup) }

func checkLookup(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	next := func() element { return extreme(random, limbLimit) }
	multiples := [9]cached{{*one, *one, *constant("2"), *zero}}
	for i := range 8 {
		multiples[i+1] = cached{next(), next(), next(), next()}
	}
	for first := range 17 {
		var digits [Lanes]int64
		for lane := range digits {
			digits[lane] = int64((first+lane)%17 - 8)
		}
		var got cached
		lookup(&got, (*[8]cached)(multiples[1:]), &digits)
		for lane, digit := range digits {
			want := multiples[max(digit, -digit)]
			if digit < 0 {
				want.yPlusX, want.yMinusX = want.yMinusX, want.yPlusX
				want.t2d.neg(&want.t2d)
			}
			t2d := new(element).mul(one, &got.t2d) // wrong if a limb is over 52 bits
			same := got.yPlusX.equal(&want.yPlusX) & got.yMinusX.equal(&want.yMinusX) &
				got.z2.equal(&want.z2) & t2d.equal(&want.t2d)
			if same>>lane&1 == 0 {
				t.Fatalf("the digit %d is wrong in lane %d", digit, lane)
			}
		}
	}
}

func TestKernelsAtTheLimbBounds(t *testing.T) { eachFamily(t, checkKernels) }

func checkKernels(t *testing.T) {
	add := func(a, b *big.Int) *big.Int { return new(big.Int).Add(a, b) }
	sub := func(a, b *big.Int) *big.Int { return new(big.Int).Sub(a, b) }
	mul := func(a, b *big.Int) *big.Int { return new(big.Int).Mul(a, b) }
	random := rand.New(rand.NewPCG(1, 2))
	next := func() element { return extreme(random, limbLimit) }
	for range 200 {
		p := point{next(), next(), next(), next()}
		q := cached{next(), next(), next(), extreme(random, 1<<52)}
		var doubled, sum completed
		double(&doubled, &p)
		addCached(&sum, &p, &q)
		for lane := range Lanes {
			check := func(name string, got *element, want *big.Int) {
				t.Helper()
				encoded := got.bytes()[lane]
				slices.Reverse(encoded[:])
				if new(big.Int).SetBytes(encoded[:]).Cmp(new(big.Int).Mod(want, prime)) != 0 {
					t.Fatalf("%s is wrong in lane %d", name, lane)
				}
				for i := range got {
					if got[i][lane] >= limbLimit {
						t.Fatalf("%s leaves the limb %#x", name, got[i][lane])
					}
				}
			}
			x, y, z := p.x.value(lane), p.y.value(lane), p.z.value(lane)
			check("bytes", &p.x, x)
			check("add", new(element).add(&p.x, &p.y), add(x, y))
			check("sub", new(element).sub(&p.x, &p.y), sub(x, y))
			check("mul", new(element).mul(&p.x, &p.y), mul(x, y))
			check("squareTimes", new(element).squareTimes(&p.x, 2), mul(mul(x, x), mul(x, x)))

			h, g := add(mul(x, x), mul(y, y)), sub(mul(x, x), mul(y, y))
			check("double E", &doubled.e, sub(h, mul(add(x, y), add(x, y))))
			check("double F", &doubled.f, add(mul(add(z, z), z), g))
			check("double G", &doubled.g, g)
			check("double H", &doubled.h, h)

			a, b := mul(sub(y, x), q.yMinusX.value(lane)), mul(add(y, x), q.yPlusX.value(lane))
			c, zz := mul(p.t.value(lane), q.t2d.value(lane)), mul(z, q.z2.value(lane))
			check("add E", &sum.e, sub(b, a))
			check("add F", &sum.f, sub(zz, c))
			check("add G", &sum.g, add(zz, c))
			check("add H", &sum.h, add(b, a))
		}
	}
}

func TestEveryPointOfTheIdentityEncodesAsZero(t *testing.T) { eachFamily(t, checkIdentity) }

func checkIdentity(t *testing.T) {
	for i, p := range []point{
		{y: *one, z: *one}, {y: *minusOne, z: *one}, {x: *sqrtM1, z: *one}, {x: *sqrtM1, z: *minusOne},
	} {
		points := make([]doubled, 1)
		points[0].set(&p)
		got := []Element{{1}}
		encodeDoubled(got, points)
		if got[0] != (Element{}) {
			t.Errorf("point %d is encoded as %x", i, got[0])
		}
	}
}
