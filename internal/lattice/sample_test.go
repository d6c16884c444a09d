package lattice

import (
	"crypto/aes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"testing"
)

func TestUniformFollowsItsSpecification(t *testing.T) {
	r, _ := bothRings(t, 2048, 786433) // a quarter of the words are skipped
	seed := Seed{1, 2, 3}
	key := sha256.Sum256(append(append([]byte("argos/lattice/stream/1"), seed[:]...), "label"...))
	block, _ := aes.NewCipher(key[:])
	var want []uint64
	for counter := uint64(0); len(want) < 2*2048; counter++ {
		var b [16]byte
		binary.BigEndian.PutUint64(b[8:], counter)
		block.Encrypt(b[:], b[:])
		for _, word := range [][]byte{b[:8], b[8:]} {
			if x := binary.LittleEndian.Uint64(word) % (1 << 20); x < r.Q() {
				want = append(want, x)
			}
		}
	}
	s := NewStream(seed, "label")
	got := r.NewPoly()
	s.Uniform(r, got)
	equal(t, "first", got, want[:2048])
	s.Uniform(r, got)
	equal(t, "second", got, want[2048:4096])
}

// checkHistogram holds each value's count within five deviations of its weight's share.
func checkHistogram(t *testing.T, sample func([]int64), bound int64, weight func(float64) float64) {
	t.Helper()
	values := make([]int64, 1<<19)
	sample(values)
	counts := map[int64]float64{}
	for _, v := range values {
		if v < -bound || v > bound {
			t.Fatalf("drew %d", v)
		}
		counts[v]++
	}
	var total float64
	for v := -bound; v <= bound; v++ {
		total += weight(float64(v))
	}
	for v := -bound; v <= bound; v++ {
		want := weight(float64(v)) / total * float64(len(values))
		if math.Abs(counts[v]-want) > 5*math.Sqrt(want)+1 {
			t.Errorf("%d was drawn %g times, want about %.0f", v, counts[v], want)
		}
	}
}

func TestDistributions(t *testing.T) {
	s := NewStream(Seed{}, "distributions")
	checkHistogram(t, s.Ternary, 1, func(float64) float64 { return 1 })
	checkHistogram(t, s.Gaussian, MaxError, func(x float64) float64 {
		return math.Exp(-x * x / (2 * ErrorVariance))
	})
}

func TestNoiseBoundInvertsFailure(t *testing.T) {
	if got := FailureLog2(100, NoiseBound(100, 8192), 8192); math.Abs(got+FailureBits) > 1e-9 {
		t.Errorf("failure at the bound is 2^%g", got)
	}
	// The bound must lie above a true Gaussian's tail.
	if exact := math.Log2(math.Erfc(8 / math.Sqrt2)); FailureLog2(1, 8, 1) < exact {
		t.Errorf("bound 2^%g is below the exact tail 2^%g", FailureLog2(1, 8, 1), exact)
	}
}
