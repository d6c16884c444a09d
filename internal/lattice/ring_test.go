package lattice

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tuneinsight/lattigo/v5/ring"

	"github.com/argos/argos/internal/test/simdtest"
)

// primeBelow returns the largest prime below 2^width that suits degree n.
func primeBelow(width, n int) uint64 {
	step := uint64(2 * n)
	q := uint64(1)<<width + 1 - step
	for !ring.IsPrime(q) {
		q -= step
	}
	return q
}

func bothRings(t testing.TB, n int, q uint64) (*Ring, *ring.SubRing) {
	t.Helper()
	ours, err := NewRing(n, q)
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := ring.NewRing(n, []uint64{q})
	if err != nil {
		t.Fatal(err)
	}
	return ours, theirs.SubRings[0]
}

// testPrimes sit at both ends of their widths, on either side of each kernel's limit.
func testPrimes(n int) []uint64 {
	primes := []uint64{786433}
	for _, width := range []int{30, 43, 48, 49, 50, 51, 54, 60, 61} {
		primes = append(primes, primeBelow(width, n))
	}
	for _, width := range []int{32, 49, 50} {
		q := uint64(1)<<width + 1
		for !ring.IsPrime(q) {
			q += uint64(2 * n)
		}
		primes = append(primes, q)
	}
	return primes
}

// fillers make vectors below a bound: random, all at the maximum, and a mix of extremes.
var fillers = []func(rng *rand.Rand, bound uint64) uint64{
	(*rand.Rand).Uint64N,
	func(_ *rand.Rand, bound uint64) uint64 { return bound - 1 },
	func(rng *rand.Rand, bound uint64) uint64 {
		extremes := []uint64{0, 1, bound / 2, bound/2 + 1, bound - 1}
		return extremes[rng.IntN(len(extremes))] % bound
	},
}

func vectors(seed, filler, count, n int, bound uint64) [][]uint64 {
	rng := rand.New(rand.NewPCG(uint64(seed), 1))
	all := make([][]uint64, count)
	for k := range all {
		all[k] = Aligned(n)
		for i := range n {
			all[k][i] = fillers[filler](rng, bound)
		}
	}
	return all
}

func equal(t *testing.T, name string, got, want []uint64) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("%s: value %d is %d, want %d", name, i, got[i], want[i])
		}
	}
}

func TestNTTMatchesLattigo(t *testing.T) {
	degrees := []int{256, 512, 1024, 2048, 4096, 8192, 32768}
	if testing.Short() {
		degrees = degrees[:5]
	}
	for _, n := range degrees {
		for _, q := range testPrimes(n) {
			ours, theirs := bothRings(t, n, q)
			t.Run(fmt.Sprint(n, "/", q), func(t *testing.T) {
				simdtest.Each(t, func(t *testing.T) {
					for filler := range fillers {
						lazy := vectors(1, filler, 1, n, 2*q)[0]
						reduced, got, want := ours.NewPoly(), ours.NewPoly(), ours.NewPoly()
						theirs.Reduce(lazy, reduced)
						ours.NTT(got, lazy)
						theirs.NTT(reduced, want)
						equal(t, "NTT", got, want)
						ours.INTT(got, got)
						equal(t, "round trip in place", got, reduced)
						ours.INTT(got, lazy)
						theirs.INTT(reduced, want)
						equal(t, "INTT", got, want)
						ours.NTT(got, got)
						equal(t, "reverse round trip in place", got, reduced)
					}
				})
			})
		}
	}
}

