package client_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/serve/cheat"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

// An audited server hands out whichever policy the test gives it.
type audited struct {
	client.Invitation
	world  *World
	key    Key
	signed atomic.Pointer[[]byte]
}

func newAudited(s *testenv.Server) *audited {
	a := &audited{world: &World{Doc: Must(policyfile.Read(s.Policy().Bytes()))}, key: NewKey()}
	a.Auditor = a.key.Public
	a.Server = s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		if signed := a.signed.Load(); signed != nil && r.URL.Path == "/v1/policy" {
			return cheat.Response{Status: http.StatusOK, Body: *signed}
		}
		return honest(r)
	}).URL
	return a
}

func (a *audited) offer(key Key, serial uint64, lifetime time.Duration) []byte {
	signed := a.world.Sign(key, serial, policyfile.At(time.Now().Add(lifetime)))
	a.signed.Store(&signed)
	return signed
}

func connecting(t *testing.T, s *testenv.Server) {
	a := newAudited(s)
	state := client.WithStateDir(t.TempDir())
	expect := func(what string, want error) {
		t.Helper()
		if _, err := client.Connect(t.Context(), a.Invitation, state); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	expect("no policy", client.ErrNoPolicy)
	a.offer(NewKey(), 9, time.Hour)
	expect("a stranger's", verifier.ErrPolicy)
	a.offer(a.key, 1, -time.Hour)
	expect("an expired one", verifier.ErrExpired)
	a.offer(a.key, 3, time.Hour)
	expect("a good one", nil)
	a.offer(a.key, 2, time.Hour)
	expect("an older one", verifier.ErrPolicy)
	a.offer(a.key, 3, 2*time.Hour)
	expect("a twin", verifier.ErrPolicy)

	if _, err := client.New(s.URL, s.Policy(), client.WithRenewal()); err == nil {
		t.Error("an unsigned policy is to be renewed")
	}
}

func renewing(t *testing.T, s *testenv.Server) {
	a := newAudited(s)
	first := Must(verifier.ParsePolicy(a.offer(a.key, 1, time.Hour)))
	fixed := Must(client.New(a.Server, first))
	c := Must(client.Connect(t.Context(), a.Invitation))

	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			for serial := uint64(0); serial < 3; client.ForgetOffers(c) {
				result, err := testenv.Echo(t.Context(), c, "a")
				if err != nil || result.Policy.Serial() < serial {
					t.Errorf("after serial %d: got %+v, %v", serial, result, err)
					return
				}
				serial = result.Policy.Serial()
				if serial == 2 {
					a.offer(a.key, 3, time.Hour)
				}
			}
		})
	}
	a.offer(a.key, 2, time.Hour)
	users.Wait()

	expect := func(what string, serial uint64, want error) {
		t.Helper()
		client.ForgetOffers(c)
		if _, err := testenv.Echo(t.Context(), c, "a"); !errors.Is(err, want) || c.Policy().Serial() != serial {
			t.Errorf("%s: got %v under serial %d", what, err, c.Policy().Serial())
		}
	}
	a.offer(a.key, 2, time.Hour)
	expect("an older policy", 3, nil)
	a.offer(NewKey(), 9, time.Hour)
	expect("a stranger's", 3, nil)
	a.offer(a.key, 4, -time.Hour)
	expect("an expired one", 4, verifier.ErrExpired)
	a.offer(a.key, 3, time.Hour)
	expect("an older one that lasts", 4, verifier.ErrFailed)
	a.offer(a.key, 5, time.Hour)
	expect("a late renewal", 5, nil)
	a.world.Doc.Machines[0].Revoked = true
	a.offer(a.key, 6, time.Hour)
	expect("a revocation", 6, verifier.ErrRevoked)

	if _, err := testenv.Echo(t.Context(), fixed, "a"); err != nil || fixed.Policy() != first {
		t.Errorf("a client without renewal: got %v under serial %d", err, fixed.Policy().Serial())
	}
}

// A secret must follow the policy that judges its run, and outlast a plain renewal.
func seedsAcrossRenewals(t *testing.T, s *testenv.Server) {
	a := newAudited(s)
	a.offer(a.key, 1, time.Hour)
	c := Must(client.Connect(t.Context(), a.Invitation))
	seed := func(meanwhile func()) (seed [32]byte) {
		client.ForgetOffers(c)
		err := c.Run(t.Context(), "echo", "", func(shards []*client.Target) error {
			meanwhile()
			seed = shards[0].Seed("set")
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return seed
	}
	first := seed(func() {})
	a.offer(a.key, 2, time.Hour)

	var stricter [32]byte
	renewed := seed(func() {
		a.world.Doc.Level = policyfile.Host
		a.offer(a.key, 3, time.Hour)
		stricter = seed(func() {})
	})
	if renewed != first || stricter == first {
		t.Errorf("the seeds are %x, then %x, then %x", first, renewed, stricter)
	}
}

func observing(t *testing.T, s *testenv.Server) {
	c := s.Client()
	var all atomic.Int64
	shared := client.Observe(t.Context(), func([]*client.Result) { all.Add(1) })
	var users sync.WaitGroup
	for _, word := range strings.Fields("a b c d") {
		users.Go(func() {
			var seen []string
			ctx := client.Observe(shared, func(r []*client.Result) { seen = append(seen, string(r[0].Outputs[0])) })
			if _, err := testenv.Echo(ctx, c, word); err != nil || !slices.Equal(seen, []string{word}) {
				t.Errorf("%s: saw %q, %v", word, seen, err)
			}
		})
	}
	users.Wait()
	if all.Load() != 4 {
		t.Errorf("the outer observer saw %d runs", all.Load())
	}
}

func reasons(t *testing.T, s *testenv.Server) {
	all := []error{client.ErrBusy, client.ErrQuota, client.ErrUnauthorized, client.ErrUnknownDataset}
	expect := func(err, want error, wantWait time.Duration) {
		t.Helper()
		wait, said := client.RetryAfter(err)
		if !errors.Is(err, client.ErrUnavailable) || wait != wantWait || said != (wantWait > 0) {
			t.Errorf("want %v and a wait of %v: got %v and %v", want, wantWait, err, wait)
		}
		for _, reason := range all {
			if errors.Is(err, reason) != errors.Is(want, reason) {
				t.Errorf("want %v, but matching %v is wrong for: %v", want, reason, err)
			}
		}
	}
	refused := func(response cheat.Response) error {
		front, _ := counted(s, func(cheat.Request, func(cheat.Request) cheat.Response) cheat.Response {
			return response
		})
		_, err := testenv.Echo(t.Context(), front.Client(), "a")
		return err
	}
	expect(refused(refusal("busy", 503, "120")), client.ErrBusy, 2*time.Minute)
	expect(refused(refusal("rate-limited", 429, "120")), client.ErrBusy, 2*time.Minute)
	expect(refused(refusal("quota-exceeded", 429, "3600")), client.ErrQuota, time.Hour)
	expect(refused(refusal("unauthorized", 401, "")), client.ErrUnauthorized, 0)
	expect(refused(refusal("forbidden", 403, "")), client.ErrUnauthorized, 0)

	_, err := testenv.Echo(t.Context(), s.Client(), "refuse this")
	expect(err, nil, 0)
	err = s.Client().Run(t.Context(), "pir", "absent", func([]*client.Target) error { return nil })
	expect(err, client.ErrUnknownDataset, 0)
}
