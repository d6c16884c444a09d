package toolquote

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
)

// ParseQuote reads a TPMS_ATTEST or a TPM2B_ATTEST, and returns the former with
// the registers that it claims to cover.
func ParseQuote(data []byte) (attest []byte, selection []quote.Register, err error) {
	attest = unsized(data)
	q, err := quote.Parse(attest)
	if err != nil {
		return nil, nil, err
	}
	return attest, q.Selection, nil
}

// Evidence is a quote and what it is checked against.
type Evidence struct {
	Key               *quote.Key
	Attest, Signature []byte
	Nonce             []byte
	PCRs              []quote.PCR   // those that the quote does not cover are ignored
	Log               *eventlog.Log // optional
	Reference         []quote.PCR   // optional
}

// A Result describes a quote that passed.
type Result struct {
	Scheme   string     `json:"scheme"`
	Hash     quote.Bank `json:"hash"`
	Nonce    string     `json:"nonce"`
	Clock    uint64     `json:"clock_ms"`
	Resets   uint32     `json:"reset_count"`
	Restarts uint32     `json:"restart_count"`
	Firmware string     `json:"firmware_version"`
	PCRs     []Row      `json:"pcrs"`
	// Caveats say what the check could not show.
	Caveats []string `json:"caveats"`
}

// Check verifies the signature, the nonce and the PCR values, then compares
// those with the log and the reference.
func (e Evidence) Check() (*Result, error) {
	claimed, err := quote.Parse(e.Attest)
	if err != nil {
		return nil, err
	}
	q, err := verify(e.Key, e.Attest, e.Signature, len(claimed.PCRDigest))
	if err != nil {
		return nil, err
	}
	if err := q.CheckNonce(e.Nonce); err != nil {
		return nil, err
	}
	pcrs := slices.DeleteFunc(slices.Clone(e.PCRs), func(p quote.PCR) bool { return !slices.Contains(q.Selection, p.Register()) })
	rows, mismatch := Compare(pcrs, e.Log, e.Reference)
	switch err := q.CheckPCRs(pcrs); {
	case errors.Is(err, quote.ErrPCRDigest) && mismatch != nil:
		return nil, errors.Join(err, mismatch) // one digest cannot say which value is wrong; the others may
	case errors.Is(err, quote.ErrPCRDigest):
		return nil, fmt.Errorf("%w: one of %v was changed, or read at another time", err, q.Selection)
	case err != nil:
		return nil, err
	case mismatch != nil:
		return nil, mismatch
	}

	result := &Result{
		Scheme: q.Scheme, Hash: q.Hash, Nonce: fmt.Sprintf("%x", q.Nonce), Clock: q.Clock, Resets: q.Resets, Restarts: q.Restarts,
		Firmware: fmt.Sprintf("%016x", q.Firmware), PCRs: rows, Caveats: []string{},
	}
	caveat := func(applies bool, text string) {
		if applies {
			result.Caveats = append(result.Caveats, text)
		}
	}
	caveat(e.Key.Name() == nil, "the key came without its TPM attributes, so nothing here shows that it is restricted")
	caveat(len(q.Nonce) == 0, "the quote has no nonce, so it may be of any age")
	caveat(q.Hash == quote.SHA1 || !slices.ContainsFunc(pcrs, func(p quote.PCR) bool { return p.Bank != quote.SHA1 }),
		"the quote relies on SHA-1, for which collisions can be made")
	caveat(len(pcrs) < len(e.PCRs), fmt.Sprintf("%d of the PCR values given are outside the quote, and were not checked", len(e.PCRs)-len(pcrs)))
	caveat(slices.ContainsFunc(rows, func(r Row) bool { return r.Log == eventlog.Unlogged }),
		"the event log does not account for the PCRs that were extended outside it")
	return result, nil
}
