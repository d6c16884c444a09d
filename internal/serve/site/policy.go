package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/transport"
)

// ErrHandedOver means that the site does not have the key that signs its policy.
var ErrHandedOver = errors.New("the site does not have its auditor's key")

// enrol adds the machine to the policy, which from then on accepts the level that it
// reached and none lower. It writes nothing unless the machine passes.
func (s *Site) enrol(ctx context.Context, server *transport.Client, roots []*ekcert.Certificate) ([]string, error) {
	text, err := s.draft()
	if err != nil {
		return nil, err
	}
	var warnings []string
	text, err = policyedit.Text(text, func(doc *policyfile.Document) error {
		if len(roots) == 0 && len(doc.Machines) > 0 && doc.Level != policyfile.Development {
			return nil // only roots could enrol it again at its level
		}
		options := enroll.Options{Development: len(roots) == 0, Roots: roots, Now: time.Now()}
		report, err := enroll.Examine(ctx, server, doc, options)
		if err != nil {
			return err
		}
		warnings = report.Warnings
		doc.Level = report.Machines[0].Verdict.Level.String()
		return report.AddTo(doc)
	})
	if err != nil {
		return nil, err
	}
	return warnings, atomicfile.WriteFile(s.path(DraftPolicy), text, 0o644)
}

// draft returns the site's policy, or a new one whose reference is this installation's programs.
func (s *Site) draft() ([]byte, error) {
	if s.has(DraftPolicy) {
		return os.ReadFile(s.path(DraftPolicy))
	}
	reference, err := enroll.FromInstalled("", "")
	if err != nil {
		return nil, err
	}
	return policyedit.New(policyfile.Development, reference)
}

// pin has the policy trust what the site's publisher signs under a name that is not taken.
func (s *Site) pin(name string) error {
	key, err := publisher.LoadKey(s.path(publisherKey))
	if err != nil {
		return err
	}
	return policyedit.File(s.path(DraftPolicy), func(doc *policyfile.Document) error {
		if pin, taken := doc.Datasets[name]; taken && pin.Publisher != key.Public {
			return fmt.Errorf("%s pins %s to other data already: choose another name", s.path(DraftPolicy), name)
		}
		return policyedit.SetPin(name, policyfile.Pin{Publisher: key.Public})(doc)
	})
}

func (s *Site) signedPolicy() (*policyfile.Document, error) {
	text, err := os.ReadFile(s.path(SignedPolicy))
	if err != nil {
		return nil, err
	}
	if !policyfile.IsSigned(text) {
		return nil, fmt.Errorf("%s is not a signed policy", s.path(SignedPolicy))
	}
	doc, err := policyfile.Read(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(SignedPolicy), err)
	}
	return doc, nil
}

func (s *Site) defaultExpiry() time.Time {
	if policy, err := s.signedPolicy(); err == nil && !policy.Expires.Passed(time.Now()) {
		return policy.Expires.Time()
	}
	return time.Now().Add(Lifetime)
}

// auditorKey returns [ErrHandedOver] if the key is gone, or another has signed the policy since.
func (s *Site) auditorKey() (*publisher.Key, error) {
	if !s.has(AuditorKey) {
		return nil, ErrHandedOver
	}
	key, err := publisher.LoadKey(s.path(AuditorKey))
	if err != nil || !s.has(SignedPolicy) {
		return key, err
	}
	served, err := s.signedPolicy()
	if err != nil {
		return nil, err
	}
	if served.Auditor != key.Public {
		return nil, ErrHandedOver
	}
	return key, nil
}

// signPolicy issues the policy as it now stands, which a running server hands out at once.
func (s *Site) signPolicy(expires time.Time) error {
	key, err := s.auditorKey()
	if err != nil {
		return err
	}
	issued, err := policyedit.IssuedSerial(s.path(SignedPolicy), key.Public)
	if err != nil {
		return err
	}

	// The serial is saved first, so a crash can skip a number and never repeat one.
	var signed *policyedit.Signed
	err = policyedit.File(s.path(DraftPolicy), func(doc *policyfile.Document) (err error) {
		signed, err = policyedit.Sign(doc, key, issued, policyfile.At(expires))
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s.path(DraftPolicy), err)
	}
	return atomicfile.WriteFile(s.path(SignedPolicy), signed.Text, 0o644)
}
