package layout

import "math/bits"

// A divisor divides by multiplying. A client divides secrets, and the time of a processor's own division
// may depend on its operands.
type divisor struct{ value, reciprocal uint64 }

func newDivisor(value uint64) divisor { return divisor{value: value, reciprocal: 1<<63/value + 1} }

// divide is exact while x times the divisor is below 2^63.
func (d divisor) divide(x uint64) (quotient, remainder uint64) {
	quotient, _ = bits.Mul64(2*x, d.reciprocal)
	return quotient, x - quotient*d.value
}
