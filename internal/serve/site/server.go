package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/transport"
)

// ErrElsewhere means that the site's server is running, and does not answer where it should.
var ErrElsewhere = errors.New("the site's server is running, and cannot be reached")

// A session is an admin's client of the site's server.
type session struct {
	*transport.Client
	// running is false if the server was started for this session alone.
	running bool
	close   func()
}

// connect reaches the running server. If there is none, it starts one on loopback for
// as long as the session lasts, so that a change takes the same way and passes the same checks.
func (s *Site) connect(ctx context.Context, c config.Config) (*session, error) {
	token, err := s.adminSecret(c)
	if err != nil {
		return nil, err
	}
	options := api.Options{State: c.State, TPM: c.TPM, Log: slog.New(slog.DiscardHandler)}
	if s.has(ConfigFile) {
		options.ConfigFile = s.path(ConfigFile)
	}

	server, err := api.Start(ctx, options)
	if errors.Is(err, store.ErrInUse) {
		return s.connectToRunning(ctx, c, token)
	}
	if err != nil {
		return nil, err
	}
	return serveOnLoopback(server, token)
}

func (s *Site) connectToRunning(ctx context.Context, c config.Config, token string) (*session, error) {
	listen, err := parseAddress(c.Listen)
	if err != nil {
		return nil, err
	}
	certificate, err := serverCertificate(c)
	if err != nil {
		return nil, err
	}
	remote, err := transport.Open(cmp.Or(s.ServerURL, listen.localURL(c)), token, certificate)
	if err != nil {
		return nil, err
	}
	if _, err := remote.Status(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrElsewhere, err)
	}
	return &session{Client: remote, running: true, close: remote.HTTP.CloseIdleConnections}, nil
}

// serveOnLoopback takes the server over, and stops it if it fails.
func serveOnLoopback(server *api.Server, token string) (*session, error) {
	front := &http.Server{Handler: server, ReadHeaderTimeout: time.Minute}
	stop := func() {
		front.Close()
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		server.Shutdown(grace)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		stop()
		return nil, err
	}
	go func() { _ = front.Serve(listener) }() // it ends with stop, or else requests report it

	remote, err := transport.Open("http://"+listener.Addr().String(), token, "")
	if err != nil {
		stop()
		return nil, err
	}
	return &session{Client: remote, close: stop}, nil
}

func tokensOf(c config.Config) access.Tokens {
	return access.Tokens{Fixed: c.Tokens, StateDir: c.State}
}

// adminSecret returns the site's admin token. It makes one in place of any that the server does not know.
func (s *Site) adminSecret(c config.Config) (string, error) {
	saved, _ := os.ReadFile(s.path(adminToken)) // writing a new one reports any fault
	secret := strings.TrimSpace(string(saved))
	if token, known := tokensOf(c).Find(secret); known && token.Admin {
		return secret, nil
	}
	err := addToken(c, access.RoleAdmin, func(made string) error {
		secret = made
		return atomicfile.WriteFile(s.path(adminToken), []byte(made+"\n"), 0o600)
	})
	return secret, err
}

func addToken(c config.Config, role access.Role, save func(secret string) error) error {
	secret, token, err := access.NewToken("", role)
	if err != nil {
		return err
	}
	return tokensOf(c).Add(token, func() error { return save(secret) })
}
