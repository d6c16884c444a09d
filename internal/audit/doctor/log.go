package doctor

import (
	"errors"
	"io/fs"
	"os"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/secureboot"
	"github.com/argos/argos/transcript"
)

// checkLog names all in the firmware's log that enrolment would refuse.
func (r *Report) checkLog(path string, pcrs []transcript.PCR) (usable bool) {
	data, readable := r.readLog(path)
	if !readable {
		return false
	}
	events, err := enroll.BootEvents(data, pcrs)
	if err != nil {
		r.add("event log", Warning, LogUnusable, "%v", err)
		return false
	}

	r.add("event log", OK, NoCause, "leads to PCRs 2, 4 and 7, and shows no debug mode")
	r.checkSecureBoot(data, pcrs)
	r.checkDMA(events[7])
	r.listEvents("option ROM", OptionROM, events[2])
	r.listEvents("boot program", BootProgram, beforeSystem(events[4]))
	return true
}

func (r *Report) readLog(path string) (data []byte, readable bool) {
	if path == "" {
		r.add("event log", Warning, LogNotGiven, "none was given")
		return nil, false
	}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		r.add("event log", Warning, LogDenied, "%v", err)
	case err != nil:
		r.add("event log", Warning, LogUnusable, "%v", err)
	}
	return data, err == nil
}

// checkSecureBoot gives advice, which does not bear on the level.
func (r *Report) checkSecureBoot(data []byte, pcrs []transcript.PCR) {
	log, err := eventlog.Parse(data)
	if err != nil {
		return // enroll.BootEvents has said so
	}
	state := secureboot.Read(log, quote.PCRsOf(transcript.Quote{Bank: uint16(quote.SHA256), PCRs: pcrs}))
	switch state.Mode {
	case secureboot.On:
		r.add("Secure Boot", OK, SecureBootOn, "%v", state)
	case secureboot.Off:
		r.add("Secure Boot", OK, NoCause, "%v", state)
	default:
		r.add("Secure Boot", Warning, NoCause, "%v", state)
	}
}

func (r *Report) checkDMA(events []eventlog.Event) {
	dma := enroll.DMAEvents(events)
	if len(dma) == 0 {
		r.add("DMA protection", OK, NoCause, "the firmware does not report it as off, which does not prove it on")
		return
	}
	r.add("DMA protection", Warning, OpenToDMA,
		"the firmware reports it as off, with the event %x", dma[0].Digest(quote.SHA256))
}

// listEvents adds the events that an auditor would have to allow.
func (r *Report) listEvents(name string, cause Cause, events []eventlog.Event) {
	unexplained := enroll.Unexplained(events, nil)
	for _, event := range unexplained {
		r.add(name, Warning, NoCause, "%x: by the machine's word, %v", event.Digest(quote.SHA256), event)
	}
	if len(unexplained) > 0 { // they share one remedy
		r.Checks[len(r.Checks)-1].Cause = cause
	}
}

// beforeSystem leaves out the programs with which PCR 4 ends. They started the
// running system, and the appliance's image would take their place.
func beforeSystem(events []eventlog.Event) []eventlog.Event {
	end := len(events)
	for end > 0 && len(enroll.Unexplained(events[end-1:end], nil)) > 0 {
		end--
	}
	return events[:end]
}
