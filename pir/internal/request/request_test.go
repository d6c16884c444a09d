package request

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/layout"
	"github.com/argos/argos/pir/internal/scheme"
	"github.com/argos/argos/transcript"
)

func statements(size int, shards uint32) []transcript.Statement {
	h := dataset.Header{Kind: dataset.Indexed, Records: 100, Bytes: 100 * uint64(size), MaxValue: uint32(size)}
	all := make([]transcript.Statement, shards)
	for i := range shards {
		first, end := h.Span(i, shards)
		l, _ := layout.Indexed(end-first, size)
		all[i] = transcript.Statement{Scheme: scheme.Name, Header: h.Marshal(), Layout: l.Marshal(h), Shard: i, Shards: shards}
	}
	return all
}

func newRequest(t testing.TB, size, count int, nonce byte) (*Request, error) {
	t.Helper()
	s, err := NewSource(statements(size, 2))
	if err != nil {
		t.Fatal(err)
	}
	return s.Request(slices.Repeat([][]byte{make([]byte, 8)}, count), lattice.Seed{1}, lattice.Seed{nonce})
}

func TestShardsMustCoverTheDataset(t *testing.T) {
	s := statements(8, 3)
	other := s[2]
	other.Root[0] = 1
	for name, list := range map[string][]transcript.Statement{
		"none": nil, "missing": s[:2], "repeated": {s[0], s[1], s[1]}, "reordered": {s[1], s[0], s[2]}, "stale": {s[0], s[1], other},
	} {
		if _, err := NewSource(list); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestCountsArePaddedAndBounded(t *testing.T) {
	for count, want := range map[int]int{1: 1, 2: 2, 3: 4, 4: 4, 5: 8, 8: 8, 9: 16, 17: 24, MaxQuestions: MaxQuestions} {
		r, err := newRequest(t, 8, count, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Calls() * (len(r.Input(transcript.Digest{}, 0, 0)) / scheme.QuerySize); got != want {
			t.Errorf("%d questions make %d lookups, want %d", count, got, want)
		}
	}
	for _, c := range []struct {
		size, count int
		message     string
	}{{8, 0, "1 to 16384"}, {8, MaxQuestions + 1, "1 to 16384"}, {65536, 4000, "at most 2184"}} {
		if _, err := newRequest(t, c.size, c.count, 0); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%d records of %d bytes: %v", c.count, c.size, err)
		}
	}
}

// Two queries with one seed would show the difference of their messages.
func TestNoTwoQueriesShareASeed(t *testing.T) {
	seen := map[lattice.Seed]bool{}
	for nonce := range byte(2) {
		r, _ := newRequest(t, 8, 16, nonce)
		for shard := range 2 {
			for call := range r.Calls() {
				for query := range slices.Chunk(r.Input(transcript.Digest{}, shard, call)[33:], scheme.QuerySize) {
					seen[lattice.Seed(query)] = true
				}
			}
		}
	}
	if len(seen) != 2*2*16 {
		t.Errorf("64 queries have %d seeds", len(seen))
	}
}

func TestRepliesOfTheWrongSizeAreRefused(t *testing.T) {
	r, _ := newRequest(t, 8, 1, 0)
	good := make([]byte, scheme.PlaneReplySize)
	for name, calls := range map[string][][]byte{"none": nil, "short": {good[1:]}, "long": {append(good, 0)}, "extra": {good, good}} {
		if _, err := r.Decrypt([][][]byte{{good}, calls}); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	r, _ := newRequest(f, 8, 3, 0)
	f.Add(r.Marshal())
	f.Add(r.Marshal()[:90])
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := r.ParseRequest(data)
		if err != nil {
			return
		}
		if parsed.Input(transcript.Digest{}, 1, 0); !bytes.Equal(parsed.Marshal(), data) {
			t.Fatal("an accepted request does not encode back")
		}
	})
}
