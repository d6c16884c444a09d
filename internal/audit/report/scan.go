package report

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// chunkSize batches are held in full at once, and checked on every core.
const chunkSize = 1024

// A checked is a batch with the outcome of its own checks.
type checked struct {
	batchlog.Entry
	head    transcript.Digest
	verdict *verifier.Verdict
	err     error
	// quote is set if an enrolled TPM signed this head with these PCRs, even
	// where the policy refuses them. Only such a batch can show a fork or fill a gap.
	quote *quote.Quote
}

// scan reads the log to its end or to the first damage, which is a finding.
func (a *audit) scan(ctx context.Context, log *batchlog.Reader) error {
	chunk := make([]checked, 0, chunkSize)
	for ctx.Err() == nil {
		entry, err := log.Next()
		if err == nil {
			chunk = append(chunk, checked{Entry: entry})
		}
		if err != nil || len(chunk) == chunkSize {
			a.checkAll(chunk)
			for i := range chunk {
				a.add(&chunk[i])
			}
			chunk = chunk[:0]
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, batchlog.ErrTorn), errors.Is(err, batchlog.ErrDamaged):
			a.find(Damage, "", a.Batches, "%v, and nothing after that was checked", err)
			return nil
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func (a *audit) checkAll(chunk []checked) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(chunk)); i = next.Add(1) - 1 {
				a.check(&chunk[i])
			}
		})
	}
	workers.Wait()
}

func (a *audit) check(c *checked) {
	c.head = c.Batch.Head.Digest()
	if c.verdict, c.err = a.policy.VerifyBatch(c.Batch, a.At); c.err == nil {
		c.quote, c.err = quote.Parse(c.Batch.Quote.Attest)
		return
	}
	m, q := a.machines[c.Batch.Quote.Key], &c.Batch.Quote
	if m == nil {
		return
	}
	pcrs := make([]quote.PCR, len(q.PCRs))
	for i, pcr := range q.PCRs {
		pcrs[i] = quote.PCR{Bank: quote.Bank(q.Bank), Index: pcr.Index, Value: pcr.Value}
	}
	signed, err := m.key.Verify(q.Attest, q.Signature)
	if err == nil {
		err = signed.CheckPCRs(pcrs)
	}
	if err == nil && signed.CheckNonce(c.head[:]) != nil {
		err = verifier.ErrHead
	}
	if err != nil {
		c.err = err
		return
	}
	c.quote = signed
}
