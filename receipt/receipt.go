// Package receipt saves the proof of verified answers, and checks it again later,
// offline. Its files are those of "argos verify".
//
// Give [Recorder.Add] to [client.Observe], ask, and save [Recorder.File]. To check
// a file, call [Load] and then [File.Verify].
//
// A receipt shows which program answered, on which machine and data. It holds no
// plaintext, and nothing in it proves when it was made.
package receipt

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/audit/receiptcheck"
	"github.com/argos/argos/verifier"
)

// A File holds the receipts of one or more queries, and the policy that they passed
// if that was signed. It comes from [Recorder.File], [Load] or [Read].
type File struct{ content *receiptfile.File }

// Load reads a file of receipts or of evidence, and verifies nothing.
func Load(path string) (*File, error) {
	content, err := receiptfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("loading a receipt: %w", err)
	}
	return &File{content}, nil
}

// Read is [Load] for a stream.
func Read(r io.Reader) (*File, error) {
	content, err := receiptfile.Decode(r)
	if err != nil {
		return nil, err
	}
	return &File{content}, nil
}

// Save writes the receipts, without any message or secret. It replaces what is at path.
func (f *File) Save(path string) error { return f.content.Save(path) }

// WriteTo is [File.Save] for a stream.
func (f *File) WriteTo(w io.Writer) (int64, error) { return f.content.WriteTo(w) }

// SaveEvidence also writes the messages and the keys that open them, to a file that
// only its owner can read. The client must have had [client.KeepInputs].
func (f *File) SaveEvidence(path string) error {
	if !f.content.Private {
		return errors.New("there is no evidence to save: the client did not keep its inputs")
	}
	return f.content.SaveEvidence(path)
}

// Trust is what a file is checked against. It needs a Policy, an Auditor or both.
type Trust struct {
	// Policy is tried first. What it revokes fails under any policy.
	Policy *verifier.Policy
	// Auditor is a public key. If it signed the file's own policy, that counts too,
	// so a receipt outlasts the pins and programs of its day.
	Auditor string
	// At is the time at which policies and publishers' signatures must be in force. The
	// default is now. An earlier time is sound only for a file that you held by then.
	At time.Time
}

// Verify checks every receipt, and returns a verdict for each query and shard. The
// error of a failed check wraps [verifier.ErrFailed].
func (f *File) Verify(trust Trust) ([]*verifier.Verdict, error) {
	policies, err := trust.policies()
	if err != nil {
		return nil, err
	}
	if trust.At.IsZero() {
		trust.At = time.Now()
	}
	verified, err := f.content.Verify(policies, trust.At)
	if err != nil {
		return nil, err
	}
	return verified.Verdicts, nil
}

func (t Trust) policies() (receiptfile.Trust, error) {
	auditor := strings.TrimSpace(t.Auditor)
	switch {
	case auditor != "":
		return receiptcheck.TrustAuditor(auditor, t.Policy, true)
	case t.Policy != nil:
		return receiptfile.Trust{Current: t.Policy}, nil
	}
	return receiptfile.Trust{}, errors.New("a receipt is checked against a policy or an auditor, and neither is given")
}
