package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

func TestTokens(t *testing.T) {
	ts := Tokens{StateDir: filepath.Join(t.TempDir(), "state")}
	secret, token, err := NewToken("alice", false)
	if err != nil || ts.InUse(false) || ts.Add(token) != nil {
		t.Fatal(err)
	}
	if found, ok := ts.Find(secret); !ok || found != token || !ts.InUse(false) || ts.InUse(true) {
		t.Errorf("found %+v", found)
	}
	if _, ok := ts.Find(token.Hash.String()); ok {
		t.Error("the stored hash works as a token")
	}
	_ = filepath.WalkDir(ts.StateDir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(path+string(data), secret) {
			t.Errorf("%s holds the token", path)
		}
		return nil
	})
	if _, twin, _ := NewToken("alice", true); ts.Add(twin) == nil {
		t.Error("two tokens share a name")
	}
	if err := ts.Revoke("alice"); err != nil {
		t.Fatal(err)
	}
	if _, ok := ts.Find(secret); ok || !ts.InUse(false) {
		t.Error("revoking the last token left it working, or opened the server")
	}
}

func TestRates(t *testing.T) {
	r := NewRates(0.5, 2)
	now := time.Now()
	if err := errors.Join(r.Allow("a", now), r.Allow("a", now), r.Allow("b", now)); err != nil {
		t.Fatal(err)
	}
	refusal, _ := errors.AsType[*wire.Refusal](r.Allow("a", now))
	if refusal == nil || refusal.Code != wire.RateLimited || refusal.RetryAfter != 2*time.Second {
		t.Fatalf("got %+v", refusal)
	}

	if err := r.Allow("a", now.Add(refusal.RetryAfter)); err != nil {
		t.Errorf("after the wait: %v", err)
	}
}

func TestBudget(t *testing.T) {
	b := NewBudget("things", 2, 3)
	for i, step := range []struct {
		client string
		want   wire.Code
	}{{"a", 0}, {"a", 0}, {"a", wire.RateLimited}, {"b", 0}, {"b", wire.Busy}} {
		if got := wire.CodeOf(b.Take(step.client, 1)); got != step.want {
			t.Errorf("step %d: code %d, want %d", i, got, step.want)
		}
	}
	b.Add("a", -2)
	if b.Held() != 1 || len(b.held) != 1 {
		t.Errorf("held: %v", b.held)
	}
}

func TestQuotaOutlivesARestartButNotTheDay(t *testing.T) {
	dir := t.TempDir()
	now := time.Date(2030, 1, 1, 23, 0, 0, 0, time.UTC)
	charge := func(account string, items int64) error {
		q := NewQuota(dir, 10)
		defer q.Close()
		q.now = func() time.Time { return now }
		return q.Charge(t.Context(), account, items)
	}
	if err := errors.Join(charge("a \"b\"\n", 6), charge("other", 10), charge("a \"b\"\n", 4)); err != nil {
		t.Fatal(err)
	}
	refusal, _ := errors.AsType[*wire.Refusal](charge("a \"b\"\n", 1))
	if refusal == nil || refusal.Code != wire.QuotaExceeded || refusal.RetryAfter != time.Hour {
		t.Fatalf("got %+v", refusal)
	}
	now = now.Add(refusal.RetryAfter)
	if err := charge("other", 10); err != nil {
		t.Error(err)
	}
	if days, _ := os.ReadDir(filepath.Join(dir, "quota.v1")); len(days) != 1 {
		t.Errorf("%d days are kept", len(days))
	}
}
