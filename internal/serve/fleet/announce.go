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
	checksPerHeartbeat = 4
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

// keepAnnouncing announces the worker each heartbeat, and sooner if its queues change.
func (w *worker) keepAnnouncing() {
	for check := 0; ; check++ {
		due := check%checksPerHeartbeat == 0
		w.refresh(due)
		if !sleep(w.ctx, heartbeat/checksPerHeartbeat) {
			return
		}
	}
}

// announce tells the gateways of the worker now, and returns what it told them.
func (w *worker) announce() []byte { return w.refresh(true) }

// refresh brings the worker's queues up to date, and tells the gateways if those
// changed or always is set. A fault that lasts is logged once.
func (w *worker) refresh(always bool) []byte {
	w.announcing.Lock()
	defer w.announcing.Unlock()
	data, err := w.sendPresence(always)
	if err != nil && err.Error() != w.lastError && w.ctx.Err() == nil {
		w.lastError = err.Error()
		w.conn.log.Error("cannot announce this worker", "error", err)
	}
	return data
}

func (w *worker) sendPresence(always bool) ([]byte, error) {
	p := w.describe()
	changed, err := w.updateQueues(slices.Concat(p.Offers, p.Staged))
	if err != nil {
		return nil, err
	}
	if !changed && !always {
		return nil, nil
	}

	data, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	if !w.conn.nc.IsConnected() {
		return data, nil
	}
	return data, w.conn.nc.Publish(subjectPresence, data)
}

// updateQueues joins the queue group of each statement on offer. It leaves the others
// once their grace is over, or at once if their service has gone.
func (w *worker) updateQueues(offers []httpwire.Service) (changed bool, err error) {
	now := time.Now()
	serving := map[string]bool{}
	for _, offer := range offers {
		for _, encoded := range offer.Statements {
			joined, err := w.joinQueue(offer.Name, encoded, now)
			if err != nil {
				return false, err
			}
			changed = changed || joined
			serving[offer.Name] = true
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

// joinQueue notes that a statement is on offer, and reports whether its queue is new.
func (w *worker) joinQueue(service string, encoded []byte, now time.Time) (joined bool, err error) {
	var statement transcript.Statement
	if err := statement.UnmarshalBinary(encoded); err != nil {
		return false, err
	}
	subject := openSubject(service, statement.Digest())
	if q := w.queues[subject]; q != nil {
		q.offered = now
		return false, nil
	}

	sub, err := w.conn.nc.QueueSubscribe(subject, queueWorkers, w.receive)
	if err != nil {
		return false, err
	}
	w.queues[subject] = &queue{service: service, sub: sub, offered: now}
	return true, nil
}

// describe adds to the machine's own report what it is pulling from the fleet.
func (w *worker) describe() presence {
	// A version is staged until after it is served, so reading in this order cannot miss it.
	progress := w.progress()
	offers, _ := w.machine.Services(w.ctx)
	status, _ := w.machine.Status(w.ctx)

	p := presence{Status: status.Workers[0], Offers: offers, Leaving: w.leaving.Load()}
	p.CannotLog = w.machine.CheckLog() != nil
	p.Status.Shard = &w.shard
	for name, state := range progress {
		if state.staged != nil {
			p.Staged = append(p.Staged, httpwire.Service{Name: name, Statements: [][]byte{state.staged}})
		}
		if state.behind {
			markNotReady(&p.Status, name, cmp.Or(state.problem, "loading the fleet's version"))
		}
	}
	if p.Leaving {
		p.Offers, p.Staged = nil, nil
	}
	return p
}

// markNotReady also lists a service that the machine does not have yet.
func markNotReady(status *httpwire.WorkerStatus, name, problem string) {
	i := slices.IndexFunc(status.Services, func(s httpwire.ServiceStatus) bool { return s.Name == name })
	if i < 0 {
		i = len(status.Services)
		status.Services = append(status.Services, httpwire.ServiceStatus{Name: name})
	}
	status.Services[i].Ready = false
	status.Services[i].Problem = problem
}
