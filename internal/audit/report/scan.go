package report

import (
	"context"
	"errors"
	"io"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/parallel"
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
		if err != nil {
			a.addChunk(chunk)
			return a.endOfLog(err)
		}
		chunk = append(chunk, checked{Entry: entry})
		if len(chunk) == chunkSize {
			a.addChunk(chunk)
			chunk = chunk[:0]
		}
	}
	return ctx.Err()
}

// endOfLog takes the error that stopped the reader, and returns it only if it is no fault of the log's.
func (a *audit) endOfLog(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, batchlog.ErrTorn), errors.Is(err, batchlog.ErrDamaged):
		a.find(Damage, "", a.Batches, "%v, and nothing after that was checked", err)
		return nil
	}
	return err
}

func (a *audit) addChunk(chunk []checked) {
	parallel.For(len(chunk), func(i int) { a.check(&chunk[i]) })
	for i := range chunk {
		a.add(&chunk[i])
	}
}

// check fills in c. It changes nothing else, so that many can run at once.
func (a *audit) check(c *checked) {
	c.head = c.Batch.Head.Digest()
	c.verdict, c.err = a.policy.VerifyBatch(c.Batch, a.At)
	if c.err == nil {
		c.quote, c.err = quote.Parse(c.Batch.Quote.Attest)
		return
	}

	m := a.machines[c.Batch.Quote.Key]
	if m == nil {
		return
	}
	signed, err := m.verifyQuote(&c.Batch.Quote, c.head)
	if err != nil {
		c.err = err
		return
	}
	c.quote = signed
}

// verifyQuote checks that the machine's TPM signed the head and the PCRs, whatever the policy says of them.
func (m *machine) verifyQuote(q *transcript.Quote, head transcript.Digest) (*quote.Quote, error) {
	signed, err := m.key.Verify(q.Attest, q.Signature)
	if err != nil {
		return nil, err
	}
	if err := signed.CheckPCRs(quote.PCRsOf(*q)); err != nil {
		return nil, err
	}
	if signed.CheckNonce(head[:]) != nil {
		return nil, verifier.ErrHead
	}
	return signed, nil
}
