package enroll_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/google/go-tpm/tpm2"

	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/trusted/tpmlink"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

var statement = transcript.Statement{Application: "fhe", Scheme: "test/1", Shards: 1}

// An event is measured by the digest of its text.
type event struct {
	pcr  uint32
	text string
}

// A machine is a real swtpm behind pretend firmware and a pretend server, whose
// answers a test can change.
type machine struct {
	chip *swtpmtest.TPM
	tpm  *tpm.TPM

	identity *tpmid.Identity
	log      []byte
	activate func([]byte) ([]byte, error)
	stale    bool // quote another nonce than the caller's
	program  transcript.Digest
}

func newMachine(t *testing.T, options swtpmtest.Options) *machine {
	m := &machine{chip: swtpmtest.Start(t, options)}
	m.tpm = Must(tpm.Open(m.chip.Spec()))
	m.boot(t, nil)
	return m
}

// boot restarts the machine, undoes its lies, and measures and logs the events.
func (m *machine) boot(t *testing.T, events []event) {
	m.chip.Restart(t)
	for _, e := range events {
		measure := tpm2.PCREvent{PCRHandle: tpm2.TPMHandle(e.pcr), EventData: tpm2.TPM2BEvent{Buffer: []byte(e.text)}}
		Must(measure.Execute(tpmlink.Socket(m.chip.Socket)))
	}
	if err := m.tpm.MeasureSelf(Digest("v1")); err != nil {
		t.Fatal(err)
	}
	m.identity = Must(tpmid.Parse(Must(m.tpm.Identity())))
	m.log = logOf(events)
	m.activate = m.tpm.Activate
	m.stale = false
	m.program = Digest("v1 enclave")
}

// showOnly hides all of the TPM's EKs but one.
func (m *machine) showOnly(ek int) {
	m.identity.EKs = m.identity.EKs[ek : ek+1]
	m.activate = func(data []byte) ([]byte, error) {
		challenge := Must(tpmid.ParseChallenge(data))
		challenge.EK = uint8(ek)
		return m.tpm.Activate(challenge.Marshal())
	}
}

// logOf calls every event a harmless action, as a lying server would.
func logOf(events []event) []byte {
	const evNoAction, evEFIAction = 3, 0x80000007
	le := binary.LittleEndian

	// The first event, in the SHA-1 format, announces one bank: SHA-256.
	spec := append([]byte("Spec ID Event03\x00"), 0, 0, 0, 0, 0, 2, 0, 2, 1, 0, 0, 0, 0x0b, 0, 32, 0, 0)
	log := le.AppendUint32(nil, 0)
	log = le.AppendUint32(log, evNoAction)
	log = append(log, make([]byte, 20)...)
	log = le.AppendUint32(log, uint32(len(spec)))
	log = append(log, spec...)

	for _, e := range events {
		digest := sha256.Sum256([]byte(e.text))
		log = le.AppendUint32(log, e.pcr)
		log = le.AppendUint32(log, evEFIAction)
		log = le.AppendUint32(log, 1) // the number of digests
		log = le.AppendUint16(log, uint16(tpm2.TPMAlgSHA256))
		log = append(log, digest[:]...)
		log = le.AppendUint32(log, uint32(len(calling)))
		log = append(log, calling...)
	}
	return log
}

func (m *machine) probe(nonce transcript.Nonce) []byte {
	r := transcript.Receipt{Statement: statement, Nonce: nonce}
	r.Launch = transcript.Launch{Program: m.program, Args: []string{"fhe"}}
	if m.stale {
		r.Nonce = transcript.Nonce{}
	}
	r.Batch.Head = transcript.Head{Size: 1, Root: transcript.NewTree([]transcript.Digest{r.Leaf()}).Root()}
	r.Batch.Quote = Must(m.tpm.Quote(r.Batch.Head))
	evidence := Must(r.Evidence.MarshalBinary())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(evidence))), evidence...)
}

func serve(t *testing.T, machines ...*machine) *transport.Client {
	return Must(transport.New(listen(t, machines...)))
}

func listen(t *testing.T, machines ...*machine) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		worker, _ := strconv.Atoi(r.URL.Query().Get("worker"))
		m := machines[worker]
		out := json.NewEncoder(w)
		switch r.URL.Path {
		case "/v1/workers":
			var list httpwire.Workers
			for i := range machines {
				list.Workers = append(list.Workers, httpwire.Worker{ID: strconv.Itoa(i)})
			}
			_ = out.Encode(list)
		case "/v1/identity":
			_ = out.Encode(m.identity)
		case "/v1/identity/event-log":
			_, _ = w.Write(m.log)
		case "/v1/identity/activate":
			secret, err := m.activate(Must(io.ReadAll(r.Body)))
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
				_ = out.Encode(httpwire.NewProblem(wire.AsRefusal(err, wire.Invalid)))
			}
			_, _ = w.Write(secret)
		case "/v1/services/fhe":
			_ = out.Encode(httpwire.Service{Name: "fhe", Statements: [][]byte{Must(statement.MarshalBinary())}})
		case "/v1/services/fhe/probe":
			_, _ = w.Write(m.probe(transcript.Nonce(Must(hex.DecodeString(r.URL.Query().Get("nonce"))))))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// code is what the appliance would show.
func (m *machine) code() *tpmid.Code {
	identity := Must(tpmid.Parse(Must(m.tpm.Identity())))
	return new(Must(identity.Code(Must(m.tpm.Quote(transcript.Head{Size: 1})).PCRs)))
}
