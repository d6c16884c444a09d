package eventlog

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/argos/argos/internal/attest/quote"
)

// ErrMismatch is wrapped when a log does not lead to a PCR's value.
var ErrMismatch = errors.New("the event log does not lead to the PCR values")

// Dynamic reports whether a PCR belongs to the dynamic launch. Such a PCR holds
// all ones from boot, and only a launch can set it to zero.
func Dynamic(index uint8) bool { return 17 <= index && index <= 22 }

// EventsOf lists the events that extended a register.
func (l *Log) EventsOf(r quote.Register) []Event {
	var events []Event
	for _, event := range l.Events {
		if event.PCR == r.Index && event.Digest(r.Bank) != nil {
			events = append(events, event)
		}
	}
	return events
}

// Replay computes, in order of index, each PCR of the bank that has events.
func (l *Log) Replay(bank quote.Bank) []quote.PCR {
	var pcrs []quote.PCR
	for index := range uint8(registers) {
		if value := l.replay(quote.Register{Bank: bank, Index: index}); value != nil {
			pcrs = append(pcrs, quote.PCR{Bank: bank, Index: index, Value: value})
		}
	}
	return pcrs
}

// replay is nil for a register without events.
func (l *Log) replay(r quote.Register) []byte {
	events := l.EventsOf(r)
	if len(events) == 0 || r.Bank.Size() == 0 {
		return nil
	}
	value := l.start(r)
	for _, event := range events {
		value = r.Bank.Sum(value, event.Digest(r.Bank))
	}
	return value
}

func (l *Log) start(r quote.Register) []byte {
	value := make([]byte, r.Bank.Size())
	if r.Index == 0 && len(value) > 0 {
		value[len(value)-1] = l.Locality
	}
	return value
}

// An Outcome is how a PCR's value relates to a log.
type Outcome string

// The outcomes of Compare.
const (
	Matches Outcome = "matches"
	// MatchesAfterExit is PCR 5 on firmware that measures the two
	// ExitBootServices actions and leaves them out of its log.
	MatchesAfterExit Outcome = "matches after the ExitBootServices events that the firmware left out"
	// Untouched has no events and still holds its first value.
	Untouched Outcome = "never extended"
	// Unlogged was extended, and the log has no event for it.
	Unlogged Outcome = "extended, with no event in the log"
	Differs  Outcome = "differs"
)

// Compare gives the outcome for a PCR, and the replayed value if it has events.
func (l *Log) Compare(pcr quote.PCR) (Outcome, []byte) {
	replayed := l.replay(pcr.Register())
	switch {
	case replayed == nil && l.untouched(pcr):
		return Untouched, nil
	case replayed == nil:
		return Unlogged, nil
	case bytes.Equal(replayed, pcr.Value):
		return Matches, replayed
	case pcr.Index == 5 && exitedTo(pcr, replayed):
		return MatchesAfterExit, replayed
	}
	return Differs, replayed
}

// untouched reports whether a PCR still holds its first value.
func (l *Log) untouched(pcr quote.PCR) bool {
	if len(pcr.Value) == 0 {
		return false
	}
	if bytes.Equal(pcr.Value, l.start(pcr.Register())) {
		return true
	}
	return Dynamic(pcr.Index) && bytes.Equal(pcr.Value, bytes.Repeat([]byte{0xff}, pcr.Bank.Size()))
}

// exitedTo reports whether the actions of ExitBootServices, succeeding at the
// first or second try, lead from the replayed value to the PCR's.
func exitedTo(pcr quote.PCR, replayed []byte) bool {
	const (
		invoked   = "Exit Boot Services Invocation"
		failed    = "Exit Boot Services Returned with Failure"
		succeeded = "Exit Boot Services Returned with Success"
	)
	leadToValue := func(actions ...string) bool {
		value := replayed
		for _, action := range actions {
			value = pcr.Bank.Sum(value, pcr.Bank.Sum([]byte(action)))
		}
		return bytes.Equal(value, pcr.Value)
	}
	return leadToValue(invoked, succeeded) || leadToValue(invoked, failed, invoked, succeeded)
}

// Check requires the log to account for every one of pcrs. A PCR without
// events passes only if it was never extended.
func (l *Log) Check(pcrs []quote.PCR) error {
	for _, pcr := range pcrs {
		outcome, replayed := l.Compare(pcr)
		switch outcome {
		case Differs:
			return fmt.Errorf("%w: %v is %x, and its events give %x", ErrMismatch, pcr.Register(), pcr.Value, replayed)
		case Unlogged:
			return fmt.Errorf("%w: %v was %s", ErrMismatch, pcr.Register(), outcome)
		}
	}
	return nil
}
