package policyedit

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/transcript"
)

var (
	// ErrNeedsImage means that a policy at level measured was given a reference that is no image.
	ErrNeedsImage = errors.New("the policy accepts only level measured")
	// ErrKnownSoftware means that a reference has the software already.
	ErrKnownSoftware = errors.New("this software is already there")
	// ErrWhichReference means that no single reference can take a program.
	ErrWhichReference = errors.New("the program needs exactly one reference to go in")
	// ErrNoEntry means that a name is not in the policy.
	ErrNoEntry = errors.New("no machine or reference is named")
)

// SetPin returns the change that replaces a dataset's pin.
func SetPin(name string, pin policyfile.Pin) Change {
	return func(doc *policyfile.Document) error {
		if doc.Datasets == nil {
			doc.Datasets = map[string]policyfile.Pin{}
		}
		doc.Datasets[name] = pin
		return nil
	}
}

// Pin returns the policy's text with a dataset pinned to a commitment.
func Pin(text []byte, name string, commitment transcript.Digest) ([]byte, error) {
	return Text(text, SetPin(name, policyfile.Pin{Commitment: &commitment}))
}

// Unpin returns the change that removes a dataset's pin.
func Unpin(name string) Change {
	return func(doc *policyfile.Document) error {
		if _, pinned := doc.Datasets[name]; !pinned {
			return fmt.Errorf("dataset %q is not pinned", name)
		}
		delete(doc.Datasets, name)
		return nil
	}
}

// AddReference returns the change that adds a release beside the others. The
// reference must have a program.
func AddReference(reference policyfile.Reference) Change {
	sameProgram := func(p policyfile.Program) bool { return reflect.DeepEqual(p, reference.Programs[0]) }
	return func(doc *policyfile.Document) error {
		if doc.Level == policyfile.Measured && reference.Image == nil {
			return ErrNeedsImage
		}
		for _, known := range doc.References {
			if known.SameBase(&reference) && slices.ContainsFunc(known.Programs, sameProgram) {
				return fmt.Errorf("%w as reference %s", ErrKnownSoftware, known.Name)
			}
		}
		doc.References = append(doc.References, reference)
		return nil
	}
}

// AddProgram adds a program to the named reference or, if name is empty, to the
// only one that is neither revoked nor expired. It returns that reference's name.
func AddProgram(doc *policyfile.Document, name string, program policyfile.Program, now time.Time) (string, error) {
	var candidates []*policyfile.Reference
	for i := range doc.References {
		r := &doc.References[i]
		if doc.TwinOf(r) != nil {
			continue // it follows its original
		}
		ended := r.Revoked || r.Expires.Passed(now)
		if r.Name == name || (name == "" && !ended) {
			candidates = append(candidates, r)
		}
	}
	if len(candidates) != 1 {
		return "", ErrWhichReference
	}

	reference := candidates[0]
	if !reference.Runs(program.Application, program.Launch()) {
		reference.Programs = append(reference.Programs, program)
	}
	return reference.Name, nil
}

// Entry returns the kind and the validity of the machine or reference with that name.
func Entry(doc *policyfile.Document, name string) (kind string, validity *policyfile.Validity, err error) {
	kind, validity = doc.Entry(name)
	if validity == nil {
		return "", nil, fmt.Errorf("%w %q", ErrNoEntry, name)
	}
	return kind, validity, nil
}

// Retire makes an entry expire at end. One that would have begun later never counts.
func Retire(v *policyfile.Validity, end time.Time) {
	v.Expires = policyfile.At(end)
	if v.Early(end) {
		v.NotBefore = v.Expires
	}
}
