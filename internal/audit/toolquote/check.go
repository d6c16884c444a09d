package toolquote

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/secureboot"
)

// Evidence is one key's quotes and what they are checked against.
type Evidence struct {
	Key       *quote.Key
	Quotes    []Signed // at least one
	Nonce     []byte
	PCRs      []quote.PCR
	Log       *eventlog.Log // optional
	Reference []quote.PCR   // optional
	// Platform is set if the PCRs came with the quotes, which must then cover
	// them all. Otherwise those that no quote covers are ignored.
	Platform bool
}

// Signed is a TPMS_ATTEST with its signature.
type Signed struct {
	Attest, Signature []byte
}

// A Result describes quotes that passed. Its clock is the first one's.
type Result struct {
	Scheme   string     `json:"scheme"`
	Hash     quote.Bank `json:"hash"`
	Nonce    string     `json:"nonce"`
	Clock    uint64     `json:"clock_ms"`
	Resets   uint32     `json:"reset_count"`
	Restarts uint32     `json:"restart_count"`
	Firmware string     `json:"firmware_version"`
	PCRs     []Row      `json:"pcrs"`
	// SecureBoot is advice, and nil without a log.
	SecureBoot *secureboot.State `json:"secure_boot,omitempty"`
	// Caveats say what the check could not show.
	Caveats []string `json:"caveats"`
}

// Check verifies the signatures, the nonce and the PCR values, then compares
// those with the log and the reference.
func (e Evidence) Check() (*Result, error) {
	quotes, err := e.verifyQuotes()
	if err != nil {
		return nil, err
	}
	quoted := coveredBy(e.PCRs, quotes...)
	if e.Platform && len(quoted) != len(e.PCRs) {
		return nil, fmt.Errorf("%w: no quote covers %d of them", quote.ErrSelection, len(e.PCRs)-len(quoted))
	}
	rows, mismatch := Compare(quoted, e.Log, e.Reference)
	for _, q := range quotes {
		if err := q.CheckPCRs(coveredBy(quoted, q)); err != nil {
			return nil, explainDigest(err, q, mismatch)
		}
	}
	if mismatch != nil {
		return nil, mismatch
	}

	q := quotes[0]
	result := &Result{
		Scheme:   q.Scheme,
		Hash:     q.Hash,
		Nonce:    fmt.Sprintf("%x", q.Nonce),
		Clock:    q.Clock,
		Resets:   q.Resets,
		Restarts: q.Restarts,
		Firmware: fmt.Sprintf("%016x", q.Firmware),
		PCRs:     rows,
		Caveats:  e.caveats(q, rows),
	}
	if e.Log != nil {
		result.SecureBoot = new(secureboot.Read(e.Log, quoted))
	}
	return result, nil
}

// verifyQuotes requires that the key made every quote, over the nonce and in one boot.
func (e Evidence) verifyQuotes() ([]*quote.Quote, error) {
	var quotes []*quote.Quote
	for _, signed := range e.Quotes {
		claimed, err := quote.Parse(signed.Attest)
		if err != nil {
			return nil, err
		}
		q, err := verify(e.Key, signed.Attest, signed.Signature, len(claimed.PCRDigest))
		if err != nil {
			return nil, err
		}
		if err := q.CheckNonce(e.Nonce); err != nil {
			return nil, err
		}
		quotes = append(quotes, q)
		if q.Resets != quotes[0].Resets || q.Restarts != quotes[0].Restarts {
			return nil, errors.New("the quotes are from different boots")
		}
	}
	return quotes, nil
}

func coveredBy(pcrs []quote.PCR, quotes ...*quote.Quote) []quote.PCR {
	return slices.DeleteFunc(slices.Clone(pcrs), func(pcr quote.PCR) bool {
		covers := func(q *quote.Quote) bool { return slices.Contains(q.Selection, pcr.Register()) }
		return !slices.ContainsFunc(quotes, covers)
	})
}

// explainDigest adds what the log or the reference found, since one digest
// cannot say which value is wrong.
func explainDigest(err error, q *quote.Quote, mismatch error) error {
	switch {
	case !errors.Is(err, quote.ErrPCRDigest):
		return err
	case mismatch != nil:
		return errors.Join(err, mismatch)
	}
	return fmt.Errorf("%w: one of %v was changed, or read at another time", err, q.Selection)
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
