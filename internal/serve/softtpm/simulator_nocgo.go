//go:build !cgo

package softtpm

import (
	"errors"

	"github.com/google/go-tpm/tpm2/transport"
)

func startSimulator(string) (transport.TPMCloser, error) {
	return nil, errors.New("this argos was built without cgo, so it has no TPM simulator: use --tpm /dev/tpmrm0 or --tpm swtpm:SOCKET, or build it with CGO_ENABLED=1")
}
