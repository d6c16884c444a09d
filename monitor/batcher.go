package monitor

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

const maxBatch = 1 << 15

// A batcher has one quote serve every exchange that finished while the TPM was
// busy with the quote before.
type batcher struct {
	quote func(transcript.Head) (transcript.Quote, error)
	next  transcript.Head // Start, Sequence and Previous of the next batch
	wake  chan struct{}

	mu   sync.Mutex
	pool *pool
}

// A pool is one batch, first collecting and then, once done is closed, sealed.
type pool struct {
	exchanges []transcript.Digest
	done      chan struct{}
	tree      *transcript.Tree
	batch     transcript.Batch
	err       error
}

func newBatcher(quote func(transcript.Head) (transcript.Quote, error)) *batcher {
	b := &batcher{quote: quote, wake: make(chan struct{}, 1)}
	rand.Read(b.next.Start[:])
	return b
}

// add waits for the exchange's batch to be quoted and logged.
func (b *batcher) add(ctx context.Context, exchange transcript.Digest) (transcript.Evidence, error) {
	p, index, err := b.join(exchange)
	if err != nil {
		return transcript.Evidence{}, err
	}
	select {
	case <-p.done:
		if p.err != nil {
			return transcript.Evidence{}, p.err
		}
		return transcript.Evidence{Index: uint64(index), Proof: p.tree.Prove(index), Batch: p.batch}, nil
	case <-ctx.Done():
		return transcript.Evidence{}, ctx.Err()
	}
}

func (b *batcher) join(exchange transcript.Digest) (*pool, int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pool == nil {
		b.pool = &pool{done: make(chan struct{})}
		b.wake <- struct{}{} // never blocks: run takes each pool's wake-up before it takes the pool
	}
	if len(b.pool.exchanges) >= maxBatch {
		return nil, 0, wire.Refuse(wire.Busy, "the next batch is full")
	}
	b.pool.exchanges = append(b.pool.exchanges, exchange)
	return b.pool, len(b.pool.exchanges) - 1, nil
}

// run seals batches until the link ends, which also cancels every waiter.
func (b *batcher) run(peer *link.Peer) {
	record := func(req wire.Request) error {
		_, err := peer.Call(context.Background(), req)
		return err
	}
	for {
		select {
		case <-b.wake:
			b.seal(record)
		case <-peer.Done():
			return
		}
	}
}

// seal quotes the waiting pool and has it logged. If either fails, no client
// sees the batch. A head that was quoted stays in the chain even so: the log
// may hold it after all, and a gap is a lesser alarm than a fork.
func (b *batcher) seal(record func(wire.Request) error) {
	b.mu.Lock()
	p := b.pool
	b.pool = nil
	b.mu.Unlock()
	defer close(p.done)

	p.tree = transcript.NewTree(p.exchanges)
	head := b.next
	head.Size = uint64(len(p.exchanges))
	head.Root = p.tree.Root()

	began := time.Now()
	quote, err := b.quote(head)
	if err != nil {
		p.err = wire.Refuse(wire.Busy, "the TPM gave no quote: %v", err)
		return
	}
	b.next.Sequence = head.Sequence + 1
	b.next.Previous = head.Digest()

	p.batch = transcript.Batch{Head: head, Quote: quote}
	if err := logBatch(record, p.batch, time.Since(began)); err != nil {
		p.err = wire.Refuse(wire.Busy, "the batch could not be logged: %v", err)
	}
}

func logBatch(record func(wire.Request) error, batch transcript.Batch, quoteTime time.Duration) error {
	encoded, err := batch.MarshalBinary()
	if err != nil {
		return err
	}
	return record(wire.Request{Op: wire.OpRecord, Handle: uint64(quoteTime.Microseconds()), Body: encoded})
}
