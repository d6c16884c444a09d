package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

const (
	activityBins    = 120
	maxMeasurements = 32 // of one machine; more are checked but not listed
)

// An audit is a report in the making.
type audit struct {
	*Report
	policy   *verifier.Policy
	doc      *policyfile.Document
	machines map[transcript.Digest]*machine
	refusals []*refusal
}

// A machine is an enrolled TPM, with what the log has shown of it so far.
type machine struct {
	Machine
	key          *quote.Key
	states       []policyfile.State
	runs         []*run // in order of first appearance
	byStart      map[[16]byte]*run
	measurements map[string]*Measurement
}

// A refusal stands for all the batches of a machine that failed one check.
type refusal struct {
	kind    Kind
	machine string
	step    error // the verifier's error for the check
	first   error // why the first batch failed
	entry   int   // of that batch
	count   int
}

// Input is what an audit looks at.
type Input struct {
	At       time.Time
	Log      io.Reader
	Receipts []Receipt
	Notes    [][]byte // publishers' notes beyond those in the log
}

// Audit checks the input against the policy. What is wrong with the evidence is
// in the report: an error means that there could be no audit.
// It keeps about 120 bytes a batch.
func Audit(ctx context.Context, policy *verifier.Policy, in Input) (*Report, error) {
	a, err := newAudit(policy, in.At)
	if err != nil {
		return nil, err
	}
	reader := batchlog.NewReader(in.Log)
	if err := a.scan(ctx, reader); err != nil {
		return nil, err
	}
	if a.Batches == 0 && a.Failures == 0 {
		return nil, errors.New("the log holds no batch yet")
	}

	if a.doc.Expires.Passed(a.At) {
		a.refuseDate(fmt.Errorf("%w on %v", ErrPolicyExpired, a.doc.Expires))
	}
	for _, r := range a.refusals {
		a.find(r.kind, r.machine, r.entry, "%s: %s", count(r.count, "batch"), reason(r.first))
	}
	a.checkMachines()
	for _, receipt := range in.Receipts {
		a.checkReceipt(receipt)
	}
	notes := append(a.withoutReplacedKeys(reader.Notes()), in.Notes...)
	a.checkPublications(notes, in.Receipts)
	if a.Verified == 0 && a.Failures == 0 {
		a.refuseDate(ErrNoneInForce)
	}

	slices.SortStableFunc(a.Findings, failuresFirst)
	a.Passed = a.Failures == 0
	return a.Report, nil
}

// failuresFirst orders findings by severity, and then by their place in the log.
func failuresFirst(x, y Finding) int {
	switch {
	case x.Failure && !y.Failure:
		return -1
	case y.Failure && !x.Failure:
		return 1
	}
	return cmp.Compare(x.Entry, y.Entry)
}

func newAudit(policy *verifier.Policy, at time.Time) (*audit, error) {
	doc, err := policyfile.Read(policy.Bytes())
	if err != nil {
		return nil, err
	}
	machines := map[transcript.Digest]*machine{}
	for i := range doc.Machines {
		enrolled := &doc.Machines[i]
		key, err := quote.ParseKey(enrolled.AK)
		if err != nil {
			return nil, err
		}
		machines[enrolled.Key()] = &machine{
			Machine:      Machine{Name: enrolled.Name, Key: enrolled.Key(), TPM: enrolled.Kind()},
			key:          key,
			states:       doc.States(enrolled),
			byStart:      map[[16]byte]*run{},
			measurements: map[string]*Measurement{},
		}
	}

	report := &Report{
		Version: formatVersion,
		At:      at.UTC().Truncate(time.Second),
		Policy:  Policy{Digest: sha256.Sum256(policy.Bytes()), Auditor: policy.Auditor(), Serial: policy.Serial()},
		// An empty list is [] in the JSON form, and never null.
		Findings: []Finding{},
		Machines: []*Machine{},
		Receipts: []Placement{},
		Datasets: []Dataset{},
	}
	return &audit{Report: report, policy: policy, doc: doc, machines: machines}, nil
}

// add takes the next entry of the log.
func (a *audit) add(c *checked) {
	a.Batches++
	if c.Break == batchlog.Rewritten {
		a.find(Fork, "", a.Batches, "%s: it was edited, or restored from a backup", c.Break)
	} else if c.Break != "" {
		a.find(LogBreak, "", a.Batches, "%s", c.Break)
	}

	m := a.machines[c.Batch.Quote.Key]
	if m == nil {
		a.refuse(Refused, "", verifier.ErrUnknownAK, c.err)
		return
	}
	if c.quote == nil {
		a.refuse(BadQuote, m.Name, verifier.ErrQuote, c.err)
		return
	}

	measurement := m.measure(c)
	if c.err == nil {
		a.accept(c.verdict)
	} else {
		a.refuseSigned(m, c.err, measurement.Matches)
	}
	m.addLink(c, a.Batches)
}

