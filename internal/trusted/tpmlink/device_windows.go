package tpmlink

import (
	"errors"

	"github.com/google/go-tpm/tpm2/transport"
)

func openDevice(string) (transport.TPMCloser, error) {
	return nil, errors.New("TPM devices are supported only on Linux")
}
