package consttime

import (
	"math"
	"testing"
)

func TestDivide(t *testing.T) {
	numbers := []uint64{1, 2, 3, 7, 255, 256, 257, 1000, 1<<32 + 1, 1<<63 - 1, 1 << 63}
	for _, divisor := range numbers {
		for _, secret := range append(numbers, 0, divisor-1, math.MaxUint64) {
			quotient, remainder := Divide(secret, divisor)
			if quotient != secret/divisor || remainder != secret%divisor {
				t.Errorf("%d / %d gives %d and %d", secret, divisor, quotient, remainder)
			}
		}
	}
}
