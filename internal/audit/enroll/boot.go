package enroll

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
)

// An event's type and text are unauthenticated, so events are judged by their
// digests alone. These are the digests of data that the TCG PC Client firmware
// profile defines, and that is no program. The separator that reports a
// measuring error, 1, is left out.
var (
	harmless = digestsOf(
		"\x00\x00\x00\x00", "\xff\xff\xff\xff",
		"Calling EFI Application from Boot Option", "Returning from EFI Application from Boot Option",
	)
	debugMode = digestsOf("UEFI Debug Mode", "UEFI Debug Mode\x00")
	// Windows asks firmware for this event in PCR 7. Its absence proves nothing.
	openToDMA = digestsOf("DMA Protection Disabled", "DMA Protection Disabled\x00")
)

func digestsOf(texts ...string) []transcript.Digest {
	var digests []transcript.Digest
	for _, text := range texts {
		digests = append(digests, sha256.Sum256([]byte(text)))
	}
	return digests
}

// checkBoot requires that the firmware ran nothing but one of the images and
// what the auditor allows, and returns PCR 4 as it was before that image.
func checkBoot(rawLog []byte, q transcript.Quote, references []policyfile.Reference, allowed []Listed) ([]byte, error) {
	if quote.Bank(q.Bank) != quote.SHA256 {
		return nil, errors.New("the machine has no SHA-256 PCRs, which an image needs")
	}
	if policyfile.Initial(policyfile.Value(q.PCRs, 0)) || policyfile.Initial(policyfile.Value(q.PCRs, 4)) {
		return nil, errors.New("no firmware has measured into PCR 0 and PCR 4, so the machine did not boot the image")
	}
	if len(rawLog) == 0 {
		return nil, errors.New("the machine has no event log, so nothing explains its PCR 2 and PCR 4")
	}

	events, err := BootEvents(rawLog, q.PCRs)
	if err != nil {
		return nil, err
	}
	before, booted := beforeImage(events[4], references)
	if !booted {
		return nil, errors.New(
			"PCR 4 does not end with an image of the policy and its kernel, so the machine booted something else")
	}
	if err := checkExplained(slices.Concat(events[2], before), allowed); err != nil {
		return nil, err
	}
	if err := checkDMA(events[7], allowed); err != nil {
		return nil, err
	}

	value := make([]byte, sha256.Size)
	for _, event := range before {
		value = quote.SHA256.Sum(value, event.Digest(quote.SHA256))
	}
	return value, nil
}

func checkExplained(events []eventlog.Event, allowed []Listed) error {
	unknown := Unexplained(events, allowed)
	if len(unknown) == 0 {
		return nil
	}
	var list strings.Builder
	for _, event := range unknown {
		fmt.Fprintf(&list, "\n  PCR %d: %v, which the machine describes as %v", event.PCR, digestOf(event), event)
	}
	return fmt.Errorf("%w:%s", ErrUnknownEvents, &list)
}

func checkDMA(events []eventlog.Event, allowed []Listed) error {
	for _, event := range Unexplained(events, allowed) {
		if digest := digestOf(event); slices.Contains(openToDMA, digest) {
			return &DMAError{Event: digest}
		}
	}
	return nil
}

// BootEvents returns the events of PCRs 2, 4 and 7, if the log leads to their
// SHA-256 values and the firmware is not in debug mode.
func BootEvents(rawLog []byte, pcrs []transcript.PCR) (map[uint8][]eventlog.Event, error) {
	log, err := eventlog.Parse(rawLog)
	if err != nil {
		return nil, err
	}
	events := map[uint8][]eventlog.Event{}
	for _, index := range []uint8{2, 4, 7} {
		pcr := quote.PCR{Bank: quote.SHA256, Index: index, Value: policyfile.Value(pcrs, index)}
		if err := log.Check([]quote.PCR{pcr}); err != nil {
			return nil, err
		}
		events[index] = log.EventsOf(pcr.Register())
	}

	for _, event := range events[7] {
		if slices.Contains(debugMode, digestOf(event)) {
			return nil, errors.New(
				"PCR 7 shows that the firmware is in debug mode, in which a debugger can change anything")
		}
	}
	return events, nil
}

// Unexplained returns the events that are neither harmless nor allowed.
func Unexplained(events []eventlog.Event, allowed []Listed) []eventlog.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e eventlog.Event) bool {
		return slices.Contains(harmless, digestOf(e)) || lookUp(allowed, digestOf(e)) != nil
	})
}

func digestOf(e eventlog.Event) (digest transcript.Digest) {
	copy(digest[:], e.Digest(quote.SHA256))
	return digest
}

// beforeImage cuts the applications of a reference's image off the end of PCR 4's events.
func beforeImage(events []eventlog.Event, references []policyfile.Reference) (before []eventlog.Event, found bool) {
	hasDigest := func(e eventlog.Event, d transcript.Digest) bool { return digestOf(e) == d }
	for _, reference := range references {
		if reference.Image == nil {
			continue
		}
		cut := len(events) - len(reference.Image.Applications)
		if cut >= 0 && slices.EqualFunc(events[cut:], reference.Image.Applications, hasDigest) {
			return events[:cut], true
		}
	}
	return nil, false
}
