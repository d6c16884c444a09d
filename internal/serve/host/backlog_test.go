package host

import (
	"slices"
	"syscall"
	"testing"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/transcript"
)

type flakyLog struct {
	batchlog.Log
	down   bool
	logged []uint64
}

func (l *flakyLog) Append(batch transcript.Batch) error {
	if l.down {
		return syscall.ENOSPC
	}
	l.logged = append(l.logged, batch.Head.Sequence)
	return nil
}

func TestAnOutageLeavesNoGapInTheLog(t *testing.T) {
	l := new(flakyLog)
	b := &backlog{log: l}
	for i := range uint64(5) {
		l.down = i == 1 || i == 2
		if err := b.append(transcript.Batch{Head: transcript.Head{Sequence: i}}); (err != nil) != l.down {
			t.Errorf("batch %d gave %v", i, err)
		}
	}
	if !slices.Equal(l.logged, []uint64{0, 1, 2, 3, 4}) {
		t.Errorf("the log has %v", l.logged)
	}
}
