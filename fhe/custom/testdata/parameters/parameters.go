// Package parameters holds those that the tests' clients and enclaves share.
package parameters

import (
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"
)

// Integer has the largest modulus that is secure at N = 8192.
func Integer() bgv.Parameters {
	return must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN: 13, LogQ: []int{54, 54, 54}, LogP: []int{55}, PlaintextModulus: 65537,
	}))
}

// Large gives keys of 16 MB each, once packed.
func Large() bgv.Parameters {
	return must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN: 14, LogQ: []int{43, 43, 43, 43, 43, 43, 43, 43, 43}, LogP: []int{45}, PlaintextModulus: 65537,
	}))
}

// Real is small.
func Real() ckks.Parameters {
	return must(ckks.NewParametersFromLiteral(ckks.ParametersLiteral{
		LogN: 12, LogQ: []int{38, 30}, LogP: []int{39}, LogDefaultScale: 30,
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
