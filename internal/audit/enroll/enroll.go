// Package enroll builds a policy's entries. References come from the auditor's
// own files. From a server it learns only the attestation key, proved by
// credential activation, and the firmware's PCRs, from an exchange with a
// fresh nonce.
package enroll

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// probeService is served by every server, and needs no dataset.
const probeService = "fhe"

// Options say which machines to enrol, and on whose word.
type Options struct {
	// Development accepts a TPM without a certificate.
	Development bool
	// Roots are trusted. Certificates are not: they are EK certificates and
	// intermediates to try besides those in the TPM.
	Roots, Certificates []*ekcert.Certificate
	// EKs are the fingerprints that the auditor read at the machines. With
	// any, exactly those machines are enrolled.
	EKs []Listed
	// All enrols every machine of a fleet, without fingerprints.
	All bool
	// Name is the name of the only machine enrolled.
	Name string
	// AllowedEvents are the digests of option ROMs and boot programs that the
	// auditor accepts besides the image.
	AllowedEvents []Listed
	Now           time.Time
}

// A Report is what Examine found.
type Report struct {
	Machines []Found
	// Warnings are for the auditor, and may quote the server.
	Warnings []string
	now      time.Time
}

// Found is a machine that passed every check.
type Found struct {
	Machine policyfile.Machine
	Verdict *verifier.Verdict
}

func refusal(format string, args ...any) error {
	return fmt.Errorf("%w: %s", verifier.ErrFailed, fmt.Sprintf(format, args...))
}

// Examine checks the machines behind a server against a policy's references.
// It fails unless every machine that the options ask for passes. Even then
// the report has its warnings.
func Examine(ctx context.Context, server *transport.Client, doc *policyfile.Document, o Options) (*Report, error) {
	report := &Report{now: o.Now}
	if len(doc.References) == 0 {
		return report, errors.New("the policy has no references: add one with `argos policy add`")
	}
	workers, err := workersOf(ctx, server, o)
	if err != nil {
		return report, err
	}
	missing := slices.Clone(o.EKs)
	for _, worker := range workers {
		tpm, err := readTPM(ctx, worker)
		if err == nil && len(o.EKs) > 0 && !tpm.listedIn(o.EKs) {
			err = refusal("its TPM's EK is not the one that you gave")
		}
		if err != nil && len(o.EKs) > 0 && len(workers) > 1 { // it matters only if a listed machine stays missing
			report.Warnings = append(report.Warnings, fmt.Sprintf("worker %q is left out: %s", worker.Worker, reason(err)))
			continue
		}
		if err == nil {
			err = report.examine(ctx, worker, tpm, doc, o)
		}
		if err != nil && len(workers) > 1 {
			return report, fmt.Errorf("worker %q: %w", worker.Worker, err)
		} else if err != nil {
			return report, err
		}
		// Only the EK that answered counts as found: the others are just claims.
		missing = slices.DeleteFunc(missing, func(l Listed) bool { return l.Digest == report.Machines[len(report.Machines)-1].Machine.EK })
	}
	if len(missing) > 0 {
		return report, refusal("no machine behind this server answered for EK %v; %d of the %d that you gave are missing, so none was enrolled (give one EK for each machine)",
			missing[0].Digest, len(missing), len(o.EKs))
	}
	return report, nil
}

func workersOf(ctx context.Context, server *transport.Client, o Options) ([]*transport.Client, error) {
	if server.Worker != "" {
		return []*transport.Client{server}, nil
	}
	list, err := server.Workers(ctx)
	if err != nil && wire.CodeOf(err) != wire.NotFound {
		return nil, err
	}
	if len(list) <= 1 {
		return []*transport.Client{server}, nil
	}
	if len(o.EKs) == 0 && !o.All {
		return nil, fmt.Errorf("this server has %d machines: choose with --ek, --ek-list or --worker, or take them all with --all", len(list))
	}
	workers := make([]*transport.Client, len(list))
	for i, worker := range list {
		workers[i] = server.ForWorker(worker.ID)
	}
	return workers, nil
}

func readTPM(ctx context.Context, server *transport.Client) (*remoteTPM, error) {
	data, err := server.Identity(ctx)
	if err != nil {
		return nil, err
	}
	id, err := tpmid.Parse(data)
	if err != nil {
		return nil, refusal("%v", err)
	}
	return newRemoteTPM(id)
}

