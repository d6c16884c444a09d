//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
)

// A site is a publisher and a server, with a dataset in which the key
// "edition" has the number of the build.
type site struct {
	*testenv.Server
	t                           testing.TB
	name, kind, dir, token, key string
}

func newSite(t testing.TB, kind string, o testenv.Options) *site {
	s := &site{t: t, name: "d", kind: kind, dir: t.TempDir()}
	s.key = filepath.Join(s.dir, "publisher.key")
	s.Server = testenv.Start(t, o)
	s.token = write(t, s.dir, "admin.token", s.Argos("token", "create", "--admin", "--state", s.State).Must(t))
	s.Argos("policy", "pin", "d", "--publisher", s.Argos("key", "create", "-o", s.key).Must(t)).Must(t)
	return s
}

func (s *site) file(edition int) string { return filepath.Join(s.dir, fmt.Sprint(edition, ".argos")) }

func (s *site) build(edition int) string {
	var csv strings.Builder
	fmt.Fprintf(&csv, "k,v\nedition,%03d\nonly%d,yes\n", edition, edition)
	for i := range 300 {
		fmt.Fprintf(&csv, "key%d,%03d\n", i, i)
	}
	source := write(s.t, s.dir, "source.csv", csv.String())
	args := []string{"dataset", "build", s.kind, source, "--key", "k", "-o", s.file(edition)}
	if s.kind == "psi" {
		args = append(args, "--label", "v")
	}
	if _, err := os.Stat(s.file(edition - 1)); err == nil {
		args = append(args, "--previous", s.file(edition-1))
	}
	s.Argos(args...).Must(s.t)
	return s.file(edition)
}

func (s *site) publishArgs(file string, more ...string) []string {
	return append([]string{"dataset", "publish", s.name, file, "--token-file", s.token, "--sign", s.key}, more...)
}

func (s *site) publish(edition int, more ...string) testenv.Outcome {
	return s.Argos(s.publishArgs(s.build(edition), more...)...)
}

func (s *site) ask(ctx context.Context, c *client.Client) (int, error) {
	if s.kind == "psi" {
		r, err := psi.Match(ctx, c, s.name, []string{"edition"})
		if err != nil || len(r.Matches) != 1 {
			return 0, cmp.Or(err, errors.New("no match"))
		}
		return strconv.Atoi(r.Matches[0].Labels[0][0])
	}
	r, err := pir.Get(ctx, c, s.name, "edition")
	if err != nil || len(r.Entries[0].Rows) != 1 {
		return 0, cmp.Or(err, errors.New("not found"))
	}
	return strconv.Atoi(r.Entries[0].Rows[0][0])
}

func (s *site) serves(want int) {
	s.t.Helper()
	if got, err := s.ask(s.t.Context(), s.Client()); got != want || err != nil {
		s.t.Fatalf("the server has edition %d, want %d: %v", got, want, err)
	}
}

func (s *site) storedFiles() int {
	entries, err := os.ReadDir(filepath.Join(s.State, "datasets", "d"))
	must(s.t, err)
	return len(entries) - 1 // the manifest
}

func TestNoQueryFailsDuringUpdates(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, kind := range []string{"pir", "psi"} {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, kind, testenv.Options{})
			s.publish(0).Must(t)
			c := s.Client()
			var newest atomic.Int64
			l := startLoad(t, 2, func(ctx context.Context, _ int) error {
				edition, err := s.ask(ctx, c)
				if int64(edition) > newest.Load() {
					return fmt.Errorf("edition %d was never published", edition)
				}
				return err
			})
			const updates = 20
			for edition := 1; edition <= updates; edition++ {
				newest.Store(int64(edition))
				flag, want := "--full=false", "a delta"
				if edition <= 6 {
					flag, want = "--full", "the whole file"
				}
				if out := s.publish(edition, flag); out.Status != 0 || !strings.Contains(out.Stderr, want) {
					t.Fatalf("edition %d: %+v", edition, out)
				}
				l.flows(1)
			}
			l.stop()
			if l.failed.Load() > 0 {
				t.Errorf("%d queries failed: %v", l.failed.Load(), l.lastFailure.Load())
			}
			s.serves(updates)
			if n := s.storedFiles(); n > 9 {
				t.Errorf("%d files are stored", n)
			}
			s.Restart()
			s.serves(updates)
			s.Argos("audit", "fetch", "-o", filepath.Join(s.dir, "batches.log")).Must(t)
			s.Argos("audit", "report", "--batches", filepath.Join(s.dir, "batches.log")).Must(t)
		})
	}
}

