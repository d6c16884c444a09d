package client

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

func TestShardsMustCoverOneDatasetOnce(t *testing.T) {
	shard := func(i, of uint32, root byte) transcript.Statement {
		return transcript.Statement{Header: []byte{1}, Root: transcript.Digest{root}, Shard: i, Shards: of}
	}
	for _, c := range []struct {
		statements []transcript.Statement
		want       error
		text       string
	}{
		{[]transcript.Statement{shard(0, 2, 0), shard(1, 2, 0)}, nil, ""},
		{nil, ErrUnavailable, "not loaded"},
		{[]transcript.Statement{shard(0, 3, 0), shard(2, 3, 0)}, ErrUnavailable, "shard 1 "},
		{[]transcript.Statement{shard(0, 2, 0)}, ErrUnavailable, "shard 1 "},
		{[]transcript.Statement{shard(0, 2, 0), shard(0, 2, 0)}, verifier.ErrFailed, "repeated"},
		{[]transcript.Statement{shard(0, 2, 0), shard(1, 2, 1)}, verifier.ErrFailed, "another version"},
		{[]transcript.Statement{shard(0, 2, 0), shard(1, 3, 0)}, verifier.ErrFailed, "partition"},
	} {
		err := checkCoverage("d", c.statements)
		if !errors.Is(err, c.want) || err != nil && !strings.Contains(err.Error(), c.text) {
			t.Errorf("%+v: %v", c.statements, err)
		}
	}
}

func TestOnlyThePublisherCanMakeAMixUpTheCallersFault(t *testing.T) {
	set := dataset.Header{Kind: dataset.Set}.Marshal()
	keyed := dataset.Header{Kind: dataset.Keyed}.Marshal()
	for _, c := range []struct {
		header          []byte
		claimed, wanted string
		failed          bool
	}{
		{set, "psi", "pir", false},
		{set, "psi", "fhe", false},
		{keyed, "pir", "psi", false},
		{keyed, "psi", "pir", true},
		{set, "fhe", "pir", true},
		{keyed, "pir", "custom", true},
		{nil, "psi", "fhe", true},
	} {
		err := wrongApplication("d", transcript.Statement{Application: c.claimed, Header: c.header}, c.wanted)
		if errors.Is(err, verifier.ErrFailed) != c.failed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestATokenMayEndInANewline(t *testing.T) {
	c, err := New("https://argos.example", nil, WithToken("secret\r\n"))
	if err != nil || c.transport.Token != "secret" {
		t.Errorf("got %q, %v", c.transport.Token, err)
	}
}

func TestVersionsNeverGoBack(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		s := &state{dir: dir}
		if err := s.open(); err != nil {
			t.Fatal(err)
		}
		for i, step := range []struct {
			dataset               string
			publisher, commitment byte
			version               uint64
			ok                    bool
		}{
			{"a", 1, 1, 2, true}, {"a", 1, 1, 2, true}, {"a", 1, 1, 1, false}, {"a", 1, 2, 2, false},
			{"b", 1, 2, 1, true}, {"a", 2, 2, 1, true}, {"a", 1, 3, 10, true}, {"a", 1, 1, 2, false},
		} {
			before, err := s.seen(step.dataset)
			if err != nil {
				t.Fatal(err)
			}
			v := signedVersion{
				publisher:  transcript.Digest{step.publisher},
				version:    step.version,
				commitment: transcript.Digest{step.commitment},
			}
			err = s.accept(step.dataset, v, before)
			if step.ok && err != nil || !step.ok && !errors.Is(err, verifier.ErrFailed) {
				t.Errorf("folder %q, step %d: %v", dir, i, err)
			}
		}
		if kept, _ := s.seen("a"); len(kept) != 2 {
			t.Errorf("folder %q keeps %d versions", dir, len(kept))
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	wait, again := backoff(&wire.Refusal{Code: wire.RateLimited, RetryAfter: 7 * time.Second}, 1)
	if !again || wait < 7*time.Second {
		t.Errorf("waits %v", wait)
	}
	for _, final := range []error{
		&wire.Refusal{Code: wire.Busy, RetryAfter: time.Hour},
		&wire.Refusal{Code: wire.QuotaExceeded},
		errors.Join(verifier.ErrFailed, &wire.Refusal{Code: wire.Busy}),
	} {
		if _, again := backoff(final, 1); again {
			t.Errorf("%#v is tried again", final)
		}
	}
}

func TestAnOfferEndsWithItsPolicy(t *testing.T) {
	world, key := policytest.New(), policytest.NewKey()
	policy := func(lifetime time.Duration) *verifier.Policy {
		signed := world.Sign(key, 1, policyfile.At(time.Now().Add(lifetime)))
		return policytest.Must(verifier.ParsePolicy(signed))
	}
	fresh := func(of, now *verifier.Policy) bool { return (&offer{policy: of, fetched: time.Now()}).fresh(now) }
	current, expired := policy(time.Hour), policy(-time.Hour)
	if !fresh(current, current) || fresh(current, policy(time.Hour)) || fresh(expired, expired) {
		t.Error("an offer is not fresh just while its policy is the client's, and in force")
	}
}