func TestVectorsMatchLattigo(t *testing.T) {
	const n = 256 + 64 + 8 // leaves a tail for lattigo's loops
	var others []*Ring
	for _, width := range []int{20, 48, 61} {
		r, _ := bothRings(t, 512, primeBelow(width, 512))
		others = append(others, r)
	}
	for _, q := range testPrimes(512) {
		ours, theirs := bothRings(t, 512, q)
		t.Run(fmt.Sprint(q), func(t *testing.T) {
			simdtest.Each(t, func(t *testing.T) {
				for filler := range fillers {
					v := vectors(2, filler, 4, n, q)
					a, b, c, d := v[0], v[1], v[2], v[3]
					got, want := slices.Clone(c), slices.Clone(c)
					ours.MulAdd(got, a, b)
					theirs.MulCoeffsBarrettThenAdd(a, b, want)
					equal(t, "MulAdd", got, want)
					ours.Add(got, a, b)
					theirs.Add(a, b, want)
					equal(t, "Add", got, want)
					ours.Sub(got, a, b)
					theirs.Sub(a, b, want)
					equal(t, "Sub", got, want)
					ours.Neg(got, a)
					theirs.Sub(make([]uint64, n), a, want)
					equal(t, "Neg", got, want)
					ours.Mul(got, a, b)
					theirs.MulCoeffsBarrett(a, b, want)
					equal(t, "Mul", got, want)
					ours.MulScalar(got, a, b[0])
					theirs.MulCoeffsBarrett(a, slices.Repeat(b[:1], n), want)
					equal(t, "MulScalar", got, want)
					ours.MulScalarAdd(got, c, d[0])
					theirs.MulCoeffsBarrettThenAdd(c, slices.Repeat(d[:1], n), want)
					equal(t, "MulScalarAdd", got, want)
					for _, from := range others {
						foreign := vectors(4, filler, 1, n, from.q)[0]
						ours.Lift(got, foreign, from)
						for i, x := range foreign {
							want[i] = ours.Residue(from.Centered(x) % int64(q))
						}
						equal(t, "Lift", got, want)
					}
					wide := vectors(3, filler, 1, n, 1<<64-1)[0]
					ours.Reduce(got, wide)
					theirs.Reduce(wide, want)
					equal(t, "Reduce", got, want)

					d0, d1, d2 := slices.Clone(a), slices.Clone(b), slices.Clone(c)
					ours.Tensor(d0, d1, d2, d0, d1, d2, d)
					theirs.MulCoeffsBarrett(a, c, want)
					equal(t, "Tensor 0", d0, want)
					theirs.MulCoeffsBarrett(a, d, want)
					theirs.MulCoeffsBarrettThenAdd(b, c, want)
					equal(t, "Tensor 1", d1, want)
					theirs.MulCoeffsBarrett(b, d, want)
					equal(t, "Tensor 2", d2, want)
				}
			})
		})
	}
}

// lattigo's loops would write past the end of a vector whose length is not a multiple of 8.
func TestAnyLengthStaysInBounds(t *testing.T) {
	const longest = 80
	r, _ := bothRings(t, 512, primeBelow(50, 512))
	for name, operation := range map[string]func(dst, a, b []uint64){
		"Add":          r.Add,
		"Sub":          r.Sub,
		"Mul":          r.Mul,
		"MulAdd":       r.MulAdd,
		"MulScalar":    func(dst, a, _ []uint64) { r.MulScalar(dst, a, 77) },
		"MulScalarAdd": func(dst, a, _ []uint64) { r.MulScalarAdd(dst, a, 77) },
		"Reduce":       func(dst, a, _ []uint64) { r.Reduce(dst, a) },
		"Sum":          func(dst, a, b []uint64) { r.Sum(dst, [][]uint64{a, dst, b}) },
	} {
		simdtest.Each(t, func(t *testing.T) {
			v := vectors(9, 0, 3, longest, r.q)
			whole := slices.Clone(v[0])
			operation(whole, v[1], v[2])
			for n := range longest {
				got := slices.Clone(v[0])
				operation(got[:n], v[1][:n], v[2][:n])
				equal(t, fmt.Sprint(name, " of ", n), got, slices.Concat(whole[:n], v[0][n:]))
			}
		})
	}
}

func TestSumsMatchLattigo(t *testing.T) {
	for _, q := range testPrimes(512) {
		ours, theirs := bothRings(t, 512, q)
		t.Run(fmt.Sprint(q), func(t *testing.T) {
			simdtest.Each(t, func(t *testing.T) {
				for filler := range fillers {
					for _, terms := range []int{0, 1, 2, 7, 16, 17, 65} {
						checkSums(t, ours, theirs, filler, terms)
					}
				}
				if !testing.Short() {
					const largest = 1 // the only filler whose sums can overflow
					checkSums(t, ours, theirs, largest, 4096)
					checkSums(t, ours, theirs, largest, 4097)
				}
			})
		})
	}
}

func checkSums(t *testing.T, ours *Ring, theirs *ring.SubRing, filler, terms int) {
	const n = 64 + 8
	a0 := vectors(4, filler, terms, n, ours.q)
	a1 := vectors(5, filler, terms, n, ours.q)
	b := vectors(6, filler, terms, n, ours.q)
	want := vectors(0, 0, 3, n, 1)
	for k := range b {
		theirs.MulCoeffsBarrettThenAdd(a0[k], b[k], want[0])
		theirs.MulCoeffsBarrettThenAdd(a1[k], b[k], want[1])
		theirs.Add(want[2], b[k], want[2])
	}

	got := vectors(7, 0, 2, n, ours.q)
	ours.Dot2(got[0], got[1], a0, a1, b)
	equal(t, fmt.Sprint("Dot2 of ", terms), got[0], want[0])
	equal(t, fmt.Sprint("Dot2 of ", terms), got[1], want[1])
	ours.Dot(got[1], a0, b)
	equal(t, fmt.Sprint("Dot of ", terms), got[1], want[0])
	if terms > 0 {
		got[0] = b[terms-1]
	}
	ours.Sum(got[0], b)
	equal(t, fmt.Sprint("Sum of ", terms), got[0], want[2])
}