func TestAnOpenExchangeFinishesOnItsVersion(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newSite(t, "psi", testenv.Options{})
	s.publish(0).Must(t)
	paused, resume := make(chan struct{}), make(chan struct{})
	front := pauseSecondCall(s.Server, paused, resume)
	answer := make(chan int)
	go func() {
		edition, err := s.ask(t.Context(), front.Client())
		if err != nil {
			t.Error(err)
		}
		answer <- edition
	}()
	<-paused
	for edition := 1; edition <= 6; edition++ { // more than are kept for new exchanges
		s.publish(edition, "--full").Must(t)
	}
	close(resume)
	if edition := <-answer; edition != 0 {
		t.Errorf("the exchange ended on edition %d", edition)
	}
	s.serves(6)
}

func TestAFailedPublishChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	s.publish(0).Must(t)
	next := s.build(1)
	s.Argos("dataset", "sign", "d", next, "--key", s.key, "--expires", "1h").Must(t)
	good, err := os.ReadFile(next)
	chain, chainErr := os.ReadFile(next + ".signed")
	token, tokenErr := os.ReadFile(s.token)
	must(t, err, chainErr, tokenErr)
	damaged := bytes.Clone(good)
	damaged[len(damaged)/2] ^= 1
	other, err := os.ReadFile(s.build(7))
	must(t, err)

	admin := raw(t, s.Server)
	admin.Token = string(token)
	commitment := testenv.Commitment(t, next)
	p := httpwire.Publish{Name: "d", Mode: httpwire.ModeFull, Commitment: commitment, Publication: chain}
	unsigned, renew, taken := p, p, p
	unsigned.Publication = nil
	renew.Mode = httpwire.ModeRenew
	taken.Name = "fhe"
	for name, c := range map[string]struct {
		p    httpwire.Publish
		body []byte
		want wire.Code
	}{
		"damaged":                       {p, damaged, wire.Invalid},
		"truncated":                     {p, good[:len(good)/2], wire.Invalid},
		"empty":                         {p, nil, wire.Invalid},
		"other content":                 {p, other, wire.Conflict},
		"unsigned":                      {unsigned, good, wire.Conflict},
		"a signature for other content": {renew, nil, wire.Conflict},
		"an application's name":         {taken, good, wire.Conflict},
	} {
		if err := admin.Publish(t.Context(), c.p, bytes.NewReader(c.body)); wire.CodeOf(err) != c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
	free := fillDisk(t, s.Server)
	if err := admin.Publish(t.Context(), p, bytes.NewReader(good)); err == nil {
		t.Error("a publish to a full disk was acknowledged")
	}
	free()
	s.serves(0)
	if s.storedFiles() != 1 {
		t.Errorf("%d files are stored", s.storedFiles())
	}

	must(t, admin.Publish(t.Context(), p, bytes.NewReader(good)))
	fails(t, s.Argos("dataset", "publish", "d", s.file(0), "--token-file", s.token), 4, "older")
	s.serves(1)
}

func TestKillAtEachStepOfAPublish(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	s.publish(0).Must(t)
	stored := filepath.Join(s.State, "datasets", "d")
	crash := func(want, files int) {
		t.Helper()
		family := s.Processes()
		s.Signal(syscall.SIGKILL)
		for _, p := range family[1:] {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // one that the test has paused
		}
		s.Restart()
		s.serves(want)
		if s.storedFiles() != files {
			t.Errorf("%d files are stored, want %d", s.storedFiles(), files)
		}
	}

	// While the file arrives.
	token, err := os.ReadFile(s.token)
	must(t, err)
	admin := raw(t, s.Server)
	admin.Token = string(token)
	body, feed := io.Pipe()
	go func() { _ = admin.Publish(t.Context(), httpwire.Publish{Name: "d", Mode: httpwire.ModeFull}, body) }()
	_, _ = feed.Write(make([]byte, 100_000))
	testenv.Eventually(t, "the upload is being written", func() bool {
		open, _ := s.Processes()[0].FileDescriptorTargets() // the file may have no name yet
		return slices.ContainsFunc(open, func(path string) bool { return filepath.Dir(path) == stored })
	})
	crash(0, 1)
	feed.Close()

	// Once it is stored, while a new enclave launches or the old one takes a delta.
	next := s.build(1)
	for flag, pid := range map[string]func() int{
		"--full":       s.Monitor,
		"--full=false": func() int { return s.Enclave("pir") },
	} {
		must(t, syscall.Kill(pid(), syscall.SIGSTOP))
		publish := testenv.Command(t, s.Env(), s.publishArgs(next, flag)...)
		must(t, publish.Start())
		testenv.Eventually(t, "the upload is complete", func() bool {
			files, _ := filepath.Glob(filepath.Join(stored, "[^.]*.argos"))
			return len(files) == 2
		})
		crash(0, 1)
		if publish.Wait() == nil {
			t.Error("the publish was acknowledged")
		}
	}

	// While the manifest is written, and before the old file is removed.
	old := t.TempDir()
	must(t, os.CopyFS(old, os.DirFS(stored)), os.Remove(filepath.Join(old, "manifest.json")))
	write(t, stored, ".1.argos-tmp", `{"version": 1, "fi`)
	crash(0, 1)
	s.Argos(s.publishArgs(next, "--full")...).Must(t)
	must(t, os.CopyFS(stored, os.DirFS(old)))
	crash(1, 1)

	// Straight after the acknowledgement.
	s.publish(2).Must(t)
	crash(2, 2)
}

