//go:build linux

package pir_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/verifier"
)

// networks is a table that takes several pages, of which 10.0.0.0/8 is in each.
func networks(seventh string) string {
	text := "network,reason\n10.0.0.0/8,wide\n"
	for i := range 250 {
		reason := fmt.Sprint("case ", i, strings.Repeat("!", 100))
		if i == 7 {
			reason = seventh
		}
		text += fmt.Sprintf("10.%d.1.0/24,%s\n", i, reason)
	}
	return text
}

// buildList returns the header and the pages of a list of networks, for a test to change.
func buildList(t *testing.T, text string) (dataset.Header, []dataset.Record) {
	var file dataset.Buffer
	job := importer.Job{Source: strings.NewReader(text), Name: "in.csv", Output: &file}
	state := must(job.Keyed(importer.KeyedOptions{Key: "network", Match: "ip"}))

	var pages []dataset.Record
	must(must(dataset.NewReader(bytes.NewReader(file))).Read(func(r dataset.Record) error {
		pages = append(pages, dataset.Record{Value: bytes.Clone(r.Value)})
		return nil
	}))
	return state.Header, pages
}

func TestLists(t *testing.T) {
	testenv.Long(t)
	h, pages := buildList(t, networks("genuine"))
	spoiled := slices.Clone(pages)
	spoiled[0].Value = bytes.Repeat([]byte{0xff}, int(h.MaxValue))
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"blocks":  save(t, h, pages),
		"spoiled": save(t, h, spoiled),
		"short":   save(t, h, pages[1:]),
	}})
	t.Run("answers", func(t *testing.T) { testListAnswers(t, s) })
	t.Run("wire", func(t *testing.T) { testEveryKeyLooksAlike(t, s, "blocks") })
	t.Run("a spoiled page", func(t *testing.T) { testEveryKeyLooksAlike(t, s, "spoiled") })
	t.Run("a missing page", func(t *testing.T) {
		p := newTap(s, pass)
		_, err := pir.Get(t.Context(), p.client, "short", "10.0.0.1")
		if posts := len(p.drain()); !errors.Is(err, verifier.ErrFailed) || posts > 0 {
			t.Errorf("got %v after %d posts", err, posts)
		}
	})
	t.Run("a changed reply", func(t *testing.T) {
		answer, err := pir.Get(t.Context(), s.Dishonest(cheat.FlipOutput).Client(), "blocks", "10.7.1.1")
		if !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("got %v, %v", answer, err)
		}
	})
	t.Run("updates", testListUpdates)
}

func testListAnswers(t *testing.T, s *testenv.Server) {
	keys := []string{"::ffff:10.7.1.9", "11.0.0.0", "secret.example", "10.249.2.0"}
	answer := must(pir.GetValid(t.Context(), s.Client(), "blocks", keys...))
	const want = `network[reason] [{::ffff:10.7.1.9 [[genuine]]} {11.0.0.0 []} {secret.example []} ` +
		`{10.249.2.0 [[wide]]}] [10.7.1.0/24   10.0.0.0/8] 1`
	got := fmt.Sprint(answer.KeyColumn, answer.Columns, answer.Entries, answer.Matches, len(answer.Skipped))
	if got != want {
		t.Errorf("got %s", got)
	}

	_, err := pir.Get(t.Context(), s.Client(), "blocks", keys...)
	bad, ok := errors.AsType[*pir.KeyError](err)
	if !ok || bad.Position != 2 || strings.Contains(err.Error(), "secret") {
		t.Errorf("a key that is no address: %v", err)
	}
}

func testEveryKeyLooksAlike(t *testing.T, s *testenv.Server, name string) {
	p := newTap(s, pass)
	var first []string
	for _, key := range []string{"10.0.1.1", "10.249.1.1", "10.100.0.0", "0.0.0.0", "2001:db8::1", "no address"} {
		must(pir.GetValid(t.Context(), p.client, name, key))
		traffic := p.drain()
		if first == nil {
			first = traffic
		}
		if len(traffic) != 1 || !slices.Equal(traffic, first) {
			t.Errorf("for %s the server saw %q, and before that %q", key, traffic, first)
		}
	}
}

// testListUpdates publishes signed versions. The last has one more page, and so another directory.
func testListUpdates(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	write := func(name, text string) {
		if err := os.WriteFile(at(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("token", testenv.Run(t, nil, "token", "create", "--admin", "--state", at("state")).Must(t))
	publisher := strings.TrimSpace(testenv.Run(t, nil, "key", "create", "-o", at("key")).Must(t))
	s := testenv.Start(t, testenv.Options{State: at("state")})
	s.Argos("policy", "pin", "blocks", "--publisher", publisher).Must(t)

	build := []string{"dataset", "build", "pir", at("in.csv"), "--key", "network", "--match", "ip", "-o", at("list")}
	for i, version := range []struct{ text, sent, key, want string }{
		{networks("old"), "whole file", "10.7.1.1", "old"},
		{networks("new"), "a delta", "10.7.1.1", "new"},
		{networks("new") + "::/0," + strings.Repeat("x", 4000) + "\n", "a delta", "::1", "xxx"},
	} {
		write("in.csv", version.text)
		if i == 1 {
			build = append(build, "--previous", at("list"))
		}
		s.Argos(build...).Must(t)
		out := s.Argos("dataset", "publish", "blocks", at("list"), "--token-file", at("token"), "--sign", at("key"))
		got := s.Argos("pir", "get", "blocks", version.key).Must(t)
		if !strings.Contains(out.Stderr, version.sent) || !strings.Contains(got, version.want) {
			t.Errorf("version %d: %s gave %.80s", i+1, out.Stderr, got)
		}
	}
}

func TestAllShardsHeadersMustFitOneDocument(t *testing.T) {
	h := dataset.Header{Kind: dataset.Indexed, Scheme: dataset.Scan, Details: make([]byte, 512<<10)}
	file := must(dataset.Encode(h, dataset.Salt{}, []dataset.Record{{Value: []byte{0}}}))
	shards := make([]io.WriterAt, 17)
	for i := range shards {
		shards[i] = new(dataset.Buffer)
	}
	_, err := dataset.Split(bytes.NewReader(file), shards)
	if err == nil || !strings.Contains(err.Error(), "at most 16") {
		t.Errorf("got %v", err)
	}
	must(dataset.Split(bytes.NewReader(file), shards[:16]))
}
