package report

import (
	"slices"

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

func (a *audit) place(r Receipt) {
	if r.Foreign {
		a.find(Skipped, "", 0, "found no receipt in %s", r.File)
		return
	}
	p := Placement{File: r.File, Time: r.Time, Verified: r.Err == nil}
	defer func() { a.Receipts = append(a.Receipts, p) }()
	if r.Err != nil {
		p.Verdict = reason(r.Err)
		a.find(BadReceipt, "", 0, "%s: %s", r.File, p.Verdict)
		return
	}

	if r.Lapsed != nil {
		a.find(Retired, "", 0, "%s verifies only as of its client's own unattested time: %s", r.File, reason(r.Lapsed))
	}
	head, m := r.Receipt.Batch.Head, a.machines[r.Receipt.Batch.Quote.Key]
	p.Verdict, p.Machine = r.Verdict.String(), r.Verdict.Machine
	p.Sequence, p.Index, p.Size = head.Sequence, r.Receipt.Index, head.Size
	if m == nil || m.byStart[head.Start] == nil {
		a.find(BadReceipt, p.Machine, 0, "%s is genuine, and the log has nothing of its run %x; if a new fetch does not bring it, the server withheld it", r.File, head.Start[:4])
		return
	}
	run, digest := m.byStart[head.Start], head.Digest()
	rivals := run.at(head.Sequence)
	switch i := slices.IndexFunc(rivals, func(l link) bool { return l.digest == digest }); {
	case i >= 0:
		p.Entry = rivals[i].Entry
	case len(rivals) > 0:
		a.find(Fork, m.Name, rivals[0].Entry, "%s holds another batch %d of %v than the log, and the TPM signed both", r.File, head.Sequence, run)
	case head.Sequence > run.links[len(run.links)-1].Sequence:
		a.find(BadReceipt, m.Name, 0, "%s is genuine, and its batch %d is past the log's end of %v; if a new fetch does not bring it, the server withheld it", r.File, head.Sequence, run)
	default:
		a.find(BadReceipt, m.Name, 0, "%s is genuine, and the log lacks its batch %d of %v", r.File, head.Sequence, run)
	}
}
