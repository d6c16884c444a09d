package httpwire

import (
	"regexp"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// CheckName checks the name of a service, a dataset or a token. A valid name is
// safe in a path, a URL and a log.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return wire.Refuse(wire.Invalid, "%.80q is not a valid name: "+
			"use 1 to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return nil
}

// A Service is a dataset, or an application that has none. All of it is the
// server's claim, until a client has checked it against its policy.
type Service struct {
	Name string `json:"name"`
	// Statements has the encoded statement of each shard that is up, in order.
	// It is empty while the service is loading.
	Statements [][]byte `json:"statements"`
	// Publication is the publisher's signed note for this version, if any.
	Publication string `json:"publication,omitempty"`
}

// A Listing is the answer to GET /v1/services.
type Listing struct {
	Services []Service `json:"services"`
}

// A Worker is one machine with its own TPM.
type Worker struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
}

// Workers is the answer to GET /v1/workers.
type Workers struct {
	Workers []Worker `json:"workers"`
}

// Status is the answer to GET /v1/status.
type Status struct {
	Ready   bool           `json:"ready"`
	Workers []WorkerStatus `json:"workers"`
	// Problems are a fleet's own, such as a shard that no worker holds.
	Problems []string `json:"problems,omitempty"`
	// Degraded says that only damaged datasets keep the server from being ready.
	Degraded bool `json:"-"`
}

// WorkerStatus is the state of one machine.
type WorkerStatus struct {
	Worker
	// Shard is a fleet's number for the machine. Of a dataset in N shards, it holds this one modulo N.
	Shard *uint32 `json:"shard,omitempty"`
	// Problem says why the monitor or the TPM is not working, if it is not.
	Problem   string          `json:"problem,omitempty"`
	Batches   uint64          `json:"batches"`
	Exchanges uint64          `json:"exchanges"`
	Open      int             `json:"open_exchanges"`
	Waiting   int             `json:"waiting_calls"`
	Services  []ServiceStatus `json:"services"`
}

// ServiceStatus is the state of one service on one machine.
type ServiceStatus struct {
	Name        string            `json:"name"`
	Application string            `json:"application,omitempty"`
	Ready       bool              `json:"ready"`
	Problem     string            `json:"problem,omitempty"`
	Commitment  transcript.Digest `json:"commitment,omitzero"`
	Shard       uint32            `json:"shard"`
	Shards      uint32            `json:"shards"`
	Version     uint64            `json:"version,omitempty"` // the publisher's, when signed
	Expires     time.Time         `json:"expires,omitzero"`
	Restarts    int               `json:"restarts"`
	Damaged     bool              `json:"-"` // its stored copy will never load
}

// A Call is one step of an exchange.
type Call struct {
	// Exchange names an open exchange. When it is empty, the call opens one with
	// Service, Statement and Nonce.
	Exchange  string
	Service   string
	Statement transcript.Digest
	Nonce     transcript.Nonce

	Input []byte
	// More keeps the exchange open. Without it the reply carries the evidence.
	More bool
	// Probe makes an exchange of no calls, which shows the machine's PCRs.
	Probe bool

	// The rest only guides a fleet, and is not attested. Keys is the
	// transcript.KeysDigest of the evaluation keys that the exchange uses or, with
	// Upload, uploads. Worker asks for one machine.
	Keys   transcript.Digest
	Upload bool
	Worker string
}

// A Reply answers a [Call] with either the open exchange's name or its evidence.
//
// Over HTTP the name is the [HeaderExchange] header, and the body is a 32-bit
// big-endian length, that many bytes of evidence, and the output.
type Reply struct {
	Exchange string
	Evidence []byte
	Output   []byte
}

// A Publish is a request to change a dataset. Its body is a dataset file or a delta.
type Publish struct {
	Name string
	Mode Mode
	// Commitment is what the result must commit to.
	Commitment transcript.Digest
	// Base is the commitment that a delta applies to.
	Base transcript.Digest
	// Publication is the publisher's signed note for the result, if any.
	Publication []byte
	// Shards is how many parts a fleet splits the dataset into, or 0 for as many
	// as before. A single server holds it whole.
	Shards uint32
}

// A Mode says what the body of a [Publish] is.
type Mode string

// The modes.
const (
	ModeFull  Mode = "full"  // a dataset file
	ModeDelta Mode = "delta" // a delta to the version being served
	ModeRenew Mode = "renew" // nothing: only the publication is new
)

// The API's own headers.
const (
	HeaderExchange    = "Argos-Exchange"
	HeaderPublication = "Argos-Publication" // base64
)

// MaxEvidence bounds a reply's evidence, in bytes.
const MaxEvidence = 64 << 10
