package lattice

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestRemaindersMatchTheOperator(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 1))
	for _, q := range testPrimes(256) {
		m, _ := bothRings(t, 256, q)
		prime := int64(q)
		values := []int64{0, 1, -1, prime, -prime, prime - 1, 1 - prime, math.MinInt64, math.MaxInt64}
		for range 1000 {
			values = append(values, int64(rng.Uint64())>>rng.IntN(64))
		}
		for _, x := range values {
			if got, want := m.Remainder(x), uint64((x%prime+prime)%prime); got != want {
				t.Fatalf("%d mod %d is %d, want %d", x, q, got, want)
			}
			if got, want := m.UnsignedRemainder(uint64(x)), uint64(x)%q; got != want {
				t.Fatalf("%d mod %d is %d, want %d", uint64(x), q, got, want)
			}
		}
	}
}
