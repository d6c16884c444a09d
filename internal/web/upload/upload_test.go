package upload

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileOfKeys(t *testing.T, n int) []byte {
	var records []dataset.Record
	for i := range n {
		records = append(records, dataset.Record{Key: fmt.Append(nil, i)})
	}
	file, err := dataset.Encode(dataset.Header{Kind: dataset.Keyed}, dataset.Salt{}, records)
	check(t, err)
	return file
}

// mockServer claims to serve file, and passes on the mode of each publish. With
// conflict, it takes only whole files.
func mockServer(t *testing.T, file []byte, conflict bool, modes chan<- string) *transport.Client {
	state, err := dataset.Load(bytes.NewReader(file))
	check(t, err)
	statement, err := state.Statement("pir", "mock/1", nil).MarshalBinary()
	check(t, err)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/services/d", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(httpwire.Service{Name: "d", Statements: [][]byte{statement}})
	})
	mux.HandleFunc("GET /v1/datasets/d/publications", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("PUT /v1/admin/datasets/d", func(w http.ResponseWriter, r *http.Request) {
		mode := r.URL.Query().Get("mode")
		modes <- mode
		if conflict && mode != "full" {
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(httpwire.NewProblem(wire.Refuse(wire.Conflict, "moved on")))
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client, err := transport.New(server.URL)
	check(t, err)
	return client
}

func TestPublishSendsTheLeast(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "d.argos")
	old, current := fileOfKeys(t, 100), fileOfKeys(t, 101)
	var delta bytes.Buffer
	check(t, dataset.Diff(&delta, bytes.NewReader(old), bytes.NewReader(current), int64(len(old)), int64(len(current))))
	check(t, os.WriteFile(path, current, 0o600))
	check(t, os.WriteFile(publisher.DeltaPath(path), delta.Bytes(), 0o600))
	key, err := publisher.CreateKey(filepath.Join(dir, "key"), "me")
	check(t, err)

	// The signed cases come last, because they leave a chain beside the file.
	for _, c := range []struct {
		name           string
		served         []byte
		key            *publisher.Key
		full, conflict bool
		want           []string
	}{
		{name: "the delta's base", served: old, want: []string{"delta"}},
		{name: "a refused delta", served: old, conflict: true, want: []string{"delta", "full"}},
		{name: "asked for the whole", served: old, full: true, want: []string{"full"}},
		{name: "another base", served: fileOfKeys(t, 1), want: []string{"full"}},
		{name: "the same, unsigned", served: current, want: []string{"full"}},
		{name: "the same, signed", served: current, key: key, want: []string{"renew"}},
		{name: "a refused renewal", served: current, key: key, conflict: true, want: []string{"renew", "full"}},
	} {
		modes := make(chan string, 3)
		server := mockServer(t, c.served, c.conflict, modes)
		job := &Job{Server: server, Name: "d", Path: path, Key: c.key, Expires: "1h", Full: c.full}
		outcome, err := job.Publish(t.Context())
		check(t, err)

		var got []string
		for len(modes) > 0 {
			got = append(got, <-modes)
		}
		if !slices.Equal(got, c.want) || string(outcome.Mode) != c.want[len(c.want)-1] {
			t.Errorf("%s: sent %q and reported %q, want %q", c.name, got, outcome.Mode, c.want)
		}
	}
}

// refusingServer refuses every publish with a code, and passes on the last note that each showed it.
func refusingServer(t *testing.T, code wire.Code, shown chan<- publication.Publication) *transport.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		problem := httpwire.NewProblem(wire.Refuse(code, "no"))
		if r.Method == http.MethodGet {
			problem = httpwire.NewProblem(wire.Refuse(wire.NotFound, "no"))
		}
		chain, _ := base64.StdEncoding.DecodeString(r.Header.Get(httpwire.HeaderPublication))
		if notes := publication.Split(chain); len(notes) > 0 {
			last, _ := publication.Parse(notes[len(notes)-1])
			shown <- last
		}
		w.WriteHeader(problem.Status)
		_ = json.NewEncoder(w).Encode(problem)
	}))
	t.Cleanup(server.Close)
	client, err := transport.New(server.URL)
	check(t, err)
	return client
}

func TestARefusedPublishKeepsItsVersion(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "d.argos")
	key, err := publisher.CreateKey(filepath.Join(dir, "key"), "me")
	check(t, err)

	signed := map[uint64]publication.Publication{}
	for i, step := range []struct {
		code    wire.Code
		keys    int
		expires string
		version uint64 // 0 if nothing may be signed
	}{
		{wire.Unauthorized, 1, "48h", 0},
		{wire.Forbidden, 2, "48h", 0},
		{wire.Busy, 3, "48h", 1},
		{wire.TooLarge, 3, "49h", 1},
		// The server has seen version 1, and could show it to clients.
		{wire.Busy, 4, "48h", 2},
		{wire.Busy, 4, "1h", 3},
		{wire.Busy, 4, "48h", 4},
	} {
		check(t, os.WriteFile(path, fileOfKeys(t, step.keys), 0o600))
		shown := make(chan publication.Publication, 1)
		job := &Job{Server: refusingServer(t, step.code, shown), Name: "d", Path: path, Key: key, Expires: step.expires}
		_, err := job.Publish(t.Context())
		close(shown)
		got := <-shown
		if wire.CodeOf(err) != step.code || got.Version != step.version {
			t.Fatalf("step %d showed version %d: %v", i, got.Version, err)
		}
		if before, ok := signed[got.Version]; ok && before != got {
			t.Fatalf("version %d was signed twice", got.Version)
		}
		signed[got.Version] = got
	}
}

func TestNoBarInARedirectedOutput(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	check(t, err)
	defer file.Close()
	check(t, file.Truncate(progressFrom))
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer server.Close()
	client, err := transport.New(server.URL)
	check(t, err)

	var shown strings.Builder
	job := &Job{Server: client, Progress: &shown}
	check(t, job.send(t.Context(), httpwire.Publish{Name: "d"}, &source{file: file, size: progressFrom}))
	if shown.Len() > 0 {
		t.Errorf("got %q", &shown)
	}
}
