// Package simd says, through [Current], which family of vector kernels runs.
//
// The best family that the processor supports is chosen at start-up. The purego build tag, and
// any architecture but amd64, leave only plain Go. Every family computes the same results from the
// same data layouts, so the choice may change at any time.
package simd

import (
	"fmt"
	"strings"
	"sync/atomic"
)

// A Level is a family of kernels. A processor that has one level has all lower ones.
type Level int32

const (
	Generic Level = iota // plain Go
	AVX2                 // AVX2 with FMA and BMI2
	IFMA                 // AVX-512 F, DQ, BW, VL, VBMI, VNNI and IFMA
)

// Levels lists every level, slowest first, whether or not this processor has it.
var Levels = []Level{Generic, AVX2, IFMA}

func (l Level) String() string {
	switch l {
	case Generic:
		return "generic"
	case AVX2:
		return "avx2"
	case IFMA:
		return "ifma"
	default:
		return "unknown"
	}
}

// Parse returns the level of that name, if it is supported.
func Parse(name string) (Level, error) {
	var supported []string
	for _, l := range Levels[:best+1] {
		if l.String() == name {
			return l, nil
		}
		supported = append(supported, l.String())
	}
	return 0, fmt.Errorf("there are no kernels %q here; choose among %s", name, strings.Join(supported, ", "))
}

// Supported reports whether this build can run the level on this processor.
func (l Level) Supported() bool { return l <= best }

var (
	best    = detect()
	current atomic.Int32
)

func init() { current.Store(int32(best)) }

// Current returns the level that kernels use.
func Current() Level { return Level(current.Load()) }

// Force makes the whole process use a supported level until restore is called.
// It is for tests and benchmarks.
func Force(l Level) (restore func()) {
	if !l.Supported() {
		panic("simd: " + l.String() + " is not supported here")
	}
	previous := current.Swap(int32(l))
	return func() { current.Store(previous) }
}
