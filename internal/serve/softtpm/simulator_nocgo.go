//go:build !cgo

package softtpm

import "github.com/google/go-tpm/tpm2/transport"

func startSimulator(string) (transport.TPMCloser, error) {
	return nil, ErrNoSimulator
}
