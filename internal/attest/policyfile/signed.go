package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// A signed policy is a signed note (c2sp.org/signed-note) whose text is this
// line and then the policy, with auditor, serial and expires set. The
// line keeps anything else that the key signs from passing as a policy.
const signedHeader = "# argos signed policy/1\n"

var errChanged = errors.New("the policy was changed after it was signed")

// IsSigned reports whether data has the form of a signed policy.
func IsSigned(data []byte) bool { return bytes.HasPrefix(data, []byte("# argos signed policy/")) }

// Sign returns the signed form of the policy, which has no comments.
func (d *Document) Sign(signer note.Signer) ([]byte, error) {
	text, err := d.signedText()
	if err != nil {
		return nil, err
	}
	signed, err := note.Sign(&note.Note{Text: signedHeader + text}, signer)
	if err != nil {
		return nil, err
	}
	_, err = Open(signed, d.Auditor)
	return signed, err
}

// Open checks a signed policy against an auditor's public key, and only then
// reads it. It does not look at the date.
func Open(data []byte, auditor string) (*Document, error) {
	auditor = strings.TrimSpace(auditor)
	key, err := note.NewVerifier(auditor)
	if err != nil {
		return nil, fmt.Errorf("%.100q is not a public key", auditor)
	}
	if len(data) > MaxSize || !bytes.HasPrefix(data, []byte(signedHeader)) {
		return nil, errors.New("this is not a signed policy that this release can read")
	}
	opened, err := note.Open(data, note.VerifierList(key))
	if errors.As(err, new(*note.UnverifiedNoteError)) {
		return nil, fmt.Errorf("the policy is not signed by %s", auditor)
	}
	if err != nil {
		return nil, errChanged
	}

	doc, err := Parse([]byte(opened.Text))
	if err != nil {
		return nil, err
	}
	if doc.Auditor != auditor || doc.Serial == 0 || doc.Expires.IsZero() {
		return nil, errors.New(
			"a signed policy must name its signer as auditor, and have a serial number and an expiry")
	}
	return doc, nil
}

// Read reads a plain or signed policy that the caller already trusts. A signed
// one is checked against the key that it names, which catches only damage.
func Read(data []byte) (*Document, error) {
	if !IsSigned(data) {
		return Parse(data)
	}
	_, rest, _ := strings.Cut(string(data), "\nauditor: ")
	auditor, _, _ := strings.Cut(rest, "\n")
	auditor = strings.Trim(auditor, `'"`)
	if auditor == "" || strings.HasSuffix(auditor, "\r") {
		return nil, errChanged
	}
	return Open(data, auditor)
}