func (r *Report) examine(ctx context.Context, server *transport.Client, tpm *remoteTPM, doc *policyfile.Document, o Options) error {
	for _, known := range doc.Machines {
		if known.Revoked && slices.Contains(tpm.fingerprints, known.EK) {
			return refusal("this is the TPM of machine %s, which the policy revokes", known.Name)
		}
	}
	machine, err := tpm.prove(ctx, server, o)
	if err != nil {
		return err
	}
	var nonce transcript.Nonce
	rand.Read(nonce[:])
	probe, err := server.Probe(ctx, probeService, nonce)
	if err != nil {
		return err
	}
	// The probe's PCRs are only a claim until the verifier passes them below.
	firmware := firmwareOf(probe.Batch.Quote)
	var bootErr error
	if slices.ContainsFunc(doc.References, func(r policyfile.Reference) bool { return r.Image != nil }) {
		log, err := server.EventLog(ctx)
		if err != nil && wire.CodeOf(err) != wire.NotFound {
			return err
		}
		firmware.BeforeImage, bootErr = checkBoot(log, probe.Batch.Quote, doc.References, o.AllowedEvents)
	}
	machine.Firmware = []policyfile.Firmware{firmware}

	policy, err := trial(doc, machine, o.Now)
	if err != nil {
		return err
	}
	verdict, err := policy.VerifyBatch(probe.Batch, o.Now)
	switch {
	case bootErr != nil && (errors.Is(err, verifier.ErrLevel) || err == nil && isImage(doc, verdict.Reference)):
		return refusal("%v", bootErr)
	case bootErr != nil && errors.Is(err, verifier.ErrPCRs):
		return fmt.Errorf("%w\n%w", err, bootErr)
	case err != nil:
		return err
	case probe.CheckInclusion() != nil:
		return refusal("the quote is not for our fresh nonce, so it may be an old one")
	}
	if _, err := policy.Verify(probe, verifier.Dataset{}, o.Now); err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("queries to machine %s will fail: %s", verdict.Machine, reason(err)))
	}
	r.Machines = append(r.Machines, Found{machine, verdict})
	return nil
}

func reason(err error) string {
	return strings.TrimPrefix(err.Error(), verifier.ErrFailed.Error()+": ")
}

func isImage(doc *policyfile.Document, name string) bool {
	return slices.ContainsFunc(doc.References, func(r policyfile.Reference) bool { return r.Name == name && r.Image != nil })
}

// firmwareOf records no PCRs when PCR 0 was never extended: anyone could give
// such a bank any values.
func firmwareOf(q transcript.Quote) policyfile.Firmware {
	firmware := policyfile.Firmware{Bank: quote.Bank(q.Bank)}
	if !policyfile.Initial(policyfile.Value(q.PCRs, 0)) {
		firmware.PCRs = map[uint8]policyfile.Hex{}
		for _, index := range policyfile.FirmwarePCRs {
			firmware.PCRs[index] = policyfile.Value(q.PCRs, index)
		}
	}
	return firmware
}

// trial returns the policy as it would be after enrolment, less all other machines.
func trial(doc *policyfile.Document, machine policyfile.Machine, now time.Time) (*verifier.Policy, error) {
	next := policyfile.Document{Version: doc.Version, Level: doc.Level, AllowSHA1: doc.AllowSHA1, References: doc.References}
	for _, known := range doc.Machines {
		if known.Key() == machine.Key() {
			known.Firmware = slices.Clone(known.Firmware)
			next.Machines = append(next.Machines, known)
		}
	}
	if err := add(&next, machine, now); err != nil {
		return nil, err
	}
	text, err := next.Marshal()
	if err != nil {
		return nil, err
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		return nil, refusal("%v", err)
	}
	return policy, nil
}

// AddTo adds the machines to a policy.
func (r *Report) AddTo(doc *policyfile.Document) error {
	for _, found := range r.Machines {
		if err := add(doc, found.Machine, r.now); err != nil {
			return err
		}
	}
	return nil
}

// add enrols a machine, or brings its entry up to date. Its earlier firmware
// expires, and stays for checking old receipts.
func add(doc *policyfile.Document, machine policyfile.Machine, now time.Time) error {
	at := slices.IndexFunc(doc.Machines, func(m policyfile.Machine) bool { return m.Key() == machine.Key() })
	if at < 0 {
		machine.Name = cmp.Or(machine.Name, fmt.Sprintf("tpm-%.8s", machine.Key()))
		doc.Machines = append(doc.Machines, machine)
		return nil
	}
	known := &doc.Machines[at]
	known.Name = cmp.Or(machine.Name, known.Name)
	known.EK, known.TPM, known.CertifiedBy, known.EKConfirmed = machine.EK, machine.TPM, machine.CertifiedBy, machine.EKConfirmed
	current, listed := machine.Firmware[0], false
	for i := range known.Firmware {
		old := &known.Firmware[i]
		same := old.Bank == current.Bank && reflect.DeepEqual(old.PCRs, current.PCRs)
		switch {
		case same && old.Revoked:
			return refusal("the policy revokes the firmware that machine %s is running", known.Name)
		case !old.Active(now):
		case same && slices.Equal(old.BeforeImage, current.BeforeImage):
			listed = true
		default:
			old.Expires = policyfile.At(now)
		}
	}
	if !listed {
		known.Firmware = append(known.Firmware, current)
	}
	return nil
}
