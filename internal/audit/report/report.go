// Package report audits a batch log against a policy. [Audit] checks every quote,
// the chain of heads, the TPMs' counters, and the place of the receipts that
// [ReadReceipts] found. Its [Report] is written as text, JSON or a page.
//
// Only what a TPM signed counts as evidence. The order of the log is used for
// display, and for the order of a machine's runs, which its counters must bear out.
package report

import (
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// formatVersion is the version of the JSON form.
const formatVersion = 1

// A Report is the outcome of an audit. An entry is a batch's place in the log, from 1.
type Report struct {
	Version   int       `json:"version"`
	Passed    bool      `json:"passed"`
	At        time.Time `json:"at"`
	Policy    Policy    `json:"policy"`
	Batches   int       `json:"batches"`   // entries read
	Verified  int       `json:"verified"`  // distinct batches that the policy accepts
	Exchanges uint64    `json:"exchanges"` // in those
	// Level is the lowest of any verified batch, and Virtual whether any came from a virtual TPM.
	Level   verifier.Level `json:"level"`
	Virtual bool           `json:"virtual_tpm"`
	// FirmwareTPM is whether any came from a TPM in a processor or its chipset.
	FirmwareTPM bool `json:"firmware_tpm,omitempty"`
	// Exceptions are those that the auditor allowed for the verified batches.
	Exceptions []string    `json:"exceptions,omitempty"`
	Failures   int         `json:"failures"`
	Notices    int         `json:"notices"`
	Findings   []Finding   `json:"findings"` // at most maxFindings of each severity
	Machines   []*Machine  `json:"machines"`
	Receipts   []Placement `json:"receipts"`
	Datasets   []Dataset   `json:"datasets"`

	activity []uint64 // exchanges in equal slices of the log
}

// Policy identifies the policy that was applied.
type Policy struct {
	Digest  transcript.Digest `json:"sha256"`
	Auditor string            `json:"auditor,omitempty"`
	Serial  uint64            `json:"serial,omitempty"`
}

// A Kind classifies a finding.
type Kind string

// Findings that fail the audit.
const (
	Gap         Kind = "gap"
	Fork        Kind = "fork"
	Counters    Kind = "counters"
	BadQuote    Kind = "quote"
	Refused     Kind = "policy"
	Damage      Kind = "log"
	BadReceipt  Kind = "receipt"
	Publication Kind = "publication"
)

// Findings that an honest service also causes.
const (
	Reboot    Kind = "reboot"
	Restart   Kind = "restart"
	LateStart Kind = "late-start"
	LogBreak  Kind = "log-break"
	Retired   Kind = "retired"
	Skipped   Kind = "skipped"
)

// A Finding is one thing for the auditor to look at.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Failure bool   `json:"failure"`
	Machine string `json:"machine,omitempty"`
	Entry   int    `json:"entry,omitempty"`
	Text    string `json:"text"`
	// Cause is [ErrPolicyExpired] or [ErrNoneInForce] where an audit as of
	// another date could pass, and otherwise nil.
	Cause error `json:"-"`
}

// The causes of findings that depend on [Input.At].
var (
	ErrPolicyExpired = errors.New("the policy expired")
	ErrNoneInForce   = errors.New("the policy accepts none of the batches at this date")
)

const maxFindings = 500

func (k Kind) fails() bool {
	switch k {
	case Reboot, Restart, LateStart, LogBreak, Retired, Skipped:
		return false
	}
	return true
}

func (r *Report) find(kind Kind, machine string, entry int, format string, args ...any) {
	if r.tally(kind) {
		text := fmt.Sprintf(format, args...)
		finding := Finding{Kind: kind, Failure: kind.fails(), Machine: machine, Entry: entry, Text: text}
		r.Findings = append(r.Findings, finding)
	}
}

// refuseDate records that the policy does not hold at the audit's date.
func (r *Report) refuseDate(cause error) {
	if r.tally(Refused) {
		r.Findings = append(r.Findings, Finding{Kind: Refused, Failure: true, Text: cause.Error(), Cause: cause})
	}
}

// tally counts a finding, and reports whether there is room to list it.
func (r *Report) tally(kind Kind) bool {
	if kind.fails() {
		r.Failures++
		return r.Failures <= maxFindings
	}
	r.Notices++
	return r.Notices <= maxFindings
}

// A Machine is an enrolled TPM that signed batches of the log.
type Machine struct {
	Name         string            `json:"name"`
	Key          transcript.Digest `json:"attestation_key"`
	TPM          string            `json:"tpm"`
	Batches      int               `json:"batches"`
	Runs         []Run             `json:"runs"`
	Measurements []*Measurement    `json:"measurements"`
}

// A Run is the batches of one start of the monitor.
type Run struct {
	Start     string `json:"start"`
	Batches   int    `json:"batches"`
	Exchanges uint64 `json:"exchanges"`
	First     Moment `json:"first"`
	Last      Moment `json:"last"`
}

// A Moment is a batch's place in the log, in its run, and on its TPM's clock.
type Moment struct {
	Entry    int    `json:"entry"`
	Sequence uint64 `json:"sequence"`
	Clock    uint64 `json:"clock_ms"`
	Resets   uint32 `json:"reset_count"`
	Restarts uint32 `json:"restart_count"`
}

// A Measurement is one set of PCR values that a machine quoted, beside the
// reference that it matches or comes nearest to.
type Measurement struct {
	Reference string          `json:"reference"`
	Level     string          `json:"level,omitempty"` // empty unless the policy accepts it
	Matches   bool            `json:"matches"`
	Entries   int             `json:"entries"` // a batch that was copied twice counts twice
	Bank      quote.Bank      `json:"bank"`
	PCRs      []PCRComparison `json:"pcrs"`
}

// A PCRComparison sets a quoted value beside the policy's. It has no Reference
// where the policy does not pin the PCR, and no Value where the quote lacks it.
type PCRComparison struct {
	Index     uint8  `json:"index"`
	Value     string `json:"value"`
	Reference string `json:"reference,omitempty"`
}

// Differs reports whether the policy pins another value.
func (p PCRComparison) Differs() bool { return p.Reference != "" && p.Reference != p.Value }

// A Placement is where a saved receipt stands in the log.
type Placement struct {
	File     string    `json:"file"`
	Verified bool      `json:"verified"`
	Verdict  string    `json:"verdict"`              // or why it failed
	Time     time.Time `json:"client_time,omitzero"` // the client's own claim
	Entry    int       `json:"entry,omitempty"`      // 0: not in the log
	Machine  string    `json:"machine,omitempty"`
	Sequence uint64    `json:"sequence"`
	Index    uint64    `json:"index"`
	Size     uint64    `json:"batch_size"`
}

// A Dataset is a publisher's chain of statements.
type Dataset struct {
	Name      string    `json:"name"`
	Publisher string    `json:"publisher"`
	Versions  []Version `json:"versions"`
}

// A Version is one signed statement.
type Version struct {
	Version    uint64            `json:"version"`
	Commitment transcript.Digest `json:"commitment"`
	Expires    time.Time         `json:"expires"`
}
