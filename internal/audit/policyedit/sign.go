package policyedit

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/publisher"
)

var (
	// ErrNoMachines means that a policy is not worth signing yet.
	ErrNoMachines = errors.New("it has no machines, so it would accept nothing")
	// ErrOtherFile means that a signed policy would replace a file that is none.
	ErrOtherFile = errors.New("exists and is not a signed policy")
)

// Signed is a signed copy of a policy.
type Signed struct {
	Text    []byte
	Serial  uint64
	Expires policyfile.Date
	Version int
}

// Sign gives doc the auditor's key and the next serial after both its own and
// issued, and returns a signed copy. The copy ends at expires, or when doc does
// if that is sooner.
//
// Save doc before the copy, so that a crash can skip a serial and never repeat one.
func Sign(doc *policyfile.Document, key *publisher.Key, issued uint64, expires policyfile.Date) (*Signed, error) {
	if len(doc.Machines) == 0 {
		return nil, ErrNoMachines
	}
	if doc.Expires.Passed(time.Now()) {
		return nil, fmt.Errorf("its own `expires: %v` has passed: remove that line", doc.Expires)
	}
	doc.Normalize()
	doc.Auditor = key.Public
	doc.Serial = max(doc.Serial, issued) + 1

	dated := *doc
	if !doc.Expires.Passed(expires.Time()) {
		dated.Expires = expires
	}
	text, err := dated.Sign(key)
	if err != nil {
		return nil, err
	}
	return &Signed{Text: text, Serial: dated.Serial, Expires: dated.Expires, Version: dated.Version}, nil
}

// IssuedSerial returns the serial of the auditor's signed policy at path, or 0
// if there is none. It is ahead of a policy that was restored from a copy.
func IssuedSerial(path, auditor string) (uint64, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return 0, nil
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	if !policyfile.IsSigned(old) {
		return 0, fmt.Errorf("%s %w", path, ErrOtherFile)
	}
	doc, err := policyfile.Open(old, auditor)
	if err != nil {
		return 0, nil // this auditor's serials do not follow another's
	}
	return doc.Serial, nil
}
