package client_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

func TestClient(t *testing.T) {
	s := testenv.Start(t, testenv.Options{Echo: true, Args: []string{"--tpm-delay", "5ms"}})
	for name, test := range map[string]func(*testing.T, *testenv.Server){
		"several calls":                severalCalls,
		"one call is one round trip":   oneRoundTrip,
		"strangers share a quote":      sharedQuote,
		"calls run in parallel":        parallelCalls,
		"bad input is not repeated":    badInput,
		"refusals start over":          startOver,
		"a failed check is final":      finalFailure,
		"each byte of the evidence":    flipEachByte,
		"keys go up once":              keysOnce,
		"statements are checked first": checkedFirst,
		"seeds are scoped":             scopedSeeds,
		"seeds across renewals":        seedsAcrossRenewals,
		"connecting":                   connecting,
		"renewing":                     renewing,
		"observing":                    observing,
		"reasons for a refusal":        reasons,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

func severalCalls(t *testing.T, s *testenv.Server) {
	r, err := testenv.Echo(t.Context(), s.Client(client.KeepInputs()), "a", "", "count")
	if err != nil {
		t.Fatal(err)
	}
	if string(r.Outputs[0]) != "a" || string(r.Outputs[2]) != "3" {
		t.Errorf("got the outputs %q", r.Outputs)
	}
	if len(r.Inputs) != 3 || len(r.Receipt.Calls) != 3 || r.Verdict.Level != verifier.Development {
		t.Errorf("got %+v", r)
	}
}

// counted returns the server behind a trick, and the number of calls that reached it.
func counted(s *testenv.Server, trick cheat.Trick) (*testenv.Server, *atomic.Int64) {
	calls := new(atomic.Int64)
	return s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		if r.Method == http.MethodGet {
			return honest(r)
		}
		calls.Add(1)
		if trick == nil {
			return honest(r)
		}
		return trick(r, honest)
	}), calls
}

func oneRoundTrip(t *testing.T, s *testenv.Server) {
	front, calls := counted(s, nil)
	if _, err := testenv.Echo(t.Context(), front.Client(), "a"); err != nil || calls.Load() != 1 {
		t.Errorf("%d requests: %v", calls.Load(), err)
	}
}

func sharedQuote(t *testing.T, s *testenv.Server) {
	c := s.Client()
	var largest atomic.Uint64
	testenv.Eventually(t, "a batch has several exchanges", func() bool {
		var clients sync.WaitGroup
		for range 32 {
			clients.Go(func() {
				if r, err := testenv.Echo(t.Context(), c, "a"); err != nil {
					t.Error(err)
				} else if r.Receipt.Batch.Head.Size > 1 {
					largest.Store(r.Receipt.Batch.Head.Size)
				}
			})
		}
		clients.Wait()
		return largest.Load() > 1 || t.Failed()
	})
}

func parallelCalls(t *testing.T, s *testenv.Server) {
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if _, err := testenv.Echo(t.Context(), s.Client(), "meet"); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
}

func badInput(t *testing.T, s *testenv.Server) {
	front, calls := counted(s, nil)
	_, err := testenv.Echo(t.Context(), front.Client(), "refuse too \x1b[2Jshort")
	escaped := err != nil && strings.Contains(err.Error(), `too \x1b[2Jshort`)
	if !errors.Is(err, client.ErrUnavailable) || !escaped || calls.Load() != 1 {
		t.Errorf("%d requests: %v", calls.Load(), err)
	}
}

func refusal(kind string, status int, retryAfter string) cheat.Response {
	return cheat.Response{
		Status: status,
		Header: http.Header{"Retry-After": {retryAfter}},
		Body:   []byte(`{"type":"urn:argos:problem:` + kind + `","detail":"no"}`),
	}
}

func startOver(t *testing.T, s *testenv.Server) {
	var nonces sync.Map
	script := make(chan cheat.Response, 3)
	script <- refusal("busy", 503, "0")
	script <- refusal("gone", 410, "")
	script <- refusal("rate-limited", 429, "0")
	front, calls := counted(s, func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		if _, again := nonces.LoadOrStore(r.URL.Query().Get("nonce"), true); again {
			t.Error("a nonce was used twice")
		}
		if len(script) > 0 {
			return <-script
		}
		return honest(r)
	})
	if _, err := testenv.Echo(t.Context(), front.Client(), "a"); err != nil || calls.Load() != 4 {
		t.Errorf("%d requests: %v", calls.Load(), err)
	}

	if testing.Short() {
		return // eight attempts wait for several seconds
	}
	front, calls = counted(s, func(cheat.Request, func(cheat.Request) cheat.Response) cheat.Response {
		return refusal("gone", 410, "")
	})
	_, err := testenv.Echo(t.Context(), front.Client(), "a")
	if !errors.Is(err, client.ErrUnavailable) || calls.Load() != 8 {
		t.Errorf("refused for ever: %d requests: %v", calls.Load(), err)
	}
}

