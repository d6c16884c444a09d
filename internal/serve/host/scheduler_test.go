package host

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

// runOrder queues "service/client" calls behind a busy core, and returns the order
// in which they run.
func runOrder(t *testing.T, calls string) (ran string) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(1)
		release, _ := s.acquire(t.Context(), "", "", 1)
		for call := range strings.FieldsSeq(calls) {
			service, client, _ := strings.Cut(call, "/")
			go func() {
				done, _ := s.acquire(t.Context(), service, client, 1)
				ran += " " + call
				done()
			}()
			synctest.Wait()
		}
		release()
		synctest.Wait()
		if s.queueLength() != 0 || len(s.services.places) != 0 || s.free != 1 {
			t.Errorf("left over: %+v", s)
		}
	})
	return strings.TrimSpace(ran)
}

func TestSchedulerAlternatesServicesThenClients(t *testing.T) {
	for calls, want := range map[string]string{
		"p/a p/a p/a p/b p/c p/b": "p/a p/b p/c p/a p/b p/a",
		"p/a p/b p/c f/a f/a":     "p/a f/a p/b f/a p/c",
	} {
		if got := runOrder(t, calls); got != want {
			t.Errorf("%s ran as %s, want %s", calls, got, want)
		}
	}
}

func TestAHeavyCallIsNotPassedOverUntilItGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(4)
		_, _ = s.acquire(t.Context(), "light", "a", 1)
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			if _, err := s.acquire(ctx, "heavy", "a", 4); err == nil {
				t.Error("the capacity was exceeded")
			}
		}()
		synctest.Wait()
		go func() { _, _ = s.acquire(t.Context(), "light", "a", 1) }()
		synctest.Wait()
		if s.queueLength() != 2 {
			t.Errorf("%d wait, want 2", s.queueLength())
		}
		giveUp()
		synctest.Wait()
		if s.queueLength() != 0 || s.free != 2 {
			t.Errorf("%d wait and %d is free", s.queueLength(), s.free)
		}
	})
}
