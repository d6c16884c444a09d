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

// forgetBeats is how long a worker that is down is remembered, so that its
// datasets are reported as down and not as unknown.
const forgetBeats = 600

// A presence is what a worker announces each beat, and whenever it changes.
type presence struct {
	Status httpwire.WorkerStatus `json:"status"`
	Offers []httpwire.Service    `json:"offers"`
	// Staged has the versions that are loaded and may never be committed.
	Staged  []httpwire.Service `json:"staged,omitempty"`
	Leaving bool               `json:"leaving,omitempty"`
}

// A member is a worker as a gateway last heard of it.
type member struct {
	presence
	held    []holding
	silence int // in beats
}

// A holding is one statement that a worker takes exchanges for.
type holding struct {
	service, note string
	encoded       []byte
	digest        transcript.Digest
	shard         uint32
	version
	staged bool
}

// A version is what all shards of an answer must agree on.
type version struct {
	commitment transcript.Digest
	shards     uint32
	scheme     string
}

func (m member) up() bool { return !m.Leaving && m.silence < silentBeats }

func parsePresence(data []byte) (m member, ok bool) {
	if json.Unmarshal(data, &m.presence) != nil || httpwire.CheckName(m.Status.ID) != nil || m.Status.Shard == nil {
		return m, false
	}
	for i, offer := range slices.Concat(m.Offers, m.Staged) {
		for _, encoded := range offer.Statements {
			var s transcript.Statement
			if s.UnmarshalBinary(encoded) != nil {
				return m, false
			}
			m.held = append(m.held, holding{offer.Name, offer.Publication, encoded, s.Digest(), s.Shard, version{s.Commitment(), s.Shards, s.Scheme}, i >= len(m.Offers)})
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
	if _, err := c.nc.Subscribe(subjectPresence, func(m *nats.Msg) { r.hear(m.Data) }); err != nil {
		return nil, err
	}
	return r, c.nc.Publish(subjectRollCall, nil)
}

func (r *roster) hear(announcement []byte) {
	if m, ok := parsePresence(announcement); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.members[m.Status.ID] = m
	}
}

// age counts the beats of silence until ctx ends.
func (r *roster) age(ctx context.Context) {
	for pause(ctx, beat) {
		r.mu.Lock()
		for id, m := range r.members {
			m.silence++
			if r.members[id] = m; m.silence > forgetBeats {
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
	bySeniority := func(a, b member) int {
		return cmp.Or(a.Status.Started.Compare(b.Status.Started), cmp.Compare(a.Status.ID, b.Status.ID))
	}
	slices.SortFunc(up, bySeniority)
	slices.SortFunc(down, bySeniority)
	return up, down
}
