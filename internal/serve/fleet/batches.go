package fleet

import (
	"context"
	"crypto/sha256"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/transcript"
)

const pageReaders = 16

// A batchLog is the one log of all workers. Batch number n is message n+1.
type batchLog struct {
	ctx    context.Context
	stream *stream
}

// Append returns once a majority of replicas has the batch. The head names the
// message, so one that is sent twice is stored once.
func (l batchLog) Append(batch transcript.Batch) error {
	data, err := batch.MarshalBinary()
	if err != nil {
		return err
	}
	return l.stream.put(l.ctx, "batch", data, jetstream.WithMsgID(batch.Head.Digest().String()))
}

func (l batchLog) Page(from uint64) ([]byte, error) {
	info, err := l.stream.info(l.ctx)
	if err != nil {
		return nil, err
	}
	oldest := max(info.State.FirstSeq, 1) - 1 // an empty stream starts at 0
	end := info.State.LastSeq
	from = min(max(from, oldest), end)

	batches := make([]transcript.Batch, min(end-from, batchlog.PageBatches))
	readers, ctx := errgroup.WithContext(l.ctx)
	readers.SetLimit(pageReaders)
	for i := range batches {
		readers.Go(func() error {
			m, err := l.stream.getSequence(ctx, from+uint64(i)+1)
			if err != nil {
				return err
			}
			return batches[i].UnmarshalBinary(m.Data)
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}

	id := sha256.Sum256([]byte(info.Config.Metadata[metadataID]))
	return batchlog.EncodePage([16]byte(id[:]), from, batches)
}

func (l batchLog) Close() error { return nil }
