package toolquote

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
)

// ErrReference is wrapped when PCRs are not those of a reference.
var ErrReference = errors.New("the PCRs do not match the reference")

// The last PCR that firmware and boot loaders measure into. A running system
// extends later ones, such as IMA's 10, and keeps its own logs for them.
const lastBootPCR = 9

// A Row is one PCR and what accounts for its value.
type Row struct {
	Bank      quote.Bank       `json:"bank"`
	Index     uint8            `json:"index"`
	Value     string           `json:"value"`
	Log       eventlog.Outcome `json:"event_log,omitempty"`
	Reference bool             `json:"in_reference,omitempty"`
}

// Compare checks PCR values against a log and a reference, either of which may
// be nil. The error names every PCR at fault, with its events.
func Compare(pcrs []quote.PCR, log *eventlog.Log, reference []quote.PCR) ([]Row, error) {
	required := answersFor(log, pcrs)
	rows := make([]Row, len(pcrs))
	var faults []error
	for i, pcr := range pcrs {
		row := Row{Bank: pcr.Bank, Index: pcr.Index, Value: fmt.Sprintf("%x", pcr.Value)}
		var logErr, referenceErr error
		row.Log, logErr = compareLog(pcr, log, required(pcr.Index))
		row.Reference, referenceErr = compareReference(pcr, reference)
		if fault := errors.Join(logErr, referenceErr); fault != nil {
			faults = append(faults, fmt.Errorf("%w%s", fault, listEvents(log, pcr.Register())))
		}
		rows[i] = row
	}

	if log != nil {
		faults = append(faults, checkLogCoverage(rows, log, required))
	}
	faults = append(faults, checkReferenceCoverage(pcrs, reference))
	return rows, errors.Join(faults...)
}

// compareReference reports whether the reference lists the PCR, with its value.
func compareReference(pcr quote.PCR, reference []quote.PCR) (matches bool, err error) {
	want := find(reference, pcr.Register())
	if want == nil {
		return false, nil
	}
	if !bytes.Equal(want, pcr.Value) {
		return false, fmt.Errorf("%w: %v is %x, not %x", ErrReference, pcr.Register(), pcr.Value, want)
	}
	return true, nil
}

// checkReferenceCoverage requires that each index of the reference was compared
// in some bank, since a reference may list several.
func checkReferenceCoverage(pcrs, reference []quote.PCR) error {
	compared := map[uint8]bool{}
	for _, pcr := range pcrs {
		if find(reference, pcr.Register()) != nil {
			compared[pcr.Index] = true
		}
	}
	var faults []error
	for _, want := range reference {
		if !compared[want.Index] {
			faults = append(faults,
				fmt.Errorf("%w: it lists %v, which the evidence does not cover", ErrReference, want.Register()))
		}
	}
	return errors.Join(faults...)
}

// compareLog gives no outcome if there is no log of the PCR's bank.
func compareLog(pcr quote.PCR, log *eventlog.Log, required bool) (eventlog.Outcome, error) {
	if log == nil || !slices.Contains(log.Banks, pcr.Bank) {
		return "", nil
	}
	outcome, _ := log.Compare(pcr)
	if outcome == eventlog.Unlogged && !required {
		return outcome, nil
	}
	err := log.Check([]quote.PCR{pcr})
	if err != nil && pcr.Index == lastBootPCR {
		err = fmt.Errorf("%w (some systems extend PCR 9 after the firmware's log ends)", err)
	}
	return outcome, err
}

// answersFor says which PCRs a log must explain even if it has no events for
// them. Otherwise, deleting a PCR's events would hide them. A dynamic launch keeps
// a log of its own, which answers only for the launch's first two PCRs. Only events
// of the PCRs being checked can show that it is one: any others may be made up.
func answersFor(log *eventlog.Log, pcrs []quote.PCR) func(index uint8) bool {
	dynamic := log != nil && slices.ContainsFunc(pcrs, func(p quote.PCR) bool {
		return eventlog.Dynamic(p.Index) && len(log.EventsOf(p.Register())) > 0
	})
	boot := !dynamic || slices.ContainsFunc(log.Events, func(e eventlog.Event) bool { return e.PCR <= lastBootPCR })
	return func(index uint8) bool {
		return (boot && index <= lastBootPCR) || (dynamic && (index == 17 || index == 18))
	}
}

// checkLogCoverage refuses a log that nothing authenticates, and an index that
// is given only in banks that the log lacks.
func checkLogCoverage(rows []Row, log *eventlog.Log, required func(uint8) bool) error {
	compared := map[uint8]bool{}
	for _, row := range rows {
		if row.Log != "" {
			compared[row.Index] = true
		}
	}
	for _, row := range rows {
		if required(row.Index) && !compared[row.Index] {
			return fmt.Errorf("%w: it has no %v digests for PCR %d, only %v",
				eventlog.ErrMismatch, row.Bank, row.Index, log.Banks)
		}
	}

	for _, row := range rows {
		if len(log.EventsOf(quote.Register{Bank: row.Bank, Index: row.Index})) > 0 {
			return nil
		}
	}
	return fmt.Errorf("%w: it has no event for any of these PCRs", eventlog.ErrMismatch)
}

func find(pcrs []quote.PCR, register quote.Register) []byte {
	if i := slices.IndexFunc(pcrs, func(p quote.PCR) bool { return p.Register() == register }); i >= 0 {
		return pcrs[i].Value
	}
	return nil
}

func listEvents(log *eventlog.Log, register quote.Register) string {
	if log == nil {
		return ""
	}
	var list strings.Builder
	for _, event := range log.EventsOf(register) {
		fmt.Fprintf(&list, "\n  %.8x… %v", event.Digest(register.Bank), event)
	}
	return list.String()
}
