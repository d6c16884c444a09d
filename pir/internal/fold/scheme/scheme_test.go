package scheme

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/argos/argos/internal/lattice"
)

func testKeys(t testing.TB, seed byte) (*Secret, *Keys) {
	t.Helper()
	secret, keys := NewSecret(lattice.Seed{seed}), NewKeys()
	if err := keys.Parse(secret.PublicKeys()); err != nil {
		t.Fatal(err)
	}
	return secret, keys
}

func TestShapesCoverTheirBins(t *testing.T) {
	for _, planes := range []int{1, 2, 33} {
		for bins := 1; bins <= MaxBins; bins += bins/100 + 1 {
			s := NewShape(bins, planes)
			spare := s.Rows*s.Columns - bins
			if spare < 0 || spare >= s.Columns || s.Rows > maxRows || s.folds() > maxFolds {
				t.Fatalf("%d bins: %+v", bins, s)
			}
		}
	}
}

func TestEveryBinComesBack(t *testing.T) {
	r := Ring()
	secret, keys := testKeys(t, 1)
	random := lattice.NewStream(lattice.Seed{}, "test")
	shapes := []Shape{{1, 1, 1}, {2, 1, 2}, {1, 2, 1}, {3, 3, 3}, {17, 2, 1}, {1, 16, 1}, {2, 17, 2}, {1, 35, 1}}
	for _, s := range shapes {
		bins := make([][]byte, s.Rows*s.Columns)
		for i := range bins {
			bins[i] = make([]byte, s.Planes*PlaneSize)
			_, _ = random.Read(bins[i])
		}
		scratch, poly := make([]uint64, s.ScratchSize()/8), r.NewPoly()
		for bin, want := range bins {
			e := Expand(s, keys, (*[QuerySize]byte)(secret.AppendQuery(nil, s, bin, random)), scratch)
			sums := r.NewPolys(2 * s.Columns * s.Planes)
			for i, content := range bins {
				for plane := range s.Planes {
					EncodePlane(poly, content[plane*PlaneSize:])
					slot := plane*s.Columns + i/s.Rows
					r.MulAdd(sums[2*slot], e.Slots[i%s.Rows].A, poly)
					r.MulAdd(sums[2*slot+1], e.Slots[i%s.Rows].B, poly)
				}
			}
			for slot := range s.Columns * s.Planes {
				e.Slots[slot] = Ciphertext{sums[2*slot], sums[2*slot+1]}
			}
			reply := make([]byte, s.ReplySize())
			e.Fold(reply)
			if !bytes.Equal(secret.Decrypt(reply), want) {
				t.Fatalf("%+v: bin %d came back wrong", s, bin)
			}
		}
	}
}

// Without their errors, keys would still work, and would give the secret away.
func TestKeysCarryFreshErrors(t *testing.T) {
	r := Ring()
	secret, keys := testKeys(t, 2)
	var seen [][]uint64
	for level, key := range append(keys.levels[:], keys.square) {
		g := squareGadget
		message := r.NewPoly()
		r.Mul(message, secret.s, secret.s)
		if level < levels {
			g = levelGadgets[level]
			r.Permute(message, secret.s, automorphisms()[level])
		}
		for i := range g.Digits {
			noise := slices.Clone(key.b[i])
			r.MulAdd(noise, key.a[i], secret.s)
			r.MulScalarAdd(noise, message, modulus-g.Weight(r, i))
			r.INTT(noise, noise)
			var variance float64
			for _, x := range noise {
				variance += math.Pow(float64(r.Centered(x)), 2) / N
			}
			if math.Abs(variance/lattice.ErrorVariance-1) > 0.2 {
				t.Errorf("key %d, digit %d: error variance %g", level, i, variance)
			}
			for _, poly := range [][]uint64{noise, key.a[i]} {
				if slices.ContainsFunc(seen, func(other []uint64) bool { return slices.Equal(other, poly) }) {
					t.Errorf("key %d, digit %d repeats earlier randomness", level, i)
				}
				seen = append(seen, poly)
			}
		}
	}
	if !bytes.Equal(secret.PublicKeys(), NewSecret(lattice.Seed{2}).PublicKeys()) {
		t.Error("one seed gave two sets of keys")
	}
}

// Rounding hides the error, so this compares a query with the noiseless one for the same seed: an
// error of 3.2 changes about one rounded coefficient in 1,600.
func TestQueriesCarryErrors(t *testing.T) {
	r := Ring()
	shape := Shape{4, 4, 1}
	secret := NewSecret(lattice.Seed{3})
	random := lattice.NewStream(lattice.Seed{}, "test")
	got, bare := r.NewPoly(), r.NewPoly()
	changed := 0
	for range 100 {
		query := secret.AppendQuery(nil, shape, 5, random)
		mustUnpack(got, query[lattice.SeedSize:], queryBits)
		lattice.NewStream(lattice.Seed(query), queryLabel).Uniform(r, bare)
		r.Mul(bare, bare, secret.s)
		r.INTT(bare, bare)
		r.Sub(bare, shape.selection(5), bare)
		r.Compress(bare, bare, queryBits)
		for i := range got {
			if got[i] != bare[i] {
				changed++
			}
		}
	}
	if changed < 80 || changed > 180 {
		t.Errorf("errors changed %d coefficients, want about 128", changed)
	}
}

func FuzzParseKeys(f *testing.F) {
	valid := NewSecret(lattice.Seed{}).PublicKeys()
	f.Add(uint32(0), []byte{1}, int8(0))
	f.Add(uint32(40), bytes.Repeat([]byte{0xFF}, 14), int8(0))
	f.Add(uint32(0), []byte{}, int8(-1))
	f.Add(uint32(0), []byte{}, int8(1))
	f.Fuzz(func(t *testing.T, at uint32, patch []byte, resize int8) {
		data := append(bytes.Clone(valid), make([]byte, 128)...)[:len(valid)+int(resize)]
		copy(data[int(at)%len(data):], patch)
		keys := NewKeys()
		if keys.Parse(data) != nil {
			return
		}
		again := bytes.Clone(data[:lattice.SeedSize])
		for _, key := range append(keys.levels[:], keys.square) {
			for _, b := range key.b {
				if slices.Max(b) >= modulus {
					t.Fatal("accepted an unreduced coefficient")
				}
				again = Ring().Append(again, b)
			}
		}
		if !bytes.Equal(again, data) {
			t.Fatal("accepted keys do not encode back")
		}
	})
}
