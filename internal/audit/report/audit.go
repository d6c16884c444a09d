package report

import (
	"cmp"
	"context"
	"crypto/sha256"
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

type audit struct {
	*Report
	policy   *verifier.Policy
	doc      *policyfile.Document
	machines map[transcript.Digest]*machine
	refusals []*refusal
}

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
	kind         Kind
	machine      string
	step         error
	first        error
	entry, count int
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
		a.find(Refused, "", 0, "the policy expired on %v; to audit as of an earlier date, give --at", a.doc.Expires)
	}
	for _, r := range a.refusals {
		a.find(r.kind, r.machine, r.entry, "%s: %s", count(r.count, "batch"), reason(r.first))
	}
	a.activity = make([]uint64, min(activityBins, a.Batches))
	for i := range a.doc.Machines {
		if m := a.machines[a.doc.Machines[i].Key()]; len(m.runs) > 0 {
			a.checkMachine(m)
			a.Machines = append(a.Machines, &m.Machine)
		}
	}
	for _, receipt := range in.Receipts {
		a.place(receipt)
	}
	a.checkPublications(append(a.withoutReplacedKeys(reader.Notes()), in.Notes...), in.Receipts)
	if a.Verified == 0 && a.Failures == 0 {
		a.find(Refused, "", 0, "the policy accepts none of the batches at this date; to audit as of another, give --at")
	}
	slices.SortStableFunc(a.Findings, func(x, y Finding) int {
		switch {
		case x.Failure && !y.Failure:
			return -1
		case y.Failure && !x.Failure:
			return 1
		}
		return cmp.Compare(x.Entry, y.Entry)
	})
	a.Passed = a.Failures == 0
	return a.Report, nil
}

func newAudit(policy *verifier.Policy, at time.Time) (*audit, error) {
	doc, err := policyfile.Read(policy.Bytes())
	if err != nil {
		return nil, err
	}
	a := &audit{policy: policy, doc: doc, machines: map[transcript.Digest]*machine{}, Report: &Report{
		Version: formatVersion, At: at.UTC().Truncate(time.Second),
		Policy:   Policy{Digest: sha256.Sum256(policy.Bytes()), Auditor: policy.Auditor(), Serial: policy.Serial()},
		Findings: []Finding{}, Machines: []*Machine{}, Receipts: []Placement{}, Datasets: []Dataset{},
	}}
	for i := range doc.Machines {
		enrolled := &doc.Machines[i]
		key, err := quote.ParseKey(enrolled.AK)
		if err != nil {
			return nil, err
		}
		a.machines[enrolled.Key()] = &machine{
			Machine: Machine{Name: enrolled.Name, Key: enrolled.Key(), TPM: enrolled.TPM},
			key:     key, states: doc.States(enrolled),
			byStart: map[[16]byte]*run{}, measurements: map[string]*Measurement{},
		}
	}
	return a, nil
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
	if c.quote == nil {
		if m == nil {
			a.refuse(Refused, "", verifier.ErrUnknownAK, c.err)
		} else {
			a.refuse(BadQuote, m.Name, verifier.ErrQuote, c.err)
		}
		return
	}

	measurement := m.measure(c)
	if c.err == nil {
		a.Virtual = a.Virtual || c.verdict.Virtual
		if a.Level == 0 || c.verdict.Level < a.Level {
			a.Level = c.verdict.Level
		}
	} else {
		a.refuseSigned(m, c.err, measurement.Matches)
	}
	head := &c.Batch.Head
	r := m.byStart[head.Start]
	if r == nil {
		r = &run{start: head.Start}
		m.byStart[head.Start], m.runs = r, append(m.runs, r)
	}
	r.links = append(r.links, link{
		Moment: Moment{a.Batches, head.Sequence, c.quote.Clock, c.quote.Resets, c.quote.Restarts},
		digest: c.head, previous: head.Previous, size: head.Size, accepted: c.err == nil,
	})
}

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
		a.refuse(Retired, m.Name, verifier.ErrExpired, fmt.Errorf("%w; the log does not show when they were made", err))
		return
	}
	a.refuse(Refused, m.Name, verifier.ErrFailed, err)
}

func (a *audit) refuse(kind Kind, machine string, step, err error) {
	i := slices.IndexFunc(a.refusals, func(r *refusal) bool { return r.machine == machine && errors.Is(r.step, step) })
	if i < 0 {
		i, a.refusals = len(a.refusals), append(a.refusals, &refusal{kind: kind, machine: machine, step: step, first: err, entry: a.Batches})
	}
	a.refusals[i].count++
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
			m.measurements[id], m.Measurements = measurement, append(m.Measurements, measurement)
		}
	}
	measurement.Entries++
	return measurement
}

func (m *machine) describe(q *transcript.Quote, verdict *verifier.Verdict) *Measurement {
	measurement := &Measurement{Bank: quote.Bank(q.Bank)}
	var pinned []transcript.PCR
	fewest := -1
	for _, state := range m.states {
		if state.Firmware.Bank != measurement.Bank || verdict != nil && state.Reference.Name != verdict.Reference {
			continue
		}
		if n := len(state.Differences(q.PCRs)); fewest < 0 || n <= fewest {
			fewest, pinned, measurement.Reference = n, state.PCRs, state.Reference.Name
		}
	}
	measurement.Matches = fewest == 0
	if verdict != nil {
		measurement.Level = verdict.Level.String()
	}
	for index := range uint8(24) {
		value, reference := policyfile.Value(q.PCRs, index), policyfile.Value(pinned, index)
		if value != nil || reference != nil {
			measurement.PCRs = append(measurement.PCRs, PCR{index, fmt.Sprintf("%x", value), fmt.Sprintf("%x", reference)})
		}
	}
	return measurement
}

// reason drops the words with which every error of the verifier starts.
func reason(err error) string {
	return strings.TrimPrefix(err.Error(), verifier.ErrFailed.Error()+": ")
}
