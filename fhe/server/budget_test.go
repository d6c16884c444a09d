package server

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/argos/argos/enclave"
)

// A crowd is a budget of 100 bytes on a clock that the test moves.
type crowd struct {
	*budget
	clock     time.Time
	discarded []int
	count     int
}

func newCrowd() *crowd {
	c := &crowd{budget: newBudget(100), clock: time.Unix(1, 0)}
	c.now = func() time.Time { return c.clock }
	return c
}

func (c *crowd) wait(d time.Duration) { c.clock = c.clock.Add(d) }

// join makes one call of a new exchange.
func (c *crowd) join(bytes, peak int64) (*lease, error) {
	id := c.count
	c.count++
	l := &lease{discard: func() { c.discarded = append(c.discarded, id) }}
	err := c.reserve(l, bytes, peak)
	c.pause(l)
	c.wait(time.Millisecond)
	return l, err
}

// full returns a crowd of four exchanges that hold everything.
func full() (c *crowd, leases []*lease) {
	c = newCrowd()
	for range 4 {
		leases = append(leases, must(c.join(25, 25)))
	}
	return c, leases
}

func TestStalledExchangesGiveWayOnlyWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	c := newCrowd()
	first := must(c.join(40, 40))
	c.wait(time.Hour)
	second := must(c.join(40, 40))
	if len(c.discarded) > 0 {
		t.Fatal("an exchange lost memory that nobody needed")
	}
	c.wait(minPatience)
	must(c.join(40, 40))
	if !errors.Is(c.resume(first), enclave.ErrBusy) || c.resume(second) != nil || c.used != 80 {
		t.Errorf("discarded %v, and %d bytes are used", c.discarded, c.used)
	}
}

func TestASmallExchangeNeverWaitsForLargeOnes(t *testing.T) {
	t.Parallel()
	c, _ := full()
	if _, err := c.join(1, 25); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("one that will grow as large as the others: %v", err)
	}
	if _, err := c.join(1, 20); err != nil || !slices.Equal(c.discarded, []int{0}) {
		t.Errorf("one within an equal share: %v, and discarded %v", err, c.discarded)
	}
}

func TestAnExchangeKeepsItsMemoryDuringACall(t *testing.T) {
	t.Parallel()
	c, leases := full()
	for _, l := range leases[1:] {
		_ = c.resume(l)
	}
	c.wait(time.Hour)
	if _, err := c.join(30, 30); !errors.Is(err, enclave.ErrBusy) || len(c.discarded) > 0 {
		t.Errorf("got %v, and discarded %v", err, c.discarded)
	}
}

func TestASlowClientGetsMorePatienceUpToALimit(t *testing.T) {
	t.Parallel()
	c, leases := full()
	c.wait(time.Minute)
	for _, l := range leases {
		_ = c.resume(l)
		c.pause(l)
	}
	c.wait(maxPatience - time.Second)
	if _, err := c.join(25, 25); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("within the limit: %v", err)
	}
	c.wait(time.Second)
	if _, err := c.join(25, 25); err != nil {
		t.Errorf("past the limit: %v", err)
	}
}

// Had it gone on, a run that lost its sums would take its next ciphertexts for a new request.
func TestARevokedExchangeIsRefusedForGood(t *testing.T) {
	must(call(bare, relinearization))
	x := bare.Open().(*exchange)
	defer x.Close()
	must(x.Call(t.Context(), square(nil)))

	whole := &lease{discard: func() {}}
	x.lease.idleSince = time.Now().Add(-maxPatience)
	if err := heldMemory.reserve(whole, heldMemory.size, heldMemory.size); err != nil {
		t.Fatal(err)
	}
	heldMemory.end(whole)
	if _, err := x.Call(t.Context(), square(nil)); !errors.Is(err, enclave.ErrBusy) || x.run != nil {
		t.Errorf("got %v, and the run %v", err, x.run)
	}
}
