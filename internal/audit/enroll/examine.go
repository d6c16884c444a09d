package enroll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// An examiner checks machines one at a time, and puts those that pass in its report.
type examiner struct {
	doc     *policyfile.Document
	options Options
	fleet   bool // there are several workers to examine
	report  *Report
}

func (e *examiner) examineWorker(ctx context.Context, worker *transport.Client) error {
	c, err := readClaim(ctx, worker, e.options.EKs)
	if err != nil && e.fleet && len(e.options.EKs) > 0 {
		// This matters only if a listed machine stays missing.
		e.warn(fmt.Sprintf("worker %q is left out: %s", worker.Worker, reason(err)))
		return nil
	}
	if err != nil {
		return err
	}

	for _, known := range e.doc.Machines {
		if known.Revoked && known.HasAnyEK(c.tpm.fingerprints) {
			return refusal("this is the TPM of machine %s, which the policy revokes", known.Name)
		}
	}
	machine, err := c.tpm.prove(ctx, worker, c.listed, e.options)
	if err != nil {
		return err
	}
	found := Found{Machine: machine, code: c.listed.code, eks: c.tpm.fingerprints}
	return e.examineSoftware(ctx, worker, found, c.probe)
}

// examineSoftware learns the machine's firmware from a fresh quote, and checks
// that quote under the policy as it would be with the machine enrolled.
func (e *examiner) examineSoftware(
	ctx context.Context, worker *transport.Client, found Found, probe *transcript.Receipt,
) error {
	// The probe's PCRs are only a claim until the verifier passes them below.
	q := probe.Batch.Quote
	var (
		started boot
		bootErr error
	)
	if slices.ContainsFunc(e.doc.References, hasImage) {
		log, err := worker.EventLog(ctx)
		if err != nil && wire.CodeOf(err) != wire.NotFound {
			return err
		}
		started, bootErr = checkBoot(log, q, e.doc.References, e.options.AllowedEvents)
		found.SecureBoot = secureBootOf(log, q)
	} else if log, err := worker.EventLog(ctx); err == nil { // only for the report
		found.SecureBoot = secureBootOf(log, q)
	}
	found.Machine.Firmware = []policyfile.Firmware{firmwareOf(q, started)}
	found.kernelless = started.kernelless

	policy, entry, err := trialPolicy(e.doc, found, e.options.Now)
	if err != nil {
		return err
	}
	found.Verdict, err = e.verifyBatch(policy, probe.Batch, bootErr)
	if errors.Is(err, verifier.ErrLevel) && entry.UsesSHA1() {
		return fmt.Errorf("%w; its attestation key uses SHA-1, which never reaches level measured", err)
	}
	if err != nil {
		return err
	}
	if probe.CheckInclusion() != nil {
		return refusal("the quote is not for our fresh nonce, so it may be an old one")
	}

	if _, err := policy.Verify(probe, verifier.Dataset{}, e.options.Now); err != nil {
		e.warn(fmt.Sprintf("queries to machine %s will fail: %s", entry.Name, reason(err)))
	}
	found.OnTrust = found.Verdict.Level == verifier.Measured && !entry.Noted(policyfile.NoteCode)
	e.report.Machines = append(e.report.Machines, found)
	return nil
}

// verifyBatch verifies the probe's batch. A failed boot check is excused only
// if the machine passes under a reference that is no image.
func (e *examiner) verifyBatch(
	policy *verifier.Policy, batch transcript.Batch, bootErr error,
) (*verifier.Verdict, error) {
	verdict, err := policy.VerifyBatch(batch, e.options.Now)
	if bootErr == nil {
		return verdict, err
	}
	switch {
	case errors.Is(err, verifier.ErrLevel):
		return nil, refusal("%w", bootErr)
	case errors.Is(err, verifier.ErrPCRs):
		return nil, fmt.Errorf("%w\n%w", err, bootErr)
	case err != nil:
		return nil, err
	case namesImage(e.doc, verdict.Reference):
		return nil, refusal("%w", bootErr)
	}
	return verdict, nil
}

func (e *examiner) warn(text string) {
	e.report.Warnings = append(e.report.Warnings, text)
}

func hasImage(r policyfile.Reference) bool { return r.Image != nil }

func namesImage(doc *policyfile.Document, name string) bool {
	return slices.ContainsFunc(doc.References, func(r policyfile.Reference) bool {
		return r.Name == name && hasImage(r)
	})
}

// firmwareOf records no PCRs when PCR 0 was never extended: anyone could give
// such a bank any values.
func firmwareOf(q transcript.Quote, b boot) policyfile.Firmware {
	firmware := policyfile.Firmware{Bank: quote.Bank(q.Bank), BeforeImage: b.beforeImage, AllowedEvents: b.allowed}
	if policyfile.Initial(policyfile.Value(q.PCRs, 0)) {
		return firmware
	}
	firmware.PCRs = map[uint8]policyfile.Hex{}
	for _, index := range policyfile.FirmwarePCRs {
		firmware.PCRs[index] = policyfile.Value(q.PCRs, index)
	}
	return firmware
}

// trialPolicy returns the policy as it would be after enrolment, less all other
// TPMs, and the machine's entry in it.
func trialPolicy(
	doc *policyfile.Document, found Found, now time.Time,
) (*verifier.Policy, *policyfile.Machine, error) {
	trial := policyfile.Document{Level: doc.Level, AllowSHA1: doc.AllowSHA1, References: slices.Clone(doc.References)}
	for _, known := range doc.Machines {
		if found.sameTPM(known) {
			trial.Machines = append(trial.Machines, known)
		}
	}
	entry, err := found.addTo(&trial, now)
	if err != nil {
		return nil, nil, err
	}

	text, err := trial.Marshal()
	if err != nil {
		return nil, nil, err
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		return nil, nil, refusal("%v", err)
	}
	return policy, entry, nil
}
