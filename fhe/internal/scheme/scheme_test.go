package scheme

import (
	"bytes"
	"math"
	"math/big"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tuneinsight/lattigo/v5/ring"
	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/argos/argos/internal/lattice"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// largest lists the largest primes of a width that are 1 modulo 2^16.
func largest(width, count int) (primes []uint64) {
	for q := uint64(1)<<width - 1<<16 + 1; q > 1<<(width-1) && len(primes) < count; q -= 1 << 16 {
		if ring.IsPrime(q) {
			primes = append(primes, q)
		}
	}
	return primes
}

func TestParametersAreAsDocumentedAndSecure(t *testing.T) {
	if !slices.Equal(append(chain[:], special), largest(PrimeBits, len(chain)+1)) {
		t.Error("the ciphertext primes have changed")
	}
	for _, width := range PlainWidths() {
		if primes := PlainPrimes(width); len(primes) == 0 || !slices.Equal(primes, largest(width, 16)) {
			t.Errorf("the plaintext primes of %d bits have changed", width)
		}
	}
	for i, limit := range []int{109, 218, 438, 881} {
		s := Sets[i]
		primes := s.MaxPrimes
		if s.Switches {
			primes++
		}
		if s.LogN != 12+i || primes*PrimeBits > limit || s.Ring(0).N() != s.N() {
			t.Errorf("%s is not secure", s.Name())
		}
	}
}

type fixture struct {
	*Lane
	secret *Secret
	coins  *lattice.Stream
	keys   Keys
}

func newFixture(t uint64, steps ...int) fixture {
	set := Sets[1]
	f := fixture{
		Lane:   set.Lane(t),
		secret: set.NewSecret(lattice.Seed{1}, 3),
		coins:  lattice.NewStream(lattice.Seed{2}, ""),
		keys:   Keys{},
	}
	for _, step := range steps {
		f.keys[step] = must(set.DecodeKey(f.secret.AppendKey(nil, step), 3, step))
	}
	return f
}

func (f fixture) random(seed uint64) []uint64 {
	r := rand.New(rand.NewPCG(seed, 0))
	slots := make([]uint64, f.N())
	for i := range slots {
		slots[i] = r.Uint64N(f.T)
	}
	return slots
}

func (f fixture) encrypt(slots []uint64) Ciphertext {
	return must(f.DecodeInput(f.secret.AppendResidues(nil, f.coins, f.Lane, slots), 3))
}

// phase returns t·(c0 + c1·s), worked out by lattigo from the ciphertext's limbs.
func (f fixture) phase(c Ciphertext) []*big.Int {
	r := must(ring.NewRing(f.N(), chain[:c.Primes()]))
	s := ring.Poly{Coeffs: [][]uint64(f.secret.s[:c.Primes()])}
	v := r.NewPoly()
	for _, part := range slices.Backward(c) {
		r.MulCoeffsBarrett(v, s, v)
		r.Add(v, ring.Poly{Coeffs: [][]uint64(part)}, v)
	}
	r.MulScalar(v, f.T, v)
	r.INTT(v, v)
	out := make([]*big.Int, f.N())
	for i := range out {
		out[i] = new(big.Int)
	}
	r.PolyToBigintCentered(v, 1, out)
	return out
}

func (f fixture) decrypt(c Ciphertext) []uint64 {
	var reduced []int64
	for _, v := range f.phase(c) {
		reduced = append(reduced, v.Mod(v, new(big.Int).SetUint64(f.T)).Int64())
	}
	return f.Residues(reduced)
}

// canonical returns the canonical norm of a − b/divisor.
func (f fixture) canonical(a, b []*big.Int, divisor uint64) (norm float64) {
	w := make([]complex128, f.N())
	for i := range w {
		d := new(big.Int).SetUint64(divisor)
		x, _ := d.Sub(d.Mul(d, a[i]), b[i]).Float64()
		w[i] = complex(x/float64(divisor), 0) * twist(i, f.N())
	}
	for _, z := range fourier.NewCmplxFFT(f.N()).Sequence(nil, w) {
		norm = max(norm, cmplx.Abs(z))
	}
	return norm
}

func TestEachNoiseTermHoldsAndIsClose(t *testing.T) {
	f := newFixture(PlainPrimes(30)[0], Relinearization)
	n := Noise{N: float64(f.N()), T: float64(f.T)}
	fresh := f.encrypt(make([]uint64, f.N()))
	product := f.Multiply(f.encrypt(f.random(1)), f.encrypt(f.random(2)))
	switched := f.Relinearize(product, f.keys)
	zero := slices.Repeat([]*big.Int{new(big.Int)}, f.N())
	for name, c := range map[string]struct{ noise, bound float64 }{
		"fresh":  {f.canonical(f.phase(fresh), zero, 1), n.Fresh() - n.Plain()},
		"switch": {f.canonical(f.phase(switched), f.phase(product), 1), n.Switch(3)},
		"round":  {f.canonical(f.phase(f.Rescale(switched)), f.phase(switched), Prime(2)), n.Round()},
	} {
		t.Logf("%s: 2^%.1f, bound 2^%.1f", name, math.Log2(c.noise), math.Log2(c.bound))
		if c.noise > c.bound/2 || c.noise < c.bound/32 {
			t.Errorf("the bound of %s does not match the noise", name)
		}
	}
}

func TestProduct(t *testing.T) {
	f := newFixture(PlainPrimes(30)[0], Relinearization)
	a, b := f.random(1), f.random(2)
	product := f.Relinearize(f.Multiply(f.encrypt(a), f.encrypt(b)), f.keys)
	got := f.decrypt(f.Combine(3, []Ciphertext{product}, []Constant{{Mantissa: -3}}, Constant{Mantissa: 7}))
	for i := range got {
		if want := (f.Plain.Product(f.Plain.Product(a[i], b[i]), f.T-3) + 7) % f.T; got[i] != want {
			t.Fatalf("slot %d is %d, want %d", i, got[i], want)
		}
	}
}

func TestMatrixProduct(t *testing.T) {
	for _, width := range []int{1, 2, 3, 7, 16, 33} {
		f := newFixture(PlainPrimes(24)[0], Rotations(width)...)
		vector := f.random(0)
		want := make([]uint64, f.N())
		for i := range vector {
			vector[i] = vector[i%Period(width)]
		}
		var columns [][]uint64
		for k := range width {
			columns = append(columns, f.random(uint64(k+1)))
			f.Plain.MulScalarAdd(want, columns[k], vector[k])
		}
		product := f.MatrixProduct(f.EncodeMatrix(columns, 3), f.encrypt(vector), f.keys)
		if !slices.Equal(f.decrypt(product), want) {
			t.Errorf("the product with %d columns is wrong", width)
		}
	}
}

// Two keys with one uniform half and different errors would give the secret away.
func TestKeysForFewerPrimesAreASubset(t *testing.T) {
	set := Sets[1]
	key := func(primes, step int) *Key {
		return must(set.DecodeKey(set.NewSecret(lattice.Seed{1}, primes).AppendKey(nil, step), primes, step))
	}
	short, long, other := key(2, 1), key(3, 1), key(3, 2)
	for j, same := range []int{0, 1, 3} {
		for digit := range 2 {
			if !slices.Equal(short.limbs[j].b[digit], long.limbs[same].b[digit]) {
				t.Errorf("limb %d of digit %d differs", j, digit)
			}
		}
	}
	if a := long.limbs[0].a; slices.Equal(a[0], a[1]) || slices.Equal(a[0], other.limbs[0].a[0]) {
		t.Error("a uniform polynomial is used twice")
	}
}

func FuzzDecode(f *testing.F) {
	set := Sets[0]
	secret := set.NewSecret(lattice.Seed{}, 1)
	valid := secret.AppendReals(nil, lattice.NewStream(lattice.Seed{}, ""), make([]float64, set.N()/2))
	f.Add(uint16(40), bytes.Repeat([]byte{0xff}, 12), 0)
	f.Add(uint16(0), []byte{1}, 0)
	f.Add(uint16(0), []byte{}, 1)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut int) {
		data := slices.Clone(valid)
		copy(data[int(at)%len(data):], patch)
		data = data[:len(data)-int(uint(cut)%8)]
		if c, err := set.DecodeInput(data, 1); err == nil {
			c0 := c[0][0]
			if slices.Max(c0) >= Prime(0) || !bytes.Equal(set.Ring(0).Append(nil, c0), data[lattice.SeedSize:]) {
				t.Error("an accepted ciphertext does not encode to the same bytes")
			}
		}
		_, _ = secret.Phase(data[lattice.SeedSize-PrimeBits/8:], 1, true)
	})
}
