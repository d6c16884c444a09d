// Package enroll builds a policy's entries. [FromPrograms] and [FromImage] make
// references. [Examine] checks a server's machines against them, and
// [Report.AddTo] enrols those machines.
//
// References come from the auditor's own files. From a server the package
// learns only the attestation key, proved by credential activation, and the
// firmware's PCRs, from an exchange with a fresh nonce.
package enroll

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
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
	// Now is the time at which certificates and the policy must be valid.
	Now time.Time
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

// Examine checks the machines behind a server against a policy's references.
// It fails unless every machine that the options ask for passes. Even then
// the report has its warnings.
func Examine(ctx context.Context, server *transport.Client, doc *policyfile.Document, o Options) (*Report, error) {
	report := &Report{now: o.Now}
	if len(doc.References) == 0 {
		return report, ErrNoReferences
	}
	workers, err := workersOf(ctx, server, o)
	if err != nil {
		return report, err
	}

	e := &examiner{doc: doc, options: o, fleet: len(workers) > 1, report: report}
	for _, worker := range workers {
		err := e.examineWorker(ctx, worker)
		if err != nil && e.fleet {
			return report, fmt.Errorf("worker %q: %w", worker.Worker, err)
		}
		if err != nil {
			return report, err
		}
	}
	return report, report.checkComplete(o.EKs)
}

// checkComplete requires a machine for every listed EK. Only the EK that
// answered the challenge counts: a TPM's others are just claims.
func (r *Report) checkComplete(eks []Listed) error {
	missing := slices.Clone(eks)
	for _, found := range r.Machines {
		missing = slices.DeleteFunc(missing, func(l Listed) bool { return l.Digest == found.Machine.EK })
	}
	if len(missing) == 0 {
		return nil
	}
	return refusal("no machine behind this server answered for EK %v; "+
		"%d of the %d that you gave are missing, so none was enrolled (give one EK for each machine)",
		missing[0].Digest, len(missing), len(eks))
}

// workersOf returns a client for each machine that may be enrolled.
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
		return nil, &FleetError{Machines: len(list)}
	}
	workers := make([]*transport.Client, len(list))
	for i, worker := range list {
		workers[i] = server.ForWorker(worker.ID)
	}
	return workers, nil
}

// AddTo adds the machines to a policy.
func (r *Report) AddTo(doc *policyfile.Document) error {
	for _, found := range r.Machines {
		if err := addMachine(doc, found.Machine, r.now); err != nil {
			return err
		}
	}
	return nil
}

// addMachine enrols a machine, or brings its entry up to date.
func addMachine(doc *policyfile.Document, machine policyfile.Machine, now time.Time) error {
	at := slices.IndexFunc(doc.Machines, func(m policyfile.Machine) bool { return m.Key() == machine.Key() })
	if at < 0 {
		machine.Name = cmp.Or(machine.Name, fmt.Sprintf("tpm-%.8s", machine.Key()))
		doc.Machines = append(doc.Machines, machine)
		return nil
	}

	known := &doc.Machines[at]
	known.Name = cmp.Or(machine.Name, known.Name)
	known.EK = machine.EK
	known.TPM = machine.TPM
	known.CertifiedBy = machine.CertifiedBy
	known.EKConfirmed = machine.EKConfirmed
	return setFirmware(known, machine.Firmware[0], now)
}

// setFirmware makes current the machine's firmware. Its earlier firmware
// expires, and stays for checking old receipts.
func setFirmware(machine *policyfile.Machine, current policyfile.Firmware, now time.Time) error {
	listed := false
	for i := range machine.Firmware {
		old := &machine.Firmware[i]
		same := old.Bank == current.Bank && reflect.DeepEqual(old.PCRs, current.PCRs)
		if same && old.Revoked {
			return refusal("the policy revokes the firmware that machine %s is running", machine.Name)
		}
		if !old.Active(now) {
			continue
		}
		if same && slices.Equal(old.BeforeImage, current.BeforeImage) {
			listed = true
		} else {
			old.Expires = policyfile.At(now)
		}
	}
	if !listed {
		machine.Firmware = append(machine.Firmware, current)
	}
	return nil
}
