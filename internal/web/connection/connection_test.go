package connection_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

func day(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }

func TestSerialsOnlyGrow(t *testing.T) {
	w := New()
	key, other := NewKey(), NewKey()
	home := filepath.Join(t.TempDir(), "home")
	policy := func(serial uint64, expires int) []byte { return w.Sign(key, serial, policyfile.At(day(expires))) }
	var offered atomic.Pointer[[]byte]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if *offered.Load() == nil {
			w.Header().Set("Content-Type", httpwire.TypeProblem)
			w.WriteHeader(http.StatusNotFound)
			_ = json.NewEncoder(w).Encode(httpwire.NewProblem(wire.Refuse(wire.NotFound, "no policy")))
			return
		}
		_, _ = w.Write(*offered.Load())
	}))
	defer server.Close()
	remote := Must(transport.New(server.URL))
	if _, err := connection.Load(home); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, step := range []struct {
		name    string
		connect string // an auditor; "" refreshes
		offer   []byte
		today   int
		want    error
		serial  uint64
	}{
		{"first", key.Public, policy(2, 10), 1, nil, 2},
		{"same", key.Public, policy(2, 10), 1, nil, 2},
		{"older", key.Public, policy(1, 30), 1, verifier.ErrPolicy, 2},
		{"twin", key.Public, policy(2, 30), 1, verifier.ErrPolicy, 2},
		{"forged", key.Public, w.Sign(other, 9, policyfile.At(day(30))), 1, verifier.ErrPolicy, 2},
		{"refresh", "", policy(3, 10), 1, nil, 3},
		{"refresh ignores older", "", policy(2, 10), 1, nil, 3},
		{"refresh ignores forged", "", w.Sign(other, 9, policyfile.At(day(30))), 1, nil, 3},
		{"refresh ignores none", "", nil, 1, nil, 3},
		{"elsewhere", other.Public, w.Sign(other, 1, policyfile.At(day(30))), 1, nil, 1},
		{"back to an older one", key.Public, policy(2, 10), 1, verifier.ErrPolicy, 1},
		{"back", key.Public, policy(3, 10), 1, nil, 3},
		{"expired", "", policy(3, 10), 11, verifier.ErrExpired, 3},
		{"expired, none served", "", nil, 11, verifier.ErrExpired, 3},
		{"expired, older one lasts", "", policy(1, 30), 11, verifier.ErrPolicy, 3},
		{"renewed", "", policy(4, 20), 11, nil, 4},
		{"newer one has expired", "", policy(5, 12), 13, verifier.ErrExpired, 5},
	} {
		offered.Store(&step.offer)
		var err error
		if step.connect != "" {
			err = connection.Follow(step.connect, home, nil).Fetch(t.Context(), remote, day(step.today))
			if err == nil {
				err = connection.Connection{Server: server.URL, Auditor: step.connect}.Save(home)
			}
		} else {
			saved := Must(connection.Load(home))
			err = connection.Follow(saved.Auditor, home, saved.Policy).Refresh(t.Context(), remote, day(step.today))
		}
		serial := Must(connection.Load(home)).Policy.Serial()
		if !errors.Is(err, step.want) || serial != step.serial {
			t.Fatalf("%s: got %v and serial %d", step.name, err, serial)
		}
	}
	err := filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if mode := Must(entry.Info()).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestARunningClientTakesUpWhatAnotherProcessSaved(t *testing.T) {
	w := New()
	key := NewKey()
	home := t.TempDir()
	serving := func(serial uint64) *transport.Client {
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			_, _ = out.Write(w.Sign(key, serial, policyfile.At(day(30))))
		}))
		t.Cleanup(server.Close)
		return Must(transport.New(server.URL))
	}
	old, running := serving(1), connection.Follow(key.Public, home, nil)
	err := errors.Join(
		running.Fetch(t.Context(), old, day(1)),
		connection.Follow(key.Public, home, nil).Fetch(t.Context(), serving(2), day(1)),
		running.Refresh(t.Context(), old, day(1)))
	if serial := running.Policy().Serial(); err != nil || serial != 2 {
		t.Errorf("got %v under serial %d", err, serial)
	}
}

func TestNewerPolicyCountsEvenIfItCannotBeSaved(t *testing.T) {
	w := New()
	key := NewKey()
	home := t.TempDir()
	var serial atomic.Uint64
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		_, _ = out.Write(w.Sign(key, serial.Add(1), policyfile.At(day(30))))
	}))
	defer server.Close()
	remote := Must(transport.New(server.URL))
	c := connection.Follow(key.Public, home, nil)
	if err := c.Fetch(t.Context(), remote, day(1)); err != nil {
		t.Fatal(err)
	}

	// A file in the folder's place makes saving fail.
	dir := filepath.Join(home, "policies.v1")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := c.Refresh(t.Context(), remote, day(1)); err != nil || c.Policy().Serial() != 2 {
		t.Errorf("got %v and serial %d", err, c.Policy().Serial())
	}
}
