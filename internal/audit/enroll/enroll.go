// Package enroll builds a policy's entries. [FromPrograms] and [FromImage] make
// references. [Examine] checks a server's machines against them, and
// [Report.AddTo] enrols those machines.
//
// References come from the auditor's own files. From a server the package
// learns only the attestation key, proved by credential activation, and the
// firmware's PCRs, from an exchange with a fresh nonce. Only a confirmation code
// ties those PCRs to the machine that the auditor saw.
package enroll

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/secureboot"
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
	// GivenEKs are the fingerprints of keys that the auditor had from a cloud
	// provider, which need no certificate.
	GivenEKs []transcript.Digest
	// EKs are the codes and fingerprints that the auditor read at the machines.
	// With any, exactly those machines are enrolled.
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
	// SecureBoot is nil unless the machine's event log was read.
	SecureBoot *secureboot.State
	// OnTrust means that the machine reaches level measured on firmware that no code covered.
	OnTrust bool

	code       *tpmid.Code         // the auditor's, if it matched
	eks        []transcript.Digest // all that the TPM claims
	kernelless bool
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

// checkComplete requires a machine for every listed entry. Only the EK that
// answered the challenge counts: a TPM's others are just claims.
func (r *Report) checkComplete(eks []Listed) error {
	missing := slices.Clone(eks)
	for _, found := range r.Machines {
		missing = slices.DeleteFunc(missing, found.answers)
	}
	if len(missing) == 0 {
		return nil
	}
	return refusal("no machine behind this server answered for %v; "+
		"%d of the %d that you gave are missing, so none was enrolled (give one entry for each machine)",
		missing[0], len(missing), len(eks))
}

func (f Found) answers(l Listed) bool {
	sameEK := !l.hasDigest() || l.Digest == f.Machine.EK
	sameCode := l.Code == nil || f.code != nil && *l.Code == *f.code
	return sameEK && sameCode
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
