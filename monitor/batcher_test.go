package monitor

import (
	"errors"
	"testing"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// step seals one batch by hand, with the given exchanges in it.
func step(t *testing.T, b *batcher, record error, exchanges ...transcript.Digest) *pool {
	t.Helper()
	var p *pool
	for i, x := range exchanges {
		joined, index, err := b.join(x)
		if err != nil || index != i {
			t.Fatalf("joined at %d: %v", index, err)
		}
		p = joined
	}
	<-b.wake
	b.seal(func(wire.Request) error {
		select {
		case <-p.done:
			t.Error("clients saw the batch before it was logged")
		default:
		}
		return record
	})
	<-p.done
	return p
}

func TestOneQuoteServesABatchAndHeadsChain(t *testing.T) {
	var quoted []transcript.Head
	var fault error
	b := newBatcher(func(h transcript.Head) (transcript.Quote, error) {
		quoted = append(quoted, h)
		return transcript.Quote{}, fault
	})
	first := step(t, b, nil, transcript.Digest{1}, transcript.Digest{2}, transcript.Digest{3}).batch.Head
	root := transcript.NewTree([]transcript.Digest{{1}, {2}, {3}}).Root()
	if len(quoted) != 1 || quoted[0] != first || first.Root != root || first.Size != 3 {
		t.Fatalf("quoted %+v", quoted)
	}

	fault = errors.New("stalled")
	if p := step(t, b, nil, transcript.Digest{4}); wire.CodeOf(p.err) != wire.Busy {
		t.Errorf("a failed quote gives %v", p.err)
	}
	fault = nil
	second := step(t, b, nil, transcript.Digest{5}).batch.Head
	if second.Start != first.Start || second.Sequence != 1 || second.Previous != first.Digest() {
		t.Errorf("%+v does not follow %+v", second, first)
	}

	if p := step(t, b, errors.New("disk full"), transcript.Digest{6}); wire.CodeOf(p.err) != wire.Busy {
		t.Errorf("an unlogged batch gives %v", p.err)
	}
	if next := step(t, b, nil, transcript.Digest{7}).batch.Head; next.Sequence != 3 {
		t.Errorf("sequence number %d was quoted twice", next.Sequence)
	}
	if newBatcher(nil).next.Start == first.Start {
		t.Error("two starts share an identifier")
	}
}

func TestABatchIsBounded(t *testing.T) {
	b := newBatcher(nil)
	for range maxBatch {
		if _, _, err := b.join(transcript.Digest{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := b.join(transcript.Digest{}); wire.CodeOf(err) != wire.Busy {
		t.Errorf("got %v", err)
	}
}
