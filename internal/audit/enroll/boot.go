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
	"github.com/argos/argos/internal/audit/secureboot"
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

// maxListedEvents bounds an error message. One real server has 32.
const maxListedEvents = 500

// A boot is what the event log shows of how an image was started.
type boot struct {
	beforeImage []byte // PCR 4 as it was then
	kernelless  bool   // PCR 4 lacks the image's kernel, as it does under Secure Boot
	allowed     []policyfile.Event
}

// checkBoot requires that the firmware ran nothing but one of the images and
// what the auditor allows.
func checkBoot(rawLog []byte, q transcript.Quote, references []policyfile.Reference, allowed []Listed) (boot, error) {
	if quote.Bank(q.Bank) != quote.SHA256 {
		return boot{}, errors.New("the machine has no SHA-256 PCRs, which an image needs")
	}
	if policyfile.Initial(policyfile.Value(q.PCRs, 0)) || policyfile.Initial(policyfile.Value(q.PCRs, 4)) {
		return boot{}, errors.New(
			"no firmware has measured into PCR 0 and PCR 4, so the machine did not boot the image")
	}
	if len(rawLog) == 0 {
		return boot{}, errors.New("the machine has no event log, so nothing explains its PCR 2 and PCR 4")
	}

	events, err := BootEvents(rawLog, q.PCRs)
	if err != nil {
		return boot{}, err
	}
	count := imageEvents(events[4], references)
	if count == 0 {
		return boot{}, errors.New(
			"PCR 4 does not end with an image of the policy, so the machine booted something else")
	}
	before := events[4][:len(events[4])-count]
	programs := slices.Concat(events[2], before)
	dma := DMAEvents(events[7])
	b := boot{kernelless: count == 1}
	if err := errors.Join(checkExplained(programs, allowed), checkDMA(dma, allowed)); err != nil {
		return b, err
	}

	b.allowed = exceptions(slices.Concat(programs, dma), allowed)
	b.beforeImage = make([]byte, sha256.Size)
	for _, event := range before {
		b.beforeImage = quote.SHA256.Sum(b.beforeImage, event.Digest(quote.SHA256))
	}
	return b, nil
}

func checkExplained(events []eventlog.Event, allowed []Listed) error {
	unknown := Unexplained(events, allowed)
	if len(unknown) == 0 {
		return nil
	}
	var list strings.Builder
	for _, event := range unknown[:min(len(unknown), maxListedEvents)] {
		fmt.Fprintf(&list, "\n  PCR %d: %v, by the operator's word %v", event.PCR, digestOf(event), event)
	}
	if len(unknown) > maxListedEvents {
		fmt.Fprintf(&list, "\n  and %d more", len(unknown)-maxListedEvents)
	}
	return fmt.Errorf("%w (the TPM attests the digests; each type and device path is only the operator's word):%s",
		ErrUnknownEvents, &list)
}

// DMAEvents returns those of PCR 7's events that say that DMA protection is off.
func DMAEvents(events []eventlog.Event) []eventlog.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e eventlog.Event) bool {
		return !slices.Contains(openToDMA, digestOf(e))
	})
}

func checkDMA(dma []eventlog.Event, allowed []Listed) error {
	if unknown := Unexplained(dma, allowed); len(unknown) > 0 {
		return &DMAError{Event: digestOf(unknown[0])}
	}
	return nil
}

// exceptions lists, once each, the events that pass only because the auditor allows them.
func exceptions(events []eventlog.Event, allowed []Listed) []policyfile.Event {
	var list []policyfile.Event
	for _, event := range Unexplained(events, nil) {
		digest := digestOf(event)
		entry := policyfile.Event{PCR: event.PCR, Digest: digest, Name: lookUp(allowed, digest).Name}
		if slices.Contains(openToDMA, digest) {
			entry.Name = "DMA protection is off"
		}
		if !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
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

// imageEvents counts the events of a reference's image with which PCR 4 ends:
// the image and its kernel, the image alone, or none.
func imageEvents(events []eventlog.Event, references []policyfile.Reference) int {
	hasDigest := func(e eventlog.Event, d transcript.Digest) bool { return digestOf(e) == d }
	for _, reference := range references {
		if reference.Image == nil {
			continue
		}
		applications := reference.Image.Applications
		for _, count := range []int{len(applications), 1} {
			cut := len(events) - count
			if cut >= 0 && slices.EqualFunc(events[cut:], applications[:count], hasDigest) {
				return count
			}
		}
	}
	return 0
}

// secureBootOf returns nil if there is no log that can be read.
func secureBootOf(rawLog []byte, q transcript.Quote) *secureboot.State {
	log, err := eventlog.Parse(rawLog)
	if err != nil {
		return nil
	}
	return new(secureboot.Read(log, quote.PCRsOf(q)))
}
