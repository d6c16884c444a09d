package client

import (
	"os"
	"sync"
	"testing"

	"github.com/argos/argos/transcript"
)

func openState(t *testing.T, dir string) *state {
	t.Helper()
	s := &state{dir: dir}
	if err := s.open(); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAKeyIsRetiredWhenItIsWornOut(t *testing.T) {
	dir := t.TempDir()
	inMemory := openState(t, "")
	for name, open := range map[string]func() *state{
		"in memory":   func() *state { return inMemory },
		"in a folder": func() *state { return openState(t, dir) },
	} {
		var keys []use
		for range 7 {
			first, recorded := open().wear(transcript.Digest{}, newUse(0.3))
			if !recorded {
				t.Fatalf("%s: a use was not recorded", name)
			}
			keys = append(keys, first)
		}
		for i := 1; i < len(keys); i++ {
			if changed := keys[i] != keys[i-1]; changed != (i%3 == 0) {
				t.Errorf("%s: at use %d, whether the key changed is %v", name, i, changed)
			}
		}
	}
}

func TestRacingProcessesCannotOverwearAKey(t *testing.T) {
	dir := t.TempDir()
	var mu sync.Mutex
	uses := map[use]int{}
	var processes sync.WaitGroup
	for range 8 {
		s := openState(t, dir)
		processes.Go(func() {
			for range 50 {
				first, _ := s.wear(transcript.Digest{}, newUse(0.25))
				mu.Lock()
				uses[first]++
				mu.Unlock()
			}
		})
	}
	processes.Wait()
	for _, count := range uses {
		if count > 4 {
			t.Fatalf("a key served %d times", count)
		}
	}
}

func TestALedgerThatIsCutShortRetiresItsKey(t *testing.T) {
	s := openState(t, t.TempDir())
	before, _ := s.wear(transcript.Digest{}, newUse(0))
	s.wear(transcript.Digest{}, newUse(0.9))
	if err := os.Truncate(s.ledgerPath(transcript.Digest{}), int64(len(use{})+3)); err != nil {
		t.Fatal(err)
	}
	if after, _ := s.wear(transcript.Digest{}, newUse(0)); after == before {
		t.Error("the key is still in use")
	}
}
