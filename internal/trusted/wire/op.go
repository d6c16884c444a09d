package wire

// An Op is an operation on the monitor's socket or an enclave's.
//
// Every operation concerns a handle: a number that the caller picks for an
// enclave, a version or an exchange, and never uses twice. The caller can thus
// drop a thing whose creation it gave up waiting for. A load has the handle of
// the version that it makes.
type Op uint8

// The operations, with their parent handle, body and reply. Enclave programs
// built against an earlier SDK rely on these numbers.
const (
	// OpLoad starts a version. The parent is an enclave for a whole dataset (0 on
	// the enclave's own socket), or the version that a delta applies to.
	OpLoad Op = iota + 1
	// OpWrite gives a load its next bytes.
	OpWrite
	// OpCommit ends a load. The reply is the statement.
	OpCommit
	// OpOpen starts an exchange with the parent version. On the monitor's socket
	// the body is the nonce.
	OpOpen
	// OpCall gives an exchange an input. The reply is the output.
	OpCall
	// OpDrop ends an enclave, a load, a version or an exchange. Exchanges that are
	// open keep their version.
	OpDrop

	// OpLaunch starts an enclave. The body is the program's name and its
	// arguments, joined by NULs, and the reply is the launch.
	OpLaunch
	// OpWait answers when the enclave has ended, with the reason as text.
	OpWait
	// OpFinish ends an exchange. The reply, once its batch is quoted, is the evidence.
	OpFinish
	// OpIdentity returns the TPM's keys and certificates.
	OpIdentity
	// OpActivate answers a credential activation challenge.
	OpActivate
	// OpRecord goes the other way: the monitor hands over a batch for the log,
	// before any client sees it. The handle is the quote's time in microseconds.
	OpRecord
)

// A Request is one operation.
type Request struct {
	Op             Op
	Handle, Parent uint64
	Body           []byte
}
