package lattice

import (
	"fmt"
	"slices"
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

func TestDigitsAreSmallAndAddUp(t *testing.T) {
	const n = 256
	for _, width := range []int{50, 60} {
		r, _ := bothRings(t, n, primeBelow(width, n))
		simdtest.Each(t, func(t *testing.T) {
			for _, g := range []Gadget{{7, 6}, {3, 7}, {4, 11}, {5, 10}, {1, 20}} {
				for filler := range fillers {
					src := vectors(1, filler, 1, n, r.q)[0]
					digits := r.NewPolys(g.Digits)
					r.Decompose(digits, src, g)
					rest := slices.Clone(src)
					for i, digit := range digits {
						r.INTT(digit, digit)
						checkSmall(t, r, fmt.Sprint(g, " digit ", i), digit, 1<<(g.Width-1))
						r.MulScalar(digit, digit, g.Weight(r, i))
						r.Sub(rest, rest, digit)
					}
					checkSmall(t, r, fmt.Sprint(g, " rest"), rest, int64(g.Weight(r, 0)/2))
				}
			}
		})
	}
}

func checkSmall(t *testing.T, r *Ring, name string, poly []uint64, bound int64) {
	t.Helper()
	for _, x := range poly {
		if c := r.Centered(x); c > bound || c < -bound {
			t.Fatalf("%s: %d is beyond ±%d", name, c, bound)
		}
	}
}

func TestDotPackedMatchesLattigo(t *testing.T) {
	r, theirs := bothRings(t, 256, primeBelow(50, 256))
	simdtest.Each(t, func(t *testing.T) {
		for filler := range fillers {
			for _, count := range []int{1, 3, 256, maxTerms} {
				rows := make([]Pair, count)
				for k, v := range vectors(1, filler, count, 2*RunLength, r.q) {
					rows[k] = Pair{[RunLength]uint64(v), [RunLength]uint64(v[RunLength:])}
				}
				var packed []byte
				var got, want [PackedColumns]Pair
				for i, run := range vectors(2, filler, PackedColumns*count, RunLength, r.q) {
					packed = AppendPacked(packed, run, r.Bits())
					for half := range 2 {
						row, column := i/PackedColumns, i%PackedColumns
						theirs.MulCoeffsBarrettThenAdd(rows[row][half][:], run, want[column][half][:])
					}
				}
				r.DotPacked(&got, rows, append(packed, slices.Repeat([]byte{0xFF}, PackedSlack)...))
				if got != want {
					t.Fatalf("%d rows: got %v, want %v", count, got, want)
				}
			}
		}
	})
}
