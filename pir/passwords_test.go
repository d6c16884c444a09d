//go:build linux

package pir_test

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/verifier"
)

func savePasswords(t *testing.T, h dataset.Header, list ...string) string {
	var records []dataset.Record
	for _, password := range list {
		hash := sha1.Sum([]byte(password))
		records = append(records, dataset.Record{Key: hash[:]})
	}
	return save(t, h, records)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	header := passwords.Details{Algorithm: passwords.SHA1, MinCount: 5}.Header()
	later := header
	later.Details = []byte{2}
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"breached": savePasswords(t, header, "hunter2", "", " spaced", "caf\xe9", "Zo\u00eb"),
		"later":    savePasswords(t, later, "hunter2"),
	}})
	t.Run("bytes", func(t *testing.T) { testAPasswordIsItsBytes(t, s) })
	t.Run("wire", func(t *testing.T) { testBreachedLooksLikeNot(t, s) })
	t.Run("refusals", func(t *testing.T) { testPasswordRefusals(t, s) })
}

func testAPasswordIsItsBytes(t *testing.T, s *testenv.Server) {
	for password, want := range map[string]bool{
		"hunter2": true, "Hunter2": false, "hunter2\n": false, "": true, " spaced": true, "spaced": false,
		"caf\xe9": true, "café": false, "Zo\u00eb": true, "Zoe\u0308": false,
	} {
		got := must(pir.CheckPasswords(t.Context(), s.Client(), "breached", password))
		if !slices.Equal(got.Breached, []bool{want}) || got.MinCount != 5 || got.Gaps || len(got.Verdicts) != 1 {
			t.Errorf("%q: got %+v", password, got)
		}
	}
	hit := fmt.Sprintf("%x", sha1.Sum([]byte("hunter2")))
	got := must(pir.CheckHashes(t.Context(), s.Client(), "breached", strings.Repeat("0", 40), hit))
	if !slices.Equal(got.Breached, []bool{false, true}) {
		t.Errorf("hashes: got %v", got.Breached)
	}
}

func testBreachedLooksLikeNot(t *testing.T, s *testenv.Server) {
	p := newTap(s, pass)
	seen := func(list ...string) []string {
		must(pir.CheckPasswords(t.Context(), p.client, "breached", list...))
		return p.drain()
	}
	if hit, miss := seen("hunter2"), seen(strings.Repeat("strong", 100)); len(hit) != 1 || !slices.Equal(hit, miss) {
		t.Errorf("a hit shows %v, and a miss %v", hit, miss)
	}
	if hits, misses := seen("", "", ""), seen("a", "b", "c", "d"); !slices.Equal(hits, misses) {
		t.Errorf("three equal hits show %v, and four misses %v", hits, misses)
	}
}

func testPasswordRefusals(t *testing.T, s *testenv.Server) {
	answer, err := pir.CheckPasswords(t.Context(), newTap(s, cheat.FlipOutput).client, "breached", "hunter2")
	if answer != nil || !errors.Is(err, verifier.ErrFailed) {
		t.Errorf("a changed reply: got %v, %v", answer, err)
	}

	p := newTap(s, pass)
	_, err = pir.CheckHashes(t.Context(), p.client, "breached", strings.Repeat("0", 40), "hunter2")
	if bad, ok := errors.AsType[*pir.KeyError](err); !ok || bad.Position != 1 {
		t.Errorf("a password in place of a hash: got %v", err)
	}
	_, err = pir.CheckPasswords(t.Context(), p.client, "later", "hunter2")
	if err == nil || !strings.Contains(err.Error(), "newer Argos") {
		t.Errorf("details of a later version: got %v", err)
	}
	if calls := p.drain(); len(calls) > 0 {
		t.Errorf("refused checks made the calls %v", calls)
	}
}