func finalFailure(t *testing.T, s *testenv.Server) {
	front, calls := counted(s, cheat.FlipOutput)
	attempts, observed := 0, false
	c := front.Client(client.OnVerified(func([]*client.Result) { observed = true }))
	err := c.Run(t.Context(), "echo", "", func(shards []*client.Target) error {
		attempts++
		for range 2 {
			if r, err := shards[0].Open().Finish(t.Context(), []byte("a")); r != nil || err == nil {
				t.Error("a changed output was returned")
			}
		}
		return nil // a careless application
	})
	if !errors.Is(err, verifier.ErrInclusion) || attempts != 1 || calls.Load() != 1 || observed {
		t.Errorf("%d attempts, %d requests: %v", attempts, calls.Load(), err)
	}
}

func flipEachByte(t *testing.T, s *testenv.Server) {
	var at, size atomic.Int64
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		answer := honest(r)
		if r.IsCall() {
			size.Store(int64(len(answer.Body)))
			answer.Body[at.Load()] ^= 1 << (at.Load() % 8)
		}
		return answer
	}).Client()
	step := int64(1)
	if testing.Short() {
		step = 13
	}
	for ; at.Load() == 0 || at.Load() < size.Load(); at.Add(step) {
		if _, err := testenv.Echo(t.Context(), c, "a"); !errors.Is(err, verifier.ErrFailed) {
			t.Fatalf("byte %d: %v", at.Load(), err)
		}
	}
	if size.Load() < 600 {
		t.Errorf("the reply has only %d bytes", size.Load())
	}
}

// A statement that the policy refuses must never reach the application.
func checkedFirst(t *testing.T, s *testenv.Server) {
	echoForAll := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		r.URL.Path = "/v1/services/echo"
		return honest(r)
	})
	for _, asked := range [][2]string{{"fhe", ""}, {"echo", "unpinned"}} {
		err := echoForAll.Client().Run(t.Context(), asked[0], asked[1], func([]*client.Target) error { return nil })
		if !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("%q: %v", asked, err)
		}
	}
}

func keysOnce(t *testing.T, s *testenv.Server) {
	dir := t.TempDir()
	uploads := 0
	query := func(want int, options ...client.Option) {
		t.Helper()
		c := s.Client(append(options, client.WithStateDir(dir))...)
		err := c.Run(t.Context(), "echo", "", func(shards []*client.Target) error {
			seed := shards[0].Seed("set")
			digest, err := shards[0].UseKeys(t.Context(), "keys", func() ([][]byte, error) {
				uploads++
				return [][]byte{append([]byte("upload "), seed[:]...)}, nil
			})
			if err != nil {
				return err
			}
			_, err = shards[0].Open().Finish(t.Context(), []byte("use "+digest.String()))
			return err
		})
		if err != nil || uploads != want {
			t.Fatalf("%d uploads, want %d: %v", uploads, want, err)
		}
	}
	query(1)
	query(1)
	if _, err := testenv.Echo(t.Context(), s.Client(), "forget"); err != nil {
		t.Fatal(err)
	}
	query(2)
	query(3, client.WithFreshKeys())
	query(3)
	if info, err := os.Stat(filepath.Join(dir, "secret.v1")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the secret: %v, %v", info, err)
	}
}

func scopedSeeds(t *testing.T, s *testenv.Server) {
	checkScope(t, s, (*client.Target).Seed)
	checkScope(t, s, func(target *client.Target, parameters string) [32]byte {
		seed, _ := target.WearSeed(parameters, 0.01)
		return seed
	})
}

func checkScope(t *testing.T, s *testenv.Server, derive func(*client.Target, string) [32]byte) {
	dir := t.TempDir()
	seed := func(policy *verifier.Policy, application, parameters string, options ...client.Option) (seed [32]byte) {
		c, err := client.New(s.URL, policy, append(options, client.WithStateDir(dir))...)
		if err != nil {
			t.Fatal(err)
		}
		err = c.Run(t.Context(), application, "", func(shards []*client.Target) error {
			seed = derive(shards[0], parameters)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return seed
	}
	stricterText := strings.Replace(string(s.Policy().Bytes()), "level: development", "level: host", 1)
	stricter, err := verifier.ParsePolicy([]byte(stricterText))
	if err != nil {
		t.Fatal(err)
	}
	base := seed(s.Policy(), "echo", "a")
	if seed(s.Policy(), "echo", "a") != base {
		t.Error("the seed is not kept")
	}
	for what, other := range map[string][32]byte{
		"a run whose secret may be saved": seed(s.Policy(), "echo", "a", client.KeepInputs()),
		"parameter set":                   seed(s.Policy(), "echo", "b"),
		"application":                     seed(s.Policy(), "fhe", "a"),
		"level":                           seed(stricter, "echo", "a"),
		"fresh run":                       seed(s.Policy(), "echo", "a", client.WithFreshKeys()),
	} {
		if other == base {
			t.Errorf("another %s has the same seed", what)
		}
	}
}
