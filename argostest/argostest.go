// Package argostest starts a real Argos server for a test. [NewClient] returns a
// client of it in one call:
//
//	c := argostest.NewClient(t, argostest.PIR("staff", "name", "name,team\nada,compilers\n"))
//
// Use [Start] to publish datasets, renew the policy or stop the server.
//
// Each server is a process of its own on loopback, with a monitor, enclaves and a
// simulated TPM, so its verdicts have level development. It ends with its test, and
// tests may run in parallel.
//
// Nothing of Argos need be installed. The first call builds the programs of the version
// that the test's module requires, and keeps them in the user's cache folder. That
// takes Linux, the go command, a C compiler and OpenSSL's headers.
package argostest

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/access"
)

const (
	firstLifetime = 24 * time.Hour
	startTimeout  = 10 * time.Minute
)

// A Server is ready, enrolled, and hands out a signed policy that lasts a day. Its
// methods fail the test on any error, so call them from the test's own goroutine.
type Server struct {
	// Invitation holds the server's URL and the auditor's public key. Clients need no token.
	Invitation client.Invitation
	// AdminToken lets its holder publish and remove datasets.
	AdminToken string

	t        testing.TB
	dir      string
	programs string
	daemon   local.Daemon
	auditor  *publisher.Key
	policy   *policyfile.Document
}

// NewClient starts a server of the datasets, and returns a client of it.
func NewClient(t testing.TB, datasets ...Dataset) *client.Client {
	t.Helper()
	return Start(t, datasets...).Client()
}

// Start starts a server of FHE and the datasets. If the test fails, its log shows the server's.
func Start(t testing.TB, datasets ...Dataset) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir()}
	var err error
	s.programs, err = buildPrograms()
	s.must(err)
	s.daemon.Process = local.Process{Name: "the server", Log: s.path("server.log")}
	s.daemon.Flags = []string{"--state", s.path("state"), "--signed-policy", s.path("policy.signed")}
	t.Cleanup(s.close)

	pins, err := s.addDatasets(datasets)
	s.must(err)
	s.must(s.createAdminToken())
	s.Restart()
	s.must(s.enrol(pins))
	s.RenewPolicy(firstLifetime)
	return s
}

// Client returns a new client, which takes up each renewed policy.
func (s *Server) Client(options ...client.Option) *client.Client {
	s.t.Helper()
	c, err := client.Connect(s.t.Context(), s.Invitation, options...)
	s.must(err)
	return c
}

// RenewPolicy signs the policy with the next serial number, to expire after lifetime.
// The server hands it out at once.
func (s *Server) RenewPolicy(lifetime time.Duration) {
	s.t.Helper()
	signed, err := policyedit.Sign(s.policy, s.auditor, 0, policyfile.At(time.Now().Add(lifetime)))
	s.must(err)
	s.must(atomicfile.WriteFile(s.path("policy.signed"), signed.Text, 0o644))
}

// Stop shuts the server down, so that clients find it unavailable.
func (s *Server) Stop() { s.daemon.Stop() }

// Restart stops the server if it runs, and starts it with the same address, TPM and datasets.
func (s *Server) Restart() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), startTimeout)
	defer cancel()
	s.must(s.daemon.Launch(ctx, s.argos()))
	s.Invitation.Server = s.daemon.URL
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) argos() string { return filepath.Join(s.programs, "argos") }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("argostest: %v", err)
	}
}

func (s *Server) close() {
	s.Stop()
	if s.t.Failed() {
		s.t.Logf("the Argos server's log:\n%s", s.daemon.ReadLog())
	}
}

func (s *Server) createAdminToken() error {
	secret, token, err := access.NewToken("", access.RoleAdmin)
	if err != nil {
		return err
	}
	return access.Tokens{StateDir: s.path("state")}.Add(token, func() error {
		s.AdminToken = secret
		return nil
	})
}

func (s *Server) enrol(pins map[string]policyfile.Pin) error {
	text, err := local.ProgramsIn(s.programs).Enrol(s.t.Context(), s.Invitation.Server)
	if err != nil {
		return err
	}
	s.policy, err = policyfile.Parse(text)
	if err != nil {
		return err
	}
	s.policy.Datasets = pins

	s.auditor, err = publisher.CreateKey(s.path("auditor.key"), "argostest")
	if err != nil {
		return err
	}
	s.Invitation.Auditor = s.auditor.Public
	return nil
}
