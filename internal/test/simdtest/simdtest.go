// Package simdtest runs a test or a benchmark once for each family of kernels.
package simdtest

import (
	"testing"

	"github.com/argos/argos/internal/lattice/simd"
)

type runner[T any] interface {
	testing.TB
	Run(name string, f func(T)) bool
}

// Each runs f as a subtest or sub-benchmark under each level, and skips those that the processor
// lacks. The level is process-wide, so f must not call Parallel.
func Each[T runner[T]](t T, f func(T)) {
	t.Helper()
	for _, level := range simd.Levels {
		t.Run(level.String(), func(t T) {
			if !level.Supported() {
				t.Skipf("missing CPU feature: %v", level)
			}
			defer simd.Force(level)()
			f(t)
		})
	}
}
