package pirtest

import (
	"testing"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// CheckFreshSecrets looks at calls of rlwe-scan/1 as a server would. Two polynomials under one mask and
// one secret differ only by their errors, so the top bits of their coefficients are nearly equal. It
// compares the first key, and the first band of each query, of all the lookups.
func CheckFreshSecrets(t testing.TB, layouts []layout.Layout, calls [][]byte) {
	t.Helper()
	var seen []topBits
	add := func(poly []byte, width int) {
		top := newTopBits(t, poly, width)
		for i, other := range seen {
			if top.near(other) {
				t.Fatalf("polynomials %d and %d share a secret and a mask", i, len(seen))
			}
		}
		seen = append(seen, top)
	}
	for i, call := range calls {
		lookups, err := layouts[i].SplitCall(call)
		Must(t, err)
		for _, lookup := range lookups {
			add(lookup, 50)
			lookup = lookup[scheme.KeysSize:]
			for _, shape := range layouts[i] {
				add(lookup, 8*shape.QuerySize()/shape.Rows())
				lookup = lookup[shape.QuerySize():]
			}
		}
	}
}

// topBits has the top byte of a polynomial's first coefficients.
type topBits [16]uint8

func newTopBits(t testing.TB, poly []byte, width int) (top topBits) {
	values := make([]uint64, len(top))
	_, err := lattice.Unpack(values, poly, width, 1<<width)
	Must(t, err)
	for i, value := range values {
		top[i] = uint8(value >> (width - 8))
	}
	return top
}

func (a topBits) near(b topBits) bool {
	for i := range a {
		if a[i]-b[i]+1 > 2 {
			return false
		}
	}
	return true
}
