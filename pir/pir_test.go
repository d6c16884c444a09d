//go:build linux

package pir_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func save(t *testing.T, h dataset.Header, records []dataset.Record) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data.argos")
	if err := os.WriteFile(path, must(dataset.Encode(h, dataset.Salt{}, records)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// people is a directory in which user7's key has the given text.
func people(t *testing.T, seventh string) string {
	records := make([]dataset.Record, 500)
	for i := range records {
		text := fmt.Sprint("key of ", i, strings.Repeat("!", i%50))
		if i == 7 {
			text = seventh
		}
		records[i].Key = fmt.Appendf(nil, "user%d@example.org", i)
		records[i].Value = dataset.AppendCell(nil, text)
	}
	h := dataset.Header{Kind: dataset.Keyed, Key: "Email", Columns: []dataset.Column{{Name: "Key"}}, Normalize: "email"}
	return save(t, h, records)
}

func numbers(t *testing.T) string {
	records := make([]dataset.Record, 1000)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, "%016d", i)
	}
	return save(t, dataset.Header{Kind: dataset.Indexed, MaxValue: 16}, records)
}

// A tap is a client whose operator plays a trick, and notes what can be seen of each call.
type tap struct {
	client  *client.Client
	mu      sync.Mutex
	traffic []string
}

func newTap(s *testenv.Server, trick cheat.Trick) *tap {
	p := new(tap)
	p.client = s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		response := trick(r, honest)
		if r.IsCall() {
			query := r.URL.Query()
			query.Del("nonce")
			p.mu.Lock()
			defer p.mu.Unlock()
			p.traffic = append(p.traffic, fmt.Sprint(query, len(r.Body), response.Status, len(response.Body)))
		}
		return response
	}).Client()
	return p
}

func pass(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
	return honest(r)
}

func (p *tap) drain() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	traffic := p.traffic
	p.traffic = nil
	return traffic
}

// lie offers an edited statement, and passes calls on under the real one so that they succeed.
func lie(real transcript.Statement, edit func(*transcript.Statement)) cheat.Trick {
	claimed := real
	claimed.Layout = bytes.Clone(real.Layout)
	edit(&claimed)
	return func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		if r.IsCall() {
			query := r.URL.Query()
			query.Set("statement", real.Digest().String())
			r.URL.RawQuery = query.Encode()
			return honest(r)
		}
		response := honest(r)
		service := httpwire.Service{Name: "people", Statements: [][]byte{must(claimed.MarshalBinary())}}
		response.Body = must(json.Marshal(service))
		return response
	}
}

func TestAgainstAServer(t *testing.T) {
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"people":  people(t, "genuine"),
		"numbers": numbers(t),
	}})
	t.Run("keys", func(t *testing.T) { testKeys(t, s) })
	t.Run("skipping", func(t *testing.T) { testSkipping(t, s) })
	t.Run("indexes", func(t *testing.T) { testIndexes(t, s) })
	t.Run("wire", func(t *testing.T) { testHitsLookLikeMisses(t, s) })
	t.Run("fresh", func(t *testing.T) { testQueriesNeverRepeat(t, s) })
	t.Run("cheats", func(t *testing.T) { testCheats(t, s) })
	t.Run("long replies", func(t *testing.T) { testLongReplies(t, s) })
	t.Run("evidence", func(t *testing.T) { testEvidence(t, s) })
	t.Run("examples", func(t *testing.T) { testExamples(t, s) })
	t.Run("restart", func(t *testing.T) {
		c := s.Client()
		must(pir.GetIndex(t.Context(), c, "numbers", 1))
		s.Restart() // the enclave forgets the client's keys
		if got := must(pir.GetIndex(t.Context(), c, "numbers", 2)).Records[0]; string(got) != "0000000000000002" {
			t.Errorf("got %q", got)
		}
	})
}

