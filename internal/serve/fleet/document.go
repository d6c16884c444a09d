package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/argos/argos/internal/trusted/wire"
)

// A document is JSON under one key of a stream, replaced by compare-and-swap: the
// catalog, the workers' numbers and each quota. JetStream does the comparing, through
// the expected sequence that jetstream.KeyValue also sends. That type cannot be used:
//
//   - Its Update sends no message ID. A write that is repeated after a lost
//     acknowledgement then looks like a lost race, and a quota would be charged twice.
//   - The buckets that it creates let any replica answer a read. A gateway could then go
//     back to an older catalog, and the blobs of the present one be deleted as unlisted.
//   - It opens only streams named KV_*, on subjects $KV.*. Fleets have their documents
//     under other names, and old and new processes must swap the same message during a
//     rolling upgrade. With a copy, both could commit.

// maxDocument leaves room in a message for the base64 in which JetStream returns it.
const maxDocument = 2 * chunkSize

// readDocument returns the JSON under a key and its revision, or zeros if there is none.
func readDocument[T any](ctx context.Context, s *stream, key string) (document T, revision uint64, err error) {
	m, err := s.get(ctx, key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return document, 0, nil
	}
	if err != nil {
		return document, 0, err
	}
	if err := json.Unmarshal(m.Data, &document); err != nil {
		return document, 0, fmt.Errorf("%s is damaged: %w", m.Subject, err)
	}
	return document, m.Sequence, nil
}

// editDocument replaces the JSON under a key, and starts over if someone else did first.
func editDocument[T any](ctx context.Context, s *stream, key string, edit func(T) (T, error)) error {
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	for {
		document, revision, err := readDocument[T](ctx, s, key)
		if err != nil {
			return err
		}
		document, err = edit(document)
		if err != nil {
			return err
		}
		data, err := json.Marshal(document)
		if err != nil {
			return err
		}

		if err := s.compareAndSwap(ctx, key, revision, data); !lostRace(err) {
			return err
		}
		sleep(ctx, mathrand.N(10*time.Millisecond)) // so that the rivals do not meet again
	}
}

// compareAndSwap writes data if the key is still at that revision, which is 0 for a new key.
func (s *stream) compareAndSwap(ctx context.Context, key string, revision uint64, data []byte) error {
	if len(data) > maxDocument {
		return wire.Refuse(wire.TooLarge, "the fleet's list of %s would be over its limit of %d bytes",
			key, maxDocument)
	}
	return s.put(ctx, key, data, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithMsgID(rand.Text()))
}

func lostRace(err error) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	return answer.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || answer.ErrorCode == codeSwapInFlight
}
