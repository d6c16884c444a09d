package lattice

import (
	"fmt"
	"math/big"
	"slices"
)

// maxModulusBits is the HomomorphicEncryption.org standard's table for 128-bit classical security
// with a ternary secret and errors of deviation 3.2.
var maxModulusBits = map[int]int{1024: 27, 2048: 54, 4096: 109, 8192: 218, 16384: 438, 32768: 881}

// CheckSecurity returns an error unless degree n with the product of the primes, special primes
// included, gives 128-bit security for secrets from [Stream.Ternary] and errors from [Stream.Gaussian].
func CheckSecurity(n int, primes ...uint64) error {
	limit, ok := maxModulusBits[n]
	if !ok {
		return fmt.Errorf("lattice: the security table has no degree %d", n)
	}
	product := big.NewInt(1)
	for _, q := range primes {
		product.Mul(product, new(big.Int).SetUint64(q))
	}
	if product.BitLen() > limit {
		return fmt.Errorf("lattice: a %d-bit modulus is insecure at degree %d, which allows %d bits",
			product.BitLen(), n, limit)
	}
	return nil
}

// NewRings checks a parameter set with [CheckSecurity] and returns a ring for each of its primes,
// which must be distinct.
func NewRings(n int, primes ...uint64) ([]*Ring, error) {
	if err := CheckSecurity(n, primes...); err != nil {
		return nil, err
	}
	rings := make([]*Ring, len(primes))
	for i, q := range primes {
		if slices.Contains(primes[:i], q) {
			return nil, fmt.Errorf("lattice: the prime %d is repeated", q)
		}
		ring, err := NewRing(n, q)
		if err != nil {
			return nil, err
		}
		rings[i] = ring
	}
	return rings, nil
}