func TestCompressRounds(t *testing.T) {
	const n = 256
	for _, q := range testPrimes(n)[1:] {
		r, _ := bothRings(t, n, q)
		for _, width := range []int{1, 12, 26, r.Bits() - 1} {
			a := slices.Concat(vectors(8, 0, 1, n, q)[0], vectors(8, 2, 1, n+3, q)[0])
			var first []uint64
			simdtest.Each(t, func(t *testing.T) {
				small, back := make([]uint64, len(a)), make([]uint64, len(a))
				r.Compress(small, a, width)
				r.Decompress(back, small, width)
				r.Sub(back, back, a)
				limit := (0.5+float64(q)/(1<<65))*float64(q)/float64(uint64(1)<<width) + 1
				for i, x := range back {
					if e := float64(r.Centered(x)); e > limit || e < -limit || small[i]>>width != 0 {
						t.Fatalf("q=%d, width %d: %d became %d, off by %g", q, width, a[i], small[i], e)
					}
				}
				if first == nil {
					first = small
				}
				equal(t, "against plain Go", small, first)
			})
		}
	}
}

func TestAutomorphismSubstitutesAPowerOfX(t *testing.T) {
	const n = 1024
	r, _ := bothRings(t, n, primeBelow(27, n))
	for _, g := range []int{3, 5, n/2 + 1, n + 1, 2*n - 1} {
		x, want, got := r.NewPoly(), r.NewPoly(), r.NewPoly()
		x[1] = 1
		want[g%n] = 1
		if g >= n {
			r.Neg(want, want)
		}
		r.NTT(x, x)
		r.NTT(want, want)
		simdtest.Each(t, func(t *testing.T) {
			r.Permute(got, x, r.Automorphism(g))
			equal(t, fmt.Sprint("X^", g), got, want)
		})
	}
}

func TestScalars(t *testing.T) {
	for _, q := range testPrimes(256) {
		r, _ := bothRings(t, 256, q)
		for _, x := range []uint64{1, 2, q / 2, q/2 + 1, q - 1} {
			want := new(big.Int).ModInverse(new(big.Int).SetUint64(x), new(big.Int).SetUint64(q))
			if got := r.Inverse(x); got != want.Uint64() {
				t.Errorf("1/%d mod %d = %d, want %d", x, q, got, want)
			}
			if c := r.Centered(x); r.Residue(c) != x || max(c, -c) > int64(q/2) {
				t.Errorf("%d mod %d was centred to %d", x, q, c)
			}
		}
	}
}

func TestShortVectorsPanic(t *testing.T) {
	r, _ := bothRings(t, 256, 786433)
	full, short := r.NewPoly(), r.NewPoly()[:255]
	for name, f := range map[string]func(){
		"NTT":   func() { r.NTT(short, full) },
		"INTT":  func() { r.INTT(full, short) },
		"Add":   func() { r.Add(full, full, short) },
		"Sum":   func() { r.Sum(full, [][]uint64{full, short}) },
		"Dot":   func() { r.Dot(full, [][]uint64{full}, [][]uint64{short}) },
		"terms": func() { r.Dot2(full, full, [][]uint64{full}, nil, [][]uint64{full}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			f()
		})
	}
}

func TestParameterSetsAreChecked(t *testing.T) {
	for name, c := range map[string]struct {
		n      int
		primes []uint64
		ok     bool
	}{
		"at the limit":       {2048, []uint64{primeBelow(54, 2048)}, true},
		"one bit over":       {2048, []uint64{primeBelow(55, 2048)}, false},
		"product at limit":   {4096, []uint64{primeBelow(54, 4096), primeBelow(55, 4096)}, true},
		"product over":       {4096, []uint64{primeBelow(54, 4096), primeBelow(56, 4096)}, false},
		"degree not listed":  {512, []uint64{12289}, false},
		"repeated prime":     {4096, []uint64{786433, 786433}, false},
		"composite":          {2048, []uint64{4097}, false},
		"no root of unity":   {4096, []uint64{12289}, false},
		"wider than 61 bits": {4096, []uint64{primeBelow(62, 4096)}, false},
	} {
		if _, err := NewRings(c.n, c.primes...); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
