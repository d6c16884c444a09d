// Package receiptfile is the JSON file that holds the receipts of one command,
// with all that checking them later needs. An evidence file adds the messages
// and the client's key.
//
// Make a file with [New] and [File.Save]. Check one with [Read] and then
// [File.Verify]. Only the [Verified] that this returns can decrypt or export.
package receiptfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

const (
	receiptFormat  = "argos-receipt/1"
	evidenceFormat = "argos-evidence/1"
	// MaxSize bounds a file. Only evidence comes near it.
	MaxSize = 1 << 30
)

// A File is what one command saved.
type File struct {
	// Policy is the signed policy that the client used, or nil. A policy that
	// is not signed is left out: its copy here would prove nothing.
	Policy []byte
	// Runs has the exchanges of each client.Run, in the order of their shards.
	Runs [][]Exchange
	// Private is set in an evidence file.
	Private bool
}

// An Exchange is one receipt.
type Exchange struct {
	Receipt *transcript.Receipt
	Dataset verifier.Dataset
	Time    time.Time // the client's clock, which nothing attests

	// These are saved only as evidence.
	Inputs, Outputs [][]byte
	Secret          []byte
}

type fileJSON struct {
	Format string           `json:"format"`
	Runs   [][]exchangeJSON `json:"runs"`
	Policy string           `json:"signed_policy,omitempty"`
}

type exchangeJSON struct {
	Receipt     []byte    `json:"receipt"`
	Time        time.Time `json:"client_time"`
	Dataset     string    `json:"dataset,omitempty"`
	Publication string    `json:"publication,omitempty"`
	Inputs      [][]byte  `json:"inputs,omitempty"`
	Outputs     [][]byte  `json:"outputs,omitempty"`
	Secret      []byte    `json:"secret,omitempty"`
}

// New returns a file without runs for exchanges verified under a policy.
func New(policy *verifier.Policy) *File {
	if text := policy.Bytes(); policyfile.IsSigned(text) {
		return &File{Policy: text}
	}
	return &File{}
}

// Save writes the receipts alone, which hold no plaintext and no secret.
func (f *File) Save(path string) error { return f.save(path, receiptFormat, 0o644) }

// SaveEvidence writes everything, for its owner's eyes only.
func (f *File) SaveEvidence(path string) error { return f.save(path, evidenceFormat, 0o600) }

// WriteTo is [File.Save] for a stream.
func (f *File) WriteTo(w io.Writer) (int64, error) {
	data, err := f.encode(receiptFormat)
	if err != nil {
		return 0, err
	}
	n, err := w.Write(data)
	return int64(n), err
}

func (f *File) save(path, format string, perm os.FileMode) error {
	data, err := f.encode(format)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return atomicfile.WriteFile(path, data, perm)
}

func (f *File) encode(format string) ([]byte, error) {
	out := fileJSON{Format: format, Policy: string(f.Policy), Runs: make([][]exchangeJSON, len(f.Runs))}
	for i, run := range f.Runs {
		for _, x := range run {
			saved, err := x.toJSON(format)
			if err != nil {
				return nil, err
			}
			out.Runs[i] = append(out.Runs[i], saved)
		}
	}

	data, err := json.MarshalIndent(out, "", "  ")
	if err != nil {
		return nil, err
	}
	if len(data) >= MaxSize {
		return nil, fmt.Errorf("it would be over the limit of %d MiB: ask for less at a time", MaxSize>>20)
	}
	return append(data, '\n'), nil
}

func (x Exchange) toJSON(format string) (exchangeJSON, error) {
	receipt, err := x.Receipt.MarshalBinary()
	if err != nil {
		return exchangeJSON{}, err
	}
	saved := exchangeJSON{
		Receipt:     receipt,
		Time:        x.Time.UTC(),
		Dataset:     x.Dataset.Name,
		Publication: string(x.Dataset.Publication),
	}
	if format == evidenceFormat {
		saved.Inputs = x.Inputs
		saved.Outputs = x.Outputs
		saved.Secret = x.Secret
	}
	return saved, nil
}

func (x exchangeJSON) toExchange() (Exchange, error) {
	receipt := new(transcript.Receipt)
	if err := receipt.UnmarshalBinary(x.Receipt); err != nil {
		return Exchange{}, err
	}
	return Exchange{
		Receipt: receipt,
		Dataset: verifier.Dataset{Name: x.Dataset, Publication: []byte(x.Publication)},
		Time:    x.Time.UTC(),
		Inputs:  x.Inputs,
		Outputs: x.Outputs,
		Secret:  x.Secret,
	}, nil
}

// Read reads a receipt or evidence file, and verifies nothing.
func Read(path string) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return Decode(in)
}

// Decode is Read for a stream. A receipt that is damaged inside a well-formed
// file gives an error that wraps [verifier.ErrFailed].
func Decode(r io.Reader) (*File, error) {
	in, err := decodeJSON(r)
	if err != nil {
		return nil, err
	}
	if len(in.Runs) == 0 {
		return nil, damaged(errors.New("it holds no exchange"))
	}

	f := &File{Private: in.Format == evidenceFormat, Runs: make([][]Exchange, len(in.Runs))}
	if in.Policy != "" {
		f.Policy = []byte(in.Policy)
	}
	for i, run := range in.Runs {
		if len(run) == 0 {
			return nil, damaged(errors.New("a run has no exchanges"))
		}
		for _, saved := range run {
			x, err := saved.toExchange()
			if err != nil {
				return nil, damaged(err)
			}
			f.Runs[i] = append(f.Runs[i], x)
		}
	}
	return f, nil
}

// decodeJSON looks at the format before any decoding error, to tell a damaged
// receipt from a newer one and from some other file.
func decodeJSON(r io.Reader) (*fileJSON, error) {
	var in fileJSON
	decoder := json.NewDecoder(textfile.NewReader(io.LimitReader(r, MaxSize)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&in)
	known := in.Format == receiptFormat || in.Format == evidenceFormat
	switch {
	case !known && strings.HasPrefix(in.Format, "argos-"):
		return nil, fmt.Errorf("the file has format %.40q, and this release reads %s", in.Format, receiptFormat)
	case !known && err != nil:
		return nil, fmt.Errorf("not a saved receipt: %w", err)
	case !known:
		return nil, errors.New("not a saved receipt: it names no format")
	case err != nil:
		return nil, damaged(err)
	}

	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the file goes on after the receipt")
	}
	return &in, nil
}

func damaged(err error) error {
	return fmt.Errorf("%w: the receipt is damaged: %w", verifier.ErrFailed, err)
}

// Exchanges lists the exchanges of all runs.
func (f *File) Exchanges() []Exchange { return slices.Concat(f.Runs...) }
