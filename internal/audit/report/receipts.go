package report

import (
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/verifier"
)

// A Receipt is a saved receipt with the outcome of its own verification.
type Receipt struct {
	File                 string
	receiptfile.Exchange       // zero if the file could not be read
	Lapsed               error // why it verifies only as of the client's own time, if so
	Verdict              *verifier.Verdict
	Err                  error
	Foreign              bool // the file does not look meant as a receipt
}

func (a *audit) checkReceipt(r Receipt) {
	if r.Foreign {
		a.find(Skipped, "", 0, "found no receipt in %s", r.File)
		return
	}
	if r.Err != nil {
		a.find(BadReceipt, "", 0, "%s: %s", r.File, reason(r.Err))
		a.Receipts = append(a.Receipts, Placement{File: r.File, Verdict: reason(r.Err), Time: r.Time})
		return
	}
	if r.Lapsed != nil {
		a.find(Retired, "", 0, "%s verifies only as of its client's own unattested time: %s", r.File, reason(r.Lapsed))
	}

	entry := a.locate(r)
	a.Receipts = append(a.Receipts, Placement{
		File:     r.File,
		Verified: true,
		Verdict:  r.Verdict.String(),
		Time:     r.Time,
		Entry:    entry,
		Machine:  r.Verdict.Machine,
		Sequence: r.Receipt.Batch.Head.Sequence,
		Index:    r.Receipt.Index,
		Size:     r.Receipt.Batch.Head.Size,
	})
}

// locate returns the entry of a verified receipt's batch. If the log lacks it,
// that is a finding, and the entry is 0.
func (a *audit) locate(r Receipt) int {
	const withheld = "if a new fetch does not bring it, the server withheld it"
	head := r.Receipt.Batch.Head
	m := a.machines[r.Receipt.Batch.Quote.Key]
	if m == nil || m.byStart[head.Start] == nil {
		a.find(BadReceipt, r.Verdict.Machine, 0,
			"%s is genuine, and the log has nothing of its run %x; %s", r.File, head.Start[:4], withheld)
		return 0
	}

	run := m.byStart[head.Start]
	logged := run.at(head.Sequence)
	digest := head.Digest()
	for _, l := range logged {
		if l.digest == digest {
			return l.Entry
		}
	}

	switch {
	case len(logged) > 0:
		a.find(Fork, m.Name, logged[0].Entry,
			"%s holds another batch %d of %v than the log, and the TPM signed both", r.File, head.Sequence, run)
	case head.Sequence > run.links[len(run.links)-1].Sequence:
		a.find(BadReceipt, m.Name, 0,
			"%s is genuine, and its batch %d is past the log's end of %v; %s", r.File, head.Sequence, run, withheld)
	default:
		a.find(BadReceipt, m.Name, 0, "%s is genuine, and the log lacks its batch %d of %v", r.File, head.Sequence, run)
	}
	return 0
}