func TestADeltaToAConfiguredDatasetSurvivesARestart(t *testing.T) {
	t.Parallel()
	builder := newSite(t, "psi", testenv.Options{})
	s := newSite(t, "psi", testenv.Options{Datasets: map[string]string{"d": builder.build(0)}})
	next := builder.build(1)
	must(t, os.Remove(builder.file(0)))
	if out := s.Argos(s.publishArgs(next)...); !strings.Contains(out.Stderr, "a delta") {
		t.Fatalf("%+v", out)
	}
	s.Restart()
	s.serves(1)

	s.Argos("dataset", "remove", "d", "--token-file", s.token).Must(t)
	_, err := s.ask(t.Context(), s.Client())
	if !errors.Is(err, client.ErrUnavailable) || s.storedFiles() != 0 || !s.Ready() {
		t.Errorf("after removal: %d files, %v", s.storedFiles(), err)
	}
}

func TestWatchRestoresAndFollows(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	path := s.build(0)
	watch := testenv.Command(t, s.Env(), s.publishArgs(path, "--watch", "--interval", "50ms")...)
	must(t, watch.Start())
	defer func() { must(t, watch.Process.Signal(syscall.SIGTERM), watch.Wait()) }()
	await := func(want int) {
		testenv.Eventually(t, fmt.Sprint("edition ", want, " is served"), func() bool {
			edition, err := s.ask(t.Context(), s.Client())
			return err == nil && edition == want
		})
	}
	await(0)
	s.Stop()
	must(t, os.RemoveAll(filepath.Join(s.State, "datasets")))
	s.Restart()
	await(0)
	must(t, os.Rename(s.build(1), path))
	await(1)
}

func TestAClientRefusesARollback(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	s.publish(0).Must(t)
	s.publish(1).Must(t)
	out := s.Argos("pir", "get", "d", "edition")
	if !strings.Contains(out.Stderr, "version 2") || !strings.Contains(out.Stdout, "001") {
		t.Fatalf("%+v", out)
	}
	s.Stop()
	must(t, os.RemoveAll(filepath.Join(s.State, "datasets")))
	s.Restart()
	s.Argos("dataset", "publish", "d", s.file(0), "--token-file", s.token).Must(t)
	caught(t, s.Argos("pir", "get", "d", "edition"), "older than version 2")
}

func TestThePSIQuotaIsChargedFirstAndKept(t *testing.T) {
	t.Parallel()
	s := newSite(t, "psi", testenv.Options{Args: []string{"--psi-quota", "3"}})
	s.publish(0).Must(t)
	s.serves(0)

	// A first round is charged even if it is refused, or never followed up.
	service, err := raw(t, s.Server).Service(t.Context(), "d")
	must(t, err)
	_, err = raw(t, s.Server).Call(t.Context(), callTo(t, service, bytes.Repeat([]byte{0xff}, 64)))
	if wire.CodeOf(err) != wire.Invalid {
		t.Fatalf("a malformed first round: %v", err)
	}
	s.Restart()
	fails(t, s.Argos("psi", "match", "d", write(t, s.dir, "mine.txt", "edition\n")), 4, "quota of 3")
}

func TestADamagedDatasetStopsTheServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	data, err := os.ReadFile(s.build(0))
	must(t, err)
	data[len(data)/2] ^= 1
	damaged := write(t, s.dir, "damaged", string(data))
	out := testenv.Run(t, nil, "serve", "--listen", "127.0.0.1:0", "--dataset", "d="+damaged)
	fails(t, out, 2, "d: invalid dataset")
	fails(t, testenv.Run(t, nil, "serve", "--listen", "127.0.0.1:0", "--state", s.State), 2, "another server")
}
