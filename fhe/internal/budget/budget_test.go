package budget

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/argos/argos/enclave"
)

// A crowd is a budget of 100 bytes on a clock that the test moves.
type crowd struct {
	*Budget
	clock     time.Time
	discarded []int
	count     int
}

func newCrowd() *crowd {
	c := &crowd{Budget: New(100), clock: time.Unix(1, 0)}
	c.Now = func() time.Time { return c.clock }
	return c
}

func (c *crowd) wait(d time.Duration) { c.clock = c.clock.Add(d) }

// join makes one call of a new exchange.
func (c *crowd) join(bytes, peak int64) (*Lease, error) {
	id := c.count
	c.count++
	l := c.Lease(func() { c.discarded = append(c.discarded, id) })
	err := l.Reserve(bytes, peak)
	l.Pause()
	c.wait(time.Millisecond)
	return l, err
}

// full returns a crowd of four exchanges that hold everything.
func full() (c *crowd, leases []*Lease) {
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
	if !errors.Is(first.Resume(), enclave.ErrBusy) || second.Resume() != nil || c.used != 80 {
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
		_ = l.Resume()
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
		_ = l.Resume()
		l.Pause()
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

func must(l *Lease, err error) *Lease {
	if err != nil {
		panic(err)
	}
	return l
}
