package pir

import (
	"github.com/argos/argos/pir/internal/fold/foldclient"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/scanclient"
)

// schemes has the client's half of each scheme, under the name that statements give it. Package
// pir/server picks the enclave's half.
var schemes = request.Schemes{
	foldclient.Name: foldclient.Parse,
	scanclient.Name: scanclient.Parse,
}
