package testenv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// Options describe a test's server.
type Options struct {
	// Datasets maps names to dataset files. Each is served and pinned.
	Datasets map[string]string
	// Echo also serves the test enclave, as the application "echo".
	Echo bool
	// Config is more YAML for the configuration file.
	Config string
	// Args are more flags of `argos serve`. Their datasets are pinned too.
	Args []string
	// Dir is the working folder, and State the state folder. Both default to new ones.
	Dir, State string
}

// A Server is an `argos serve` process on loopback, which ends with its test.
type Server struct {
	URL, State string
	// PolicyPath is a development policy that enrols the server.
	PolicyPath string
	// Program, if set, is the argos that [Server.Restart] runs.
	Program string

	t       testing.TB
	options Options
	args    []string
	home    string
	cmd     *exec.Cmd
	ended   chan struct{}
	log     lockedBuffer
}

// Start returns a server that is ready and enrolled.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{t: t, options: o, State: o.State, PolicyPath: filepath.Join(dir, "policy.yaml"), home: filepath.Join(dir, "home")}
	if s.State == "" {
		s.State = filepath.Join(dir, "state")
	}
	var extra []enroll.Program
	if o.Echo {
		extra = append(extra, enroll.Program{Application: "echo", Path: Program(t, "./internal/test/testenv/testenclave")})
		o.Config = fmt.Sprintf("enclaves:\n  echo: {program: %q}\n", extra[0].Path) + o.Config
	}
	s.args = []string{"serve", "--state", s.State}
	if o.Config != "" {
		s.args = append(s.args, "--config", filepath.Join(dir, "argos.yaml"))
		s.must(os.WriteFile(filepath.Join(dir, "argos.yaml"), []byte(o.Config), 0o600))
	}
	for name, path := range o.Datasets {
		s.args = append(s.args, "--dataset", name+"="+path)
	}
	s.args = append(s.args, o.Args...)
	t.Cleanup(func() {
		if s.Stop(); t.Failed() {
			t.Logf("the server's log:\n%s", s.Log())
		}
	})
	s.launch("127.0.0.1:0")

	policy, err := enroll.Development(t.Context(), s.URL, filepath.Join(Bin(t), "argos-monitor"), filepath.Join(Bin(t), "argos-enclave"), extra...)
	s.must(err)
	s.must(os.WriteFile(s.PolicyPath, policy, 0o600))
	for i, arg := range s.args {
		if arg == "--dataset" {
			name, path, _ := strings.Cut(s.args[i+1], "=")
			if !filepath.IsAbs(path) {
				path = filepath.Join(o.Dir, path)
			}
			s.Pin(name, Commitment(t, path))
		}
	}
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

var listening = regexp.MustCompile(`url=(http\S+)`)

func (s *Server) launch(address string) {
	s.t.Helper()
	before := len(s.Log())
	cmd, ended := Command(s.t, nil, append(slices.Clip(s.args), "--listen", address)...), make(chan struct{})
	cmd.Path, cmd.Dir, cmd.Stderr = cmp.Or(s.Program, cmd.Path), s.options.Dir, &s.log
	s.must(cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	s.cmd, s.ended = cmd, ended
	Eventually(s.t, "the server is ready", func() bool {
		select {
		case <-ended:
			s.t.Fatalf("the server ended with %v", cmd.ProcessState)
		default:
		}
		match := listening.FindStringSubmatch(s.Log()[before:])
		if match == nil {
			return false
		}
		if s.URL == "" {
			s.URL = match[1]
		}
		return s.Ready()
	})
}

// Ready reports whether /readyz answers 200.
func (s *Server) Ready() bool {
	resp, err := http.Get(s.URL + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// Pid returns the process ID of `argos serve`.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// Log returns what the server has written to standard error.
func (s *Server) Log() string { return s.log.String() }

// Signal sends a signal, waits for the server to end, and returns its exit status.
func (s *Server) Signal(signal os.Signal) int {
	_ = s.cmd.Process.Signal(signal) // it may have ended already
	<-s.ended
	return s.cmd.ProcessState.ExitCode()
}

// Stop shuts the server down.
func (s *Server) Stop() {
	if s.cmd != nil {
		// Exchanges that a test left open would hold the shutdown up.
		defer time.AfterFunc(2*time.Second, func() { _ = s.cmd.Process.Kill() }).Stop()
		s.Signal(syscall.SIGTERM)
	}
}

// Restart starts the server again, with the same address, state and flags.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.launch(strings.TrimPrefix(s.URL, "http://"))
}

// Pin pins a dataset's commitment in the policy.
func (s *Server) Pin(name string, commitment transcript.Digest) {
	s.t.Helper()
	s.must(policyedit.File(s.PolicyPath, policyedit.SetPin(name, policyfile.Pin{Commitment: &commitment})))
}

// Policy returns the policy as it is now.
func (s *Server) Policy() *verifier.Policy {
	s.t.Helper()
	text, err := os.ReadFile(s.PolicyPath)
	s.must(err)
	policy, err := verifier.ParsePolicy(text)
	s.must(err)
	return policy
}

// Dishonest returns the same server and policy behind an operator who plays a
// trick. Only the client's side of it may be used.
func (s *Server) Dishonest(trick cheat.Trick) *Server {
	front := httptest.NewServer(cheat.Handler(s.URL, trick))
	s.t.Cleanup(front.Close)
	return &Server{URL: front.URL, PolicyPath: s.PolicyPath, t: s.t, home: s.home}
}

// Client returns a client of the server.
func (s *Server) Client(options ...client.Option) *client.Client {
	s.t.Helper()
	c, err := client.New(s.URL, s.Policy(), options...)
	s.must(err)
	return c
}

// Env is the variables that point argos at the server, its policy and one client folder.
func (s *Server) Env() []string {
	return []string{"ARGOS_SERVER=" + s.URL, "ARGOS_POLICY=" + s.PolicyPath, "ARGOS_HOME=" + s.home}
}

// Argos runs a command as a client of the server.
func (s *Server) Argos(args ...string) Outcome {
	s.t.Helper()
	return Run(s.t, s.Env(), args...)
}

// Commitment returns a dataset file's commitment.
func Commitment(t testing.TB, path string) transcript.Digest {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	summary, err := dataset.Stat(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return summary.Commitment
}

// Echo runs one exchange with the test enclave, with a call for each input.
func Echo(ctx context.Context, c *client.Client, inputs ...string) (result *client.Result, err error) {
	err = c.Run(ctx, "echo", "", func(shards []*client.Target) (err error) {
		x, last := shards[0].Open(), len(inputs)-1
		for _, input := range inputs[:last] {
			if _, err := x.Call(ctx, []byte(input)); err != nil {
				return err
			}
		}
		result, err = x.Finish(ctx, []byte(inputs[last]))
		return err
	})
	return result, err
}

// Eventually waits for a condition, and fails the test if two minutes pass first.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type lockedBuffer struct {
	mu sync.Mutex
	b  strings.Builder
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}
