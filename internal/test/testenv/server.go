package testenv

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// timeout bounds every wait, with room for a busy machine.
const timeout = 2 * time.Minute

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

	t      testing.TB
	home   string
	daemon local.Daemon
}

// Start returns a server that is ready and enrolled.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{
		State:      cmp.Or(o.State, filepath.Join(dir, "state")),
		PolicyPath: filepath.Join(dir, "policy.yaml"),
		t:          t,
		home:       filepath.Join(dir, "home"),
	}
	s.daemon.Process = local.Process{Name: "the server", Dir: o.Dir, Log: filepath.Join(dir, "server.log")}
	references := local.ProgramsIn(Bin(t))
	if o.Echo {
		echo := Program(t, "./internal/test/testenv/testenclave")
		references.Custom = []enroll.Program{{Application: "echo", Path: echo}}
		o.Config = fmt.Sprintf("enclaves:\n  echo: {program: %q}\n", echo) + o.Config
	}

	flags := []string{"--state", s.State}
	if o.Config != "" {
		path := filepath.Join(dir, "argos.yaml")
		s.must(os.WriteFile(path, []byte(o.Config), 0o600))
		flags = append(flags, "--config", path)
	}
	for name, path := range o.Datasets {
		flags = append(flags, "--dataset", name+"="+path)
	}
	s.daemon.Flags = append(flags, o.Args...)
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.Log())
		}
	})
	s.Restart()

	references.Datasets = s.commitments()
	policy, err := references.Enrol(t.Context(), s.URL)
	s.must(err)
	s.must(os.WriteFile(s.PolicyPath, policy, 0o600))
	return s
}

// commitments returns the commitment of each --dataset.
func (s *Server) commitments() map[string]transcript.Digest {
	s.t.Helper()
	commitments := map[string]transcript.Digest{}
	for i, arg := range s.daemon.Flags {
		if arg != "--dataset" {
			continue
		}
		name, path, _ := strings.Cut(s.daemon.Flags[i+1], "=")
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.daemon.Dir, path)
		}
		commitments[name] = Commitment(s.t, path)
	}
	return commitments
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Ready reports whether /readyz answers 200.
func (s *Server) Ready() bool { return local.Ready(context.Background(), s.URL) == nil }

// Pid returns the process ID of `argos serve`.
func (s *Server) Pid() int { return s.daemon.OS().Pid }

// Log returns what the server has written to standard error.
func (s *Server) Log() string { return s.daemon.ReadLog() }

// Signal sends a signal, waits for the server to end, and returns its exit status.
func (s *Server) Signal(signal os.Signal) int { return s.daemon.Signal(signal) }

// Stop shuts the server down.
func (s *Server) Stop() { s.daemon.Stop() }

// Restart starts the server again, with the same address, state and flags.
func (s *Server) Restart() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	s.must(s.daemon.Launch(ctx, cmp.Or(s.Program, filepath.Join(Bin(s.t), "argos"))))
	s.URL = s.daemon.URL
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
	summary, err := dataset.StatFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return summary.Commitment
}

// Echo runs one exchange with the test enclave, with a call for each input.
func Echo(ctx context.Context, c *client.Client, inputs ...string) (result *client.Result, err error) {
	err = c.Run(ctx, "echo", "", func(shards []*client.Target) (err error) {
		x := shards[0].Open()
		last := len(inputs) - 1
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

// Eventually waits for a condition, and fails the test if the timeout passes first.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
