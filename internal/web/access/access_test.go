package access

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

func handedOver() error { return nil }

func TestTokens(t *testing.T) {
	ts := Tokens{StateDir: filepath.Join(t.TempDir(), "state")}
	secret, token, err := NewToken("alice", RoleClient)
	if err != nil || ts.Ever(RoleClient) || ts.Add(token, handedOver) != nil {
		t.Fatal(err)
	}
	if found, ok := ts.Find(secret); !ok || found != token || !ts.Ever(RoleClient) || ts.Ever(RoleAdmin) {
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
	if _, twin, _ := NewToken("alice", RoleAdmin); ts.Add(twin, handedOver) == nil {
		t.Error("two tokens share a name")
	}
	if err := ts.Revoke("alice"); err != nil {
		t.Fatal(err)
	}
	if _, ok := ts.Find(secret); ok || !ts.Ever(RoleClient) {
		t.Error("revoking the last token left it working, or opened the server")
	}
}

func TestATokenThatFailsChangesNothing(t *testing.T) {
	ts := Tokens{StateDir: t.TempDir()}
	lost, token, _ := NewToken("", RoleClient)
	if err := ts.Add(token, func() error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
		t.Fatal(err)
	}
	left, _ := os.ReadDir(filepath.Join(ts.StateDir, "tokens"))
	if _, ok := ts.Find(lost); ok || ts.Ever(RoleClient) || len(left) > 0 {
		t.Errorf("it left %v", left)
	}

	for _, role := range []Role{RoleMetrics, RoleClient, RoleClient} {
		secret, token, _ := NewToken("", role)
		if err := ts.Add(token, handedOver); err != nil {
			t.Fatal(err)
		}
		if found, _ := ts.Find(secret); found.Role() != role || ts.Ever(RoleClient) != (role == RoleClient) {
			t.Errorf("a %s token gave %+v", role, found)
		}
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
		q := NewQuota(dir, ItemLimits{Client: 10})
		defer q.Close()
		q.now = func() time.Time { return now }
		_, err := q.Charge(t.Context(), Charge{Dataset: "set", Client: account, Items: items})
		return err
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

func TestADatasetsQuotaIsSharedByItsClients(t *testing.T) {
	dir := t.TempDir()
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for i, step := range []struct {
		charge  Charge
		refund  bool
		refusal string
	}{
		{Charge{"set", 0, "2001:db8::/64", 10, false}, false, ""},
		{Charge{"set", 0, "2001:db8::/64", 1, false}, false, "this client's quota of 10"},
		{Charge{"set", 0, "b", 5, false}, true, ""},
		{Charge{"set", 0, "c", 6, false}, false, "5 are left of the whole dataset's quota of 15"},
		{Charge{"set", 0, "c", 5, false}, false, ""},
		{Charge{"set", 0, "d", 1, false}, false, "0 are left of the whole dataset's"},
		{Charge{"set", 1, "d", 10, false}, false, ""},
		{Charge{"other", 0, "d", 10, false}, false, ""},
		{Charge{"model", 0, "d", 4, true}, false, "4 rows, and 3 are left of this client's quota of 3 rows"},
		{Charge{"model", 0, "d", 3, true}, false, ""},
		{Charge{"model", 0, "e", 2, true}, false, "1 are left of the whole dataset's quota of 4 rows"},
	} {
		q := NewQuota(dir, ItemLimits{Client: 10, Dataset: 15, ClientRows: 3, DatasetRows: 4}) // as after a restart
		q.now = func() time.Time { return noon }
		refund, err := q.Charge(t.Context(), step.charge)
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Fatalf("step %d: %v", i, err)
		}
		if step.refund {
			refund()
		}
		q.Close()
	}
}