func testKeys(t *testing.T, s *testenv.Server) {
	var exchanges int
	c := s.Client(client.OnVerified(func(results []*client.Result) { exchanges += len(results) }))
	keys := []string{" User7@Example.ORG", "nobody@example.org"}
	for i := range 20 {
		keys = append(keys, fmt.Sprintf("user%d@example.org", 50*(i%10)))
	}
	answer := must(pir.Get(t.Context(), c, "people", keys...))
	const want = "Email[Key] [{ User7@Example.ORG [[genuine]]} {nobody@example.org []} " +
		"{user0@example.org [[key of 0]]}]"
	if got := fmt.Sprint(answer.KeyColumn, answer.Columns, answer.Entries[:3]); got != want {
		t.Errorf("got %s", got)
	}
	last := answer.Entries[21]
	if last.Rows[0][0] != "key of 450" || answer.Entries[1].Found() || exchanges != 1 || len(answer.Verdicts) != 1 {
		t.Errorf("got %v in %d exchanges", last, exchanges)
	}
	_, err := pir.Get(t.Context(), c, "people", keys[0], "no address")
	bad, ok := errors.AsType[*pir.KeyError](err)
	if !ok || bad.Position != 1 || strings.Contains(err.Error(), "no address") {
		t.Errorf("a malformed key: %v", err)
	}
	if _, err := pir.Get(t.Context(), c, "numbers", "5"); err == nil || errors.Is(err, verifier.ErrFailed) {
		t.Errorf("a key in an indexed dataset: %v", err)
	}
}

func testSkipping(t *testing.T, s *testenv.Server) {
	p := newTap(s, pass)
	if answer := must(pir.Get(t.Context(), p.client, "people")); len(answer.Entries) > 0 || len(p.drain()) > 0 {
		t.Errorf("no keys: got %+v, or the server was asked", answer)
	}
	const hit = "user0@example.org"
	must(pir.Get(t.Context(), p.client, "people", hit)) // uploads the keys
	p.drain()
	must(pir.Get(t.Context(), p.client, "people", hit, hit, hit))
	valid := p.drain()

	answer := must(pir.GetValid(t.Context(), p.client, "people", "no address", hit, ""))
	if got := fmt.Sprint(answer.Entries); got != "[{no address []} {user0@example.org [[key of 0]]} { []}]" {
		t.Errorf("got %s", got)
	}
	if len(answer.Skipped) != 2 || answer.Skipped[0].Position != 0 || answer.Skipped[1].Position != 2 {
		t.Errorf("skipped %v", answer.Skipped)
	}
	if skipping := p.drain(); !slices.Equal(skipping, valid) {
		t.Errorf("the server saw %q, and for valid keys %q", skipping, valid)
	}
}

func testIndexes(t *testing.T, s *testenv.Server) {
	answer := must(pir.GetIndex(t.Context(), s.Client(), "numbers", 999, 1000, 0, 1<<64-1))
	got := fmt.Sprintf("%d %q", answer.Length, answer.Records)
	if got != `1000 ["0000000000000999" "" "0000000000000000" ""]` || answer.Records[1] != nil {
		t.Errorf("got %s", got)
	}
}

func testHitsLookLikeMisses(t *testing.T, s *testenv.Server) {
	p := newTap(s, pass)
	byKey := func(keys ...string) []string {
		must(pir.Get(t.Context(), p.client, "people", keys...))
		return p.drain()
	}
	byIndex := func(indexes ...uint64) []string {
		must(pir.GetIndex(t.Context(), p.client, "numbers", indexes...))
		return p.drain()
	}
	const hit, longHit, miss = "user0@example.org", "user49@example.org", "somebody.with.a.long.name@example.com"
	byKey(hit) // uploads the keys
	byIndex(0)
	for name, alike := range map[string][][]string{
		"one key":     {byKey(hit), byKey(longHit), byKey(miss)},
		"three, four": {byKey(hit, hit, hit), byKey(miss, hit, longHit, miss)},
		"nine, 16": {
			byKey(slices.Repeat([]string{miss}, 9)...),
			byKey(slices.Repeat([]string{hit, longHit}, 8)...),
		},
		"one index": {byIndex(0), byIndex(999), byIndex(5000)},
	} {
		for _, traffic := range alike {
			if len(traffic) == 0 || !slices.Equal(traffic, alike[0]) {
				t.Errorf("%s: the server saw\n%q\nand\n%q", name, traffic, alike[0])
			}
		}
	}
}

func testQueriesNeverRepeat(t *testing.T, s *testenv.Server) {
	var sent [][]byte
	c := s.Client(client.KeepInputs(), client.OnVerified(func(r []*client.Result) {
		sent = append(sent, r[0].Inputs...)
	}))
	must(pir.GetIndex(t.Context(), c, "numbers", 1))
	must(pir.GetIndex(t.Context(), c, "numbers", 1))
	if bytes.Equal(sent[0], sent[1]) {
		t.Error("the server can see that a question was asked again")
	}
}

