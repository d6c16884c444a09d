package fleet

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	looksPerBeat = 4
	// grace is how long a replaced version keeps its queue, as the host keeps the version.
	grace = 10 * time.Second
)

// An announcer is a worker's place in the queue groups.
type announcer struct {
	announcing sync.Mutex
	queues     map[string]*queue // by subject
	lastError  string
}

type queue struct {
	service string
	sub     *nats.Subscription
	offered time.Time
}

func (w *worker) keepAnnouncing() {
	for look := 0; ; look++ {
		if w.announce(look%looksPerBeat == 0); !pause(w.ctx, beat/looksPerBeat) {
			return
		}
	}
}

// announce brings the worker's queues up to date, and tells the gateways if they
// changed or always is set. It returns what it told them.
func (w *worker) announce(always bool) []byte {
	w.announcing.Lock()
	defer w.announcing.Unlock()
	p := w.describe()
	changed, err := w.joinQueues(slices.Concat(p.Offers, p.Staged))
	var data []byte
	if err == nil && (changed || always) {
		if data, err = json.Marshal(p); err == nil && w.conn.nc.IsConnected() {
			err = w.conn.nc.Publish(subjectPresence, data)
		}
	}
	if err != nil && err.Error() != w.lastError && w.ctx.Err() == nil {
		w.lastError = err.Error()
		w.conn.log.Error("cannot announce this worker", "error", err)
	}
	return data
}

func (w *worker) joinQueues(offers []httpwire.Service) (changed bool, err error) {
	if w.queues == nil {
		w.queues = map[string]*queue{}
	}
	now, serving := time.Now(), map[string]bool{}
	for _, offer := range offers {
		for _, encoded := range offer.Statements {
			var statement transcript.Statement
			if err := statement.UnmarshalBinary(encoded); err != nil {
				return changed, err
			}
			subject := openSubject(offer.Name, statement.Digest())
			if w.queues[subject] == nil {
				sub, err := w.conn.nc.QueueSubscribe(subject, queueWorkers, w.receive)
				if err != nil {
					return changed, err
				}
				w.queues[subject], changed = &queue{service: offer.Name, sub: sub}, true
			}
			w.queues[subject].offered, serving[offer.Name] = now, true
		}
	}
	for subject, q := range w.queues {
		if !serving[q.service] || now.Sub(q.offered) > grace {
			_ = q.sub.Drain() // fails only once the connection is closed
			delete(w.queues, subject)
			changed = true
		}
	}
	return changed, nil
}

// describe adds to the machine's own report what it is pulling from the fleet.
func (w *worker) describe() presence {
	// A version is staged until after it is served, so reading in this order cannot miss it.
	progress := w.progress()
	offers, _ := w.machine.Services(w.ctx)
	status, _ := w.machine.Status(w.ctx)
	p := presence{Status: status.Workers[0], Offers: offers, Leaving: w.leaving.Load()}
	p.Status.Shard = &w.shard
	for name, state := range progress {
		if state.staged != nil {
			p.Staged = append(p.Staged, httpwire.Service{Name: name, Statements: [][]byte{state.staged}})
		}
		if !state.behind {
			continue
		}
		i := slices.IndexFunc(p.Status.Services, func(s httpwire.ServiceStatus) bool { return s.Name == name })
		if i < 0 {
			i, p.Status.Services = len(p.Status.Services), append(p.Status.Services, httpwire.ServiceStatus{Name: name})
		}
		p.Status.Services[i].Ready, p.Status.Services[i].Problem = false, cmp.Or(state.problem, "loading the fleet's version")
	}
	if p.Leaving {
		p.Offers, p.Staged = nil, nil
	}
	return p
}
