package enroll

import (
	"context"
	"crypto/rand"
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
	tpm, err := readTPM(ctx, worker, e.options.EKs)
	if err != nil && e.fleet && len(e.options.EKs) > 0 {
		// This matters only if a listed machine stays missing.
		e.warn(fmt.Sprintf("worker %q is left out: %s", worker.Worker, reason(err)))
		return nil
	}
	if err != nil {
		return err
	}

	for _, known := range e.doc.Machines {
		if known.Revoked && slices.Contains(tpm.fingerprints, known.EK) {
			return refusal("this is the TPM of machine %s, which the policy revokes", known.Name)
		}
	}
	machine, err := tpm.prove(ctx, worker, e.options)
	if err != nil {
		return err
	}
	return e.examineSoftware(ctx, worker, machine)
}

// examineSoftware learns the machine's firmware from a fresh quote, and checks
// that quote under the policy as it would be with the machine enrolled.
func (e *examiner) examineSoftware(ctx context.Context, worker *transport.Client, machine policyfile.Machine) error {
	var nonce transcript.Nonce
	rand.Read(nonce[:])
	probe, err := worker.Probe(ctx, probeService, nonce)
	if err != nil {
		return err
	}

	// The probe's PCRs are only a claim until the verifier passes them below.
	firmware := firmwareOf(probe.Batch.Quote)
	var bootErr error
	if slices.ContainsFunc(e.doc.References, hasImage) {
		log, err := worker.EventLog(ctx)
		if err != nil && wire.CodeOf(err) != wire.NotFound {
			return err
		}
		firmware.BeforeImage, bootErr = checkBoot(log, probe.Batch.Quote, e.doc.References, e.options.AllowedEvents)
	}
	machine.Firmware = []policyfile.Firmware{firmware}

	policy, err := trialPolicy(e.doc, machine, e.options.Now)
	if err != nil {
		return err
	}
	verdict, err := e.verifyBatch(policy, probe.Batch, bootErr)
	if err != nil {
		return err
	}
	if probe.CheckInclusion() != nil {
		return refusal("the quote is not for our fresh nonce, so it may be an old one")
	}

	if _, err := policy.Verify(probe, verifier.Dataset{}, e.options.Now); err != nil {
		e.warn(fmt.Sprintf("queries to machine %s will fail: %s", verdict.Machine, reason(err)))
	}
	e.report.Machines = append(e.report.Machines, Found{Machine: machine, Verdict: verdict})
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
func firmwareOf(q transcript.Quote) policyfile.Firmware {
	firmware := policyfile.Firmware{Bank: quote.Bank(q.Bank)}
	if policyfile.Initial(policyfile.Value(q.PCRs, 0)) {
		return firmware
	}
	firmware.PCRs = map[uint8]policyfile.Hex{}
	for _, index := range policyfile.FirmwarePCRs {
		firmware.PCRs[index] = policyfile.Value(q.PCRs, index)
	}
	return firmware
}

// trialPolicy returns the policy as it would be after enrolment, less all other machines.
func trialPolicy(doc *policyfile.Document, machine policyfile.Machine, now time.Time) (*verifier.Policy, error) {
	trial := policyfile.Document{
		Version:    doc.Version,
		Level:      doc.Level,
		AllowSHA1:  doc.AllowSHA1,
		References: doc.References,
	}
	for _, known := range doc.Machines {
		if known.Key() == machine.Key() {
			known.Firmware = slices.Clone(known.Firmware)
			trial.Machines = append(trial.Machines, known)
		}
	}
	if err := addMachine(&trial, machine, now); err != nil {
		return nil, err
	}

	text, err := trial.Marshal()
	if err != nil {
		return nil, err
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		return nil, refusal("%v", err)
	}
	return policy, nil
}
