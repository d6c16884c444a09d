package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// announcement is that of a worker with statements of the dataset "d", written as
// version, shard and shards: "a02", or "a02?" if it is staged.
func announcement(t testing.TB, held ...string) []byte {
	p := presence{Status: httpwire.WorkerStatus{Worker: httpwire.Worker{ID: "w"}, Shard: new(uint32)}}
	for _, h := range held {
		encoded, err := transcript.Statement{
			Application: "pir",
			Scheme:      "s",
			Header:      []byte{h[0]},
			Shard:       uint32(h[1] - '0'),
			Shards:      uint32(h[2] - '0'),
		}.MarshalBinary()
		ok(t, err)
		list := &p.Offers
		if strings.HasSuffix(h, "?") {
			list = &p.Staged
		}
		*list = append(*list, httpwire.Service{Name: "d", Statements: [][]byte{encoded}})
	}
	data, err := json.Marshal(p)
	ok(t, err)
	return data
}

func TestOffer(t *testing.T) {
	for _, c := range []struct{ why, published, workers, want, problem string }{
		{"a staged version is not offered", "a", "b02?+a02 b12?+a12 b12", "a02 a12", ""},
		{"nor a first one", "", "a01?", "", "no worker serves d"},
		{"nor a replaced one", "b", "a02+b02? a12+b12? a12", "b02 b12", ""},
		{"even if only that is whole", "b", "a02+b02 a12", "b02", "no worker serves shard 1 of d"},
		{"nor another partition", "a", "a01 a02", "a02", "shard 1"},
		{"own files: what is whole wins", "", "b02 b02 b02 a02 a12", "a02 a12", ""},
		{"then what most workers hold", "", "b01 a01 a01", "a01", ""},
		{"then what was there first", "", "b01 a01", "b01", ""},
		{"a stale shard is shown", "", "a03 b13 a23", "a03 b13 a23", "shard 1 of d is held only in another version"},
		{"nothing is up", "", "", "", "no worker serves d"},
	} {
		var up []member
		for w := range strings.FieldsSeq(c.workers) {
			m, _ := parsePresence(announcement(t, strings.Split(w, "+")...))
			up = append(up, m)
		}
		var e entry
		if c.published != "" {
			commitment := transcript.Commit([]byte(c.published), transcript.Digest{})
			e = entry{Shards: 2, Parts: []part{{Commitment: commitment}}}
		}
		service, problems := offer("d", e, up)
		var got []string
		for _, encoded := range service.Statements {
			var s transcript.Statement
			ok(t, s.UnmarshalBinary(encoded))
			got = append(got, fmt.Sprintf("%s%d%d", s.Header, s.Shard, s.Shards))
		}
		rightProblem := (c.problem == "") == (problems == nil) && strings.Contains(fmt.Sprint(problems), c.problem)
		if strings.Join(got, " ") != c.want || !rightProblem {
			t.Errorf("%s: got %q and %q", c.why, got, problems)
		}
	}
}

func FuzzPresence(f *testing.F) {
	f.Add(announcement(f, "a02", "b12"))
	f.Add([]byte(`{"status":{"id":"a.>"},"offers":[{"statements":[""]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, valid := parsePresence(data)
		if !valid {
			return
		}
		service, _ := offer("d", entry{}, []member{m})
		if len(service.Statements) > len(m.loaded) || strings.ContainsAny(m.Status.ID, " *>") {
			t.Errorf("%q became the worker %q and %d statements", data, m.Status.ID, len(service.Statements))
		}
	})
}
