package toolquote

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
)

// Evidence is a quote and what it is checked against.
type Evidence struct {
	Key       *quote.Key
	Attest    []byte
	Signature []byte
	Nonce     []byte
	PCRs      []quote.PCR   // those that the quote does not cover are ignored
	Log       *eventlog.Log // optional
	Reference []quote.PCR   // optional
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
	rows, err := e.checkPCRs(q)
	if err != nil {
		return nil, err
	}

	return &Result{
		Scheme:   q.Scheme,
		Hash:     q.Hash,
		Nonce:    fmt.Sprintf("%x", q.Nonce),
		Clock:    q.Clock,
		Resets:   q.Resets,
		Restarts: q.Restarts,
		Firmware: fmt.Sprintf("%016x", q.Firmware),
		PCRs:     rows,
		Caveats:  e.caveats(q, rows),
	}, nil
}

// checkPCRs returns a row for each PCR that the quote covers.
func (e Evidence) checkPCRs(q *quote.Quote) ([]Row, error) {
	var quoted []quote.PCR
	for _, pcr := range e.PCRs {
		if slices.Contains(q.Selection, pcr.Register()) {
			quoted = append(quoted, pcr)
		}
	}

	rows, mismatch := Compare(quoted, e.Log, e.Reference)
	err := q.CheckPCRs(quoted)
	switch {
	case errors.Is(err, quote.ErrPCRDigest) && mismatch != nil:
		// One digest cannot say which value is wrong. The log or the reference may.
		return nil, errors.Join(err, mismatch)
	case errors.Is(err, quote.ErrPCRDigest):
		return nil, fmt.Errorf("%w: one of %v was changed, or read at another time", err, q.Selection)
	case err != nil:
		return nil, err
	case mismatch != nil:
		return nil, mismatch
	}
	return rows, nil
}

func (e Evidence) caveats(q *quote.Quote, rows []Row) []string {
	list := []string{}
	if e.Key.Name() == nil {
		list = append(list, "the key came without its TPM attributes, so nothing here shows that it is restricted")
	}
	if len(q.Nonce) == 0 {
		list = append(list, "the quote has no nonce, so it may be of any age")
	}
	hasStrongBank := slices.ContainsFunc(rows, func(r Row) bool { return r.Bank != quote.SHA1 })
	if q.Hash == quote.SHA1 || !hasStrongBank {
		list = append(list, "the quote relies on SHA-1, for which collisions can be made")
	}
	if n := len(e.PCRs) - len(rows); n > 0 {
		list = append(list, fmt.Sprintf("%d of the PCR values given are outside the quote, and were not checked", n))
	}
	if slices.ContainsFunc(rows, func(r Row) bool { return r.Log == eventlog.Unlogged }) {
		list = append(list, "the event log does not account for the PCRs that were extended outside it")
	}
	return list
}