func testCheats(t *testing.T, honest *testenv.Server) {
	// The other server's machine and programs are genuine, and one record is not.
	other := testenv.Start(t, testenv.Options{Datasets: map[string]string{"people": people(t, "swapped")}})
	var genuine, swapped transcript.Statement
	for s, statement := range map[*testenv.Server]*transcript.Statement{honest: &genuine, other: &swapped} {
		c := s.Client(client.OnVerified(func(r []*client.Result) { *statement = r[0].Receipt.Statement }))
		must(pir.Get(t.Context(), c, "people", "user7@example.org"))
	}
	other.Pin("people", genuine.Commitment())

	lying := func(edit func(*transcript.Statement)) *tap { return newTap(honest, lie(genuine, edit)) }
	must(pir.Get(t.Context(), lying(func(*transcript.Statement) {}).client, "people", "user7@example.org"))
	otherRule := must(dataset.ParseHeader(genuine.Header, nil))
	otherRule.Normalize = ""
	for name, c := range map[string]struct {
		*tap
		posts int // the calls that the client makes before it stops
	}{
		"changed record":         {newTap(other, pass), 0},
		"changed record, hidden": {newTap(other, lie(swapped, func(s *transcript.Statement) { *s = genuine })), 1},
		"header":                 {lying(func(s *transcript.Statement) { s.Header = otherRule.Marshal() }), 0},
		"impossible layout":      {lying(func(s *transcript.Statement) { s.Layout[3] = 1 }), 0},
		"plausible layout":       {lying(func(s *transcript.Statement) { s.Layout[5]++ }), 1},
		"scheme":                 {lying(func(s *transcript.Statement) { s.Scheme = "rlwe-fold/0" }), 0},
		"changed reply":          {newTap(honest, cheat.FlipOutput), 2},
	} {
		answer, err := pir.Get(t.Context(), c.client, "people", "user7@example.org")
		if posts := len(c.drain()); !errors.Is(err, verifier.ErrFailed) || answer != nil || posts != c.posts {
			t.Errorf("%s: got %v, %v after %d posts", name, answer, err, posts)
		}
	}
}

func testLongReplies(t *testing.T, s *testenv.Server) {
	var calls int
	p := newTap(s, func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		response := honest(r)
		if !r.IsCall() {
			return response
		}
		calls++
		if calls == 1 { // it uploads the keys
			return response
		}
		evidence, output := response.Parts()
		return response.With(evidence, append(output, 0))
	})
	_, err := pir.GetIndex(t.Context(), p.client, "numbers", make([]uint64, 24)...)
	if posts := len(p.drain()); !errors.Is(err, verifier.ErrFailed) || posts != 2 {
		t.Errorf("got %v after %d posts", err, posts)
	}
}

func testEvidence(t *testing.T, s *testenv.Server) {
	var run []evidence.Exchange
	c := s.Client(client.KeepInputs(), client.OnVerified(func(r []*client.Result) {
		run = []evidence.Exchange{{
			Statement: r[0].Receipt.Statement,
			Inputs:    r[0].Inputs,
			Outputs:   r[0].Outputs,
			Secret:    r[0].Secret,
		}}
	}))
	must(pir.Get(t.Context(), c, "people", "USER7@example.org", "x@example.org"))
	want := "key \"user7@example.org\": found, Key=\"genuine\"\nkey \"x@example.org\": not found"
	if got := must(evidence.Open(run)).Answered; got != want {
		t.Errorf("got %q", got)
	}
	must(pir.GetIndex(t.Context(), c, "numbers", 2))
	if got := must(evidence.Open(run)); got.Asked != "index 2" || !strings.HasSuffix(got.Answered, "303032") {
		t.Errorf("got %+v", got)
	}
	// The last change makes it index 3, which is in the same bin.
	for at := range run[0].Secret {
		run[0].Secret[at] ^= 1
		if got, err := evidence.Open(run); err == nil {
			t.Errorf("with byte %d changed, the evidence shows %+v", at, got)
		}
		run[0].Secret[at] ^= 1
	}
}

func testExamples(t *testing.T, s *testenv.Server) {
	t.Setenv("ARGOS_SERVER", s.URL)
	t.Setenv("ARGOS_POLICY", s.PolicyPath)
	stdout := os.Stdout
	out := must(os.Create(filepath.Join(t.TempDir(), "stdout")))
	defer out.Close()
	os.Stdout = out
	ExampleGet()
	ExampleGetIndex()
	os.Stdout = stdout
	const want = "User7@example.org: Key is genuine\n" +
		"nobody@example.org: verified absent\n" +
		"record 5 of 1000 is 0000000000000005\n"
	if got := string(must(os.ReadFile(out.Name()))); got != want {
		t.Errorf("the examples printed %q", got)
	}
}
