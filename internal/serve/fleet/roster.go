package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// A worker that is down is remembered for forgetAfterHeartbeats, so that its
// datasets are reported as down and not as unknown.
const forgetAfterHeartbeats = 600

// A presence is what a worker announces each heartbeat, and whenever it changes.
type presence struct {
	Status httpwire.WorkerStatus `json:"status"`
	Offers []httpwire.Service    `json:"offers"`
	// Staged has the versions that are loaded and may never be committed.
	Staged  []httpwire.Service `json:"staged,omitempty"`
	Leaving bool               `json:"leaving,omitempty"`
	// CannotLog says that the worker refuses queries until it can log a batch.
	CannotLog bool `json:"cannot_log,omitempty"`
}

// A member is a worker as a gateway last heard of it.
type member struct {
	presence
	loaded []loadedShard
	missed int // heartbeats, in a row
}

// A loadedShard is one statement that a worker takes exchanges for.
type loadedShard struct {
	version
	service string
	shard   uint32
	encoded []byte            // the statement
	digest  transcript.Digest // of the statement
	note    string
	staged  bool
}

// A version is what all shards of an answer must agree on.
type version struct {
	commitment transcript.Digest
	shards     uint32
	scheme     string
}

func (m member) up() bool { return !m.Leaving && m.missed < maxMissedHeartbeats }

func parsePresence(data []byte) (member, bool) {
	var m member
	if err := json.Unmarshal(data, &m.presence); err != nil {
		return member{}, false
	}
	// The ID becomes part of a subject, where it must not be a wildcard.
	if httpwire.CheckName(m.Status.ID) != nil || m.Status.Shard == nil {
		return member{}, false
	}

	for i, offer := range slices.Concat(m.Offers, m.Staged) {
		for _, encoded := range offer.Statements {
			var s transcript.Statement
			if err := s.UnmarshalBinary(encoded); err != nil {
				return member{}, false
			}
			m.loaded = append(m.loaded, loadedShard{
				version: version{commitment: s.Commitment(), shards: s.Shards, scheme: s.Scheme},
				service: offer.Name,
				shard:   s.Shard,
				encoded: encoded,
				digest:  s.Digest(),
				note:    offer.Publication,
				staged:  i >= len(m.Offers),
			})
		}
	}
	return m, true
}

// A roster is a gateway's cache of announcements. It is only advice: where a call
// goes is decided by NATS, from the subscriptions that exist.
type roster struct {
	mu      sync.Mutex
	members map[string]member
}

func newRoster(c *conn) (*roster, error) {
	r := &roster{members: map[string]member{}}
	if _, err := c.nc.Subscribe(subjectPresence, func(m *nats.Msg) { r.update(m.Data) }); err != nil {
		return nil, err
	}
	return r, c.nc.Publish(subjectRollCall, nil)
}

// update takes in a worker's announcement, and ignores one that is malformed.
func (r *roster) update(announcement []byte) {
	m, ok := parsePresence(announcement)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[m.Status.ID] = m
}

// age counts missed heartbeats until ctx ends. An announcement starts a worker's count again.
func (r *roster) age(ctx context.Context) {
	for sleep(ctx, heartbeat) {
		r.mu.Lock()
		for id, m := range r.members {
			m.missed++
			r.members[id] = m
			if m.missed > forgetAfterHeartbeats {
				delete(r.members, id)
			}
		}
		r.mu.Unlock()
	}
}

// list returns the workers, those that have run longest first.
func (r *roster) list() (up, down []member) {
	r.mu.Lock()
	for _, m := range r.members {
		if m.up() {
			up = append(up, m)
		} else {
			down = append(down, m)
		}
	}
	r.mu.Unlock()

	byStart := func(a, b member) int {
		return cmp.Or(a.Status.Started.Compare(b.Status.Started), cmp.Compare(a.Status.ID, b.Status.ID))
	}
	slices.SortFunc(up, byStart)
	slices.SortFunc(down, byStart)
	return up, down
}
