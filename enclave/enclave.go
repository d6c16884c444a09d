// Package enclave is the SDK for programs that run under the Argos monitor.
//
// A program's main function calls [Serve] with a function that turns a dataset
// into a [Version]. The monitor records every input and output, so the program
// holds no attestation code. Build it with CGO_ENABLED=0: it runs with no files
// and no network, and can reach only the monitor.
//
// Verification shows that this program produced an output, and nothing about
// the program itself. So:
//
//   - Treat every dataset and input as hostile. The operator is a client too.
//   - Let an output depend only on the version, that exchange's inputs and the
//     program's own randomness, never on other exchanges.
//   - Keep secrets out of errors. They reach the client and the operator.
package enclave

import (
	"context"
	"io"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// MaxMessage is the largest input or output of one call, in bytes.
const MaxMessage = wire.MaxMessage

var (
	// ErrKeysMissing asks the client to upload its evaluation keys and start over.
	ErrKeysMissing error = wire.Refuse(wire.KeysMissing, "the enclave does not hold these evaluation keys")
	// ErrBusy asks the client to start over later.
	ErrBusy error = wire.Refuse(wire.Busy, "the enclave is busy")
)

// A Version is an immutable dataset, ready to be queried. Its methods are
// called concurrently. If it is an [io.Closer], it is closed once it has been
// dropped and its last exchange has ended.
type Version interface {
	// Statement describes the version. It must depend on the dataset alone, so
	// that replicas agree. Shards may be left 0 for a whole dataset, or none.
	Statement() transcript.Statement
	// Open starts an exchange.
	Open() Exchange
}

// An Updater is a [Version] that accepts deltas.
type Updater interface {
	// Update returns the version after delta, and leaves this one as it is.
	Update(delta io.Reader) (Version, error)
}

// An Exchange is one client's run of calls. They come one at a time, while
// other exchanges run on other cores. If it is an [io.Closer], it is closed when
// it ends, however that happens.
type Exchange interface {
	// Call answers one input, which it may keep or overwrite. An error or a panic
	// ends the exchange with no receipt; unless the error is [ErrKeysMissing] or
	// [ErrBusy], the client is told that its input was invalid, and why.
	Call(ctx context.Context, input []byte) ([]byte, error)
}

// Serve answers the monitor until it closes the socket. It calls load for each
// dataset, which load must read to its end. The reader is empty for a service
// that has no dataset.
func Serve(load func(dataset io.Reader) (Version, error)) error {
	const monitorFD = 3
	return link.New(link.Inherit(monitorFD), newServer(load).handle).Wait()
}
