package fair

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

// order queues "service/client" calls behind a busy core, and returns the order
// in which they run.
func order(t *testing.T, calls string) (ran string) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1)
		release, _ := s.Acquire(t.Context(), "", "", 1)
		for call := range strings.FieldsSeq(calls) {
			service, client, _ := strings.Cut(call, "/")
			go func() {
				done, _ := s.Acquire(t.Context(), service, client, 1)
				ran += " " + call
				done()
			}()
			synctest.Wait()
		}
		release()
		synctest.Wait()
		if s.Waiting() != 0 || len(s.services.places) != 0 || s.free != 1 {
			t.Errorf("left over: %+v", s)
		}
	})
	return strings.TrimSpace(ran)
}

func TestTurns(t *testing.T) {
	for calls, want := range map[string]string{
		"p/a p/a p/a p/b p/c p/b": "p/a p/b p/c p/a p/b p/a",
		"p/a p/b p/c f/a f/a":     "p/a f/a p/b f/a p/c",
	} {
		if got := order(t, calls); got != want {
			t.Errorf("%s ran as %s, want %s", calls, got, want)
		}
	}
}

func TestAHeavyCallIsNotPassedOverUntilItGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(4)
		_, _ = s.Acquire(t.Context(), "light", "a", 1)
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			if _, err := s.Acquire(ctx, "heavy", "a", 4); err == nil {
				t.Error("the capacity was exceeded")
			}
		}()
		synctest.Wait()
		go func() { _, _ = s.Acquire(t.Context(), "light", "a", 1) }()
		if synctest.Wait(); s.Waiting() != 2 {
			t.Errorf("%d wait, want 2", s.Waiting())
		}
		giveUp()
		if synctest.Wait(); s.Waiting() != 0 || s.free != 2 {
			t.Errorf("%d wait and %d is free", s.Waiting(), s.free)
		}
	})
}
