// Package consttime does arithmetic on secrets in a time that does not depend on them.
package consttime

import "math/bits"

// Divide is long division, one bit at a time, since the time of a processor's own
// may depend on its operands. The divisor must be from 1 to 2^63.
func Divide(secret, divisor uint64) (quotient, remainder uint64) {
	for bit := 63; bit >= 0; bit-- {
		remainder = remainder<<1 | secret>>bit&1
		difference, borrow := bits.Sub64(remainder, divisor, 0)
		remainder = difference + divisor&-borrow
		quotient |= (1 - borrow) << bit
	}
	return quotient, remainder
}
