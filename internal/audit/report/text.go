package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/verifier"
)

// maxShown bounds each list of runs or versions in a page or on a terminal. The JSON has all.
const maxShown = 50

// count writes a number with its noun, as in "1,024 batches".
func count[N int | uint64](n N, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func number[N int | uint64](n N) string { return humanize.Comma(int64(min(uint64(n), math.MaxInt64))) }

func duration(milliseconds uint64) string {
	d := time.Duration(min(milliseconds, math.MaxInt64/1_000_000)) * time.Millisecond
	if d > time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

func newest[T any](list []T) []T { return list[max(0, len(list)-maxShown):] }

// Summary is the verdict in one line.
func (r *Report) Summary() string {
	if !r.Passed {
		return fmt.Sprintf("%s (%s) in a log of %s",
			count(r.Failures, "failure"), strings.Join(r.failedKinds(), ", "), count(r.Batches, "batch"))
	}
	tpm := "TPM chip"
	switch {
	case r.Virtual:
		tpm = "virtual TPM"
	case r.FirmwareTPM:
		tpm = "firmware TPM"
	}
	line := fmt.Sprintf("%s with %s verified at level %v (%s)",
		count(r.Verified, "batch"), count(r.Exchanges, "exchange"), r.Level, tpm)
	if len(r.Receipts) > 0 {
		line += ", " + count(len(r.Receipts), "receipt") + " placed"
	}
	if r.Notices > 0 {
		line += ", " + count(r.Notices, "notice")
	}
	if len(r.Exceptions) > 0 {
		line += "; exceptions: " + strings.Join(r.Exceptions, "; ")
	}
	return line
}

func (r *Report) failedKinds() []string {
	var kinds []string
	for _, f := range r.Findings {
		if f.Failure && !slices.Contains(kinds, string(f.Kind)) {
			kinds = append(kinds, string(f.Kind))
		}
	}
	return kinds
}

// Caveat says who could have forged all that the report found to be in order.
func (r *Report) Caveat() string {
	switch r.Level {
	case verifier.Measured:
		if r.Virtual {
			return "Whoever runs the hypervisor behind a virtual TPM could forge this evidence, " +
				"as could someone who breaks the firmware, the kernel or Argos."
		}
		return "Someone who breaks the firmware, the kernel or Argos, or tampers with the hardware, " +
			"could still forge this evidence."
	case verifier.Host:
		return "At level host, root on the server, or anyone who may use its TPM, could forge this evidence."
	case verifier.Development:
		return "At level development, anyone on the server could forge this evidence."
	}
	return "The policy accepts none of these batches."
}

// Unlisted counts the findings that are past the limit.
func (r *Report) Unlisted() int { return r.Failures + r.Notices - len(r.Findings) }

// Elapsed is the time between the run's first and last quotes, by the TPM's clock.
func (r Run) Elapsed() string {
	if r.Last.Resets != r.First.Resets || r.Last.Clock < r.First.Clock {
		return "unknown"
	}
	return duration(r.Last.Clock - r.First.Clock)
}

// Place says where the receipt is in the log.
func (p Placement) Place() string {
	switch {
	case !p.Verified:
		return "not verified"
	case p.Entry == 0:
		return "not in the log"
	}
	return fmt.Sprintf("entry %d: exchange %d of %d in batch %d", p.Entry, p.Index+1, p.Size, p.Sequence)
}

// WriteJSON writes the whole report.
func (r *Report) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(r)
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	t := terminal{bufio.NewWriter(w)}
	verdict := "FAILED"
	if r.Passed {
		verdict = "PASSED"
	}
	t.line(verdict + ": " + r.Summary())
	t.line(r.Caveat())
	t.linef("Checked as of %s against policy %.16s.", r.At.Format(time.RFC3339), r.Policy.Digest)

	if len(r.Findings) > 0 {
		t.heading("Findings")
	}
	for _, f := range r.Findings {
		t.finding(f)
	}
	if r.Unlisted() > 0 {
		t.linef("  and %d more", r.Unlisted())
	}

	for _, m := range r.Machines {
		t.machine(m)
	}
	for _, d := range r.Datasets {
		t.dataset(d)
	}

	if len(r.Receipts) > 0 {
		t.heading("Receipts")
	}
	for _, p := range r.Receipts {
		t.linef("  %s: %s; %s", p.File, p.Place(), p.Verdict)
	}
	return t.out.Flush()
}

// A terminal writes lines with their control characters made harmless, since
// they may quote the server. An error shows when out is flushed.
type terminal struct {
	out *bufio.Writer
}

func (t terminal) line(text string) { fmt.Fprintln(t.out, safetext.Line(text)) }

func (t terminal) linef(format string, args ...any) { t.line(fmt.Sprintf(format, args...)) }

func (t terminal) heading(text string) {
	t.line("")
	t.line(text)
}

func (t terminal) finding(f Finding) {
	severity := "notice"
	if f.Failure {
		severity = "FAILURE"
	}
	var where string
	if f.Entry > 0 {
		where = fmt.Sprintf(" at entry %d", f.Entry)
	}
	if f.Machine != "" {
		where += " on " + f.Machine
	}
	t.linef("  %-7s %s%s: %s", severity, f.Kind, where, f.Text)
}

func (t terminal) machine(m *Machine) {
	t.heading(fmt.Sprintf("Machine %s (%s TPM): %s in %s",
		m.Name, m.TPM, count(m.Batches, "batch"), count(len(m.Runs), "run")))
	for _, run := range newest(m.Runs) {
		t.linef("  run %.8s: %s, %s, TPM time %s",
			run.Start, span(run.First.Sequence, run.Last.Sequence), count(run.Exchanges, "exchange"), run.Elapsed())
	}
	for _, measurement := range m.Measurements {
		t.measurement(measurement)
	}
}

func (t terminal) measurement(m *Measurement) {
	relation := "differ from"
	if m.Matches {
		relation = "match"
	}
	t.linef("  the %v PCRs of %s %s reference %s", m.Bank, count(m.Entries, "entry"), relation, m.Reference)
	for _, pcr := range m.PCRs {
		if pcr.Differs() {
			t.linef("    PCR %d is %q, not %q", pcr.Index, pcr.Value, pcr.Reference)
		}
	}
}

func (t terminal) dataset(d Dataset) {
	t.heading(fmt.Sprintf("Dataset %s: %s", d.Name, count(len(d.Versions), "signed statement")))
	for _, v := range newest(d.Versions) {
		t.linef("  version %d: %v, expires %s", v.Version, v.Commitment, v.Expires.UTC().Format(time.RFC3339))
	}
}
