package scheme

import "testing"

func TestDivide(t *testing.T) {
	numbers := []int{1, 2, 3, 7, 255, 256, 257, 1000, 1 << 20, 1<<29 + 1, 1<<30 - 1}
	for _, divisor := range numbers {
		for _, secret := range append(numbers, 0, divisor-1) {
			if quotient, remainder := divide(secret, divisor); quotient != secret/divisor || remainder != secret%divisor {
				t.Errorf("%d / %d gives %d and %d", secret, divisor, quotient, remainder)
			}
		}
	}
}