// accept lowers the report's level to that of a verified batch.
func (a *audit) accept(verdict *verifier.Verdict) {
	switch {
	case verdict.FirmwareTPM:
		a.FirmwareTPM = true
	case verdict.Virtual:
		a.Virtual = true
	}
	if exceptions := verdict.Exceptions(); exceptions != "" && !slices.Contains(a.Exceptions, exceptions) {
		a.Exceptions = append(a.Exceptions, exceptions)
	}
	if a.Level == 0 || verdict.Level < a.Level {
		a.Level = verdict.Level
	}
}

// refuseSigned counts a batch that an enrolled TPM signed and the policy refuses.
// matches says whether its PCRs are those of some reference.
func (a *audit) refuseSigned(m *machine, err error, matches bool) {
	if errors.Is(err, verifier.ErrExpired) && !matches {
		err = fmt.Errorf("%w: machine %s matches no reference", verifier.ErrPCRs, m.Name)
	}
	for _, step := range []error{verifier.ErrRevoked, verifier.ErrPCRs, verifier.ErrLevel} {
		if errors.Is(err, step) {
			a.refuse(Refused, m.Name, step, err)
			return
		}
	}
	if errors.Is(err, verifier.ErrExpired) {
		// A log outlives upgrades, and nothing in it is dated.
		undated := fmt.Errorf("%w; the log does not show when they were made", err)
		a.refuse(Retired, m.Name, verifier.ErrExpired, undated)
		return
	}
	a.refuse(Refused, m.Name, verifier.ErrFailed, err)
}

// refuse counts the newest batch with the machine's others that failed the same step.
func (a *audit) refuse(kind Kind, machine string, step, err error) {
	for _, r := range a.refusals {
		if r.machine == machine && errors.Is(r.step, step) {
			r.count++
			return
		}
	}
	r := &refusal{kind: kind, machine: machine, step: step, first: err, entry: a.Batches, count: 1}
	a.refusals = append(a.refusals, r)
}

// measure counts a signed batch under its set of PCR values.
func (m *machine) measure(c *checked) *Measurement {
	q := &c.Batch.Quote
	id := fmt.Sprint(q.Bank) + string(c.quote.PCRDigest)
	for _, pcr := range q.PCRs {
		id += string(rune(pcr.Index))
	}
	measurement := m.measurements[id]
	if measurement == nil {
		measurement = m.describe(q, c.verdict)
		if len(m.Measurements) < maxMeasurements {
			m.measurements[id] = measurement
			m.Measurements = append(m.Measurements, measurement)
		}
	}
	measurement.Entries++
	return measurement
}

// describe sets a quote's PCRs beside those of the nearest state. verdict is nil
// if the policy refuses the quote.
func (m *machine) describe(q *transcript.Quote, verdict *verifier.Verdict) *Measurement {
	measurement := &Measurement{Bank: quote.Bank(q.Bank)}
	if verdict != nil {
		measurement.Level = verdict.Level.String()
	}
	var pinned []transcript.PCR
	if state, differences := m.nearestState(q, verdict); state != nil {
		pinned = state.PCRs
		measurement.Reference = state.Reference.Name
		measurement.Matches = differences == 0
	}

	for index := range uint8(24) {
		value, reference := policyfile.Value(q.PCRs, index), policyfile.Value(pinned, index)
		if value == nil && reference == nil {
			continue
		}
		measurement.PCRs = append(measurement.PCRs, PCRComparison{
			Index:     index,
			Value:     hex.EncodeToString(value),
			Reference: hex.EncodeToString(reference),
		})
	}
	return measurement
}

// nearestState returns the last of the states that differ from the quote in the
// fewest PCRs, or nil. With a verdict, only its reference's states count.
func (m *machine) nearestState(q *transcript.Quote, verdict *verifier.Verdict) (nearest *policyfile.State, fewest int) {
	for i := range m.states {
		state := &m.states[i]
		if state.Firmware.Bank != quote.Bank(q.Bank) {
			continue
		}
		if verdict != nil && state.Reference.Name != verdict.Reference {
			continue
		}
		if n := len(state.Differences(q.PCRs)); nearest == nil || n <= fewest {
			nearest, fewest = state, n
		}
	}
	return nearest, fewest
}

// reason drops the words with which every error of the verifier starts.
func reason(err error) string {
	return strings.TrimPrefix(err.Error(), verifier.ErrFailed.Error()+": ")
}
