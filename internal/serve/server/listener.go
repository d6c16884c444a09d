package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

// maxHeader leaves room for the notes that one publish may carry.
const maxHeader = 64 << 10

// A Listener is the HTTP side's open port.
type Listener struct {
	net.Listener
	config config.Config
	log    *slog.Logger
	tls    *tls.Config
}

// Listen opens the configured address. Doing that first reports a port in use,
// or a bad certificate, before any dataset is loaded.
func Listen(c config.Config, log *slog.Logger) (*Listener, error) {
	l := &Listener{config: c, log: log}
	if c.TLS.Cert != "" {
		cert := &certificate{certFile: c.TLS.Cert, keyFile: c.TLS.Key}
		if _, err := cert.get(nil); err != nil {
			return nil, fmt.Errorf("TLS: %w", err)
		}
		l.tls = &tls.Config{GetCertificate: cert.get, MinVersion: tls.VersionTLS12}
	}
	inner, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return nil, err
	}
	l.Listener = netutil.LimitListener(inner, c.Limits.Connections)
	return l, nil
}

// URL returns the server's address as a URL.
func (l *Listener) URL() string {
	if l.tls != nil {
		return "https://" + l.Addr().String()
	}
	return "http://" + l.Addr().String()
}

// Serve answers requests until ctx ends. It then calls drain, and lets requests
// in flight finish, for as long as the shutdown limit allows.
func (l *Listener) Serve(ctx context.Context, handler http.Handler, drain func(context.Context)) error {
	s := &http.Server{
		Handler:           handler,
		TLSConfig:         l.tls,
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: l.config.Limits.SlowClient,
		IdleTimeout:       time.Minute,
		ConnState:         shareConnections(l.config.Limits.ConnectionsPerClient, l.config.Visitors.Proxies()),
		ErrorLog:          slog.NewLogLogger(l.log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() {
		if l.tls != nil {
			failed <- s.ServeTLS(l, "", "")
		} else {
			failed <- s.Serve(l)
		}
	}()
	l.log.Info("listening", "url", l.URL())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	l.log.Info("shutting down")
	grace, cancel := context.WithTimeout(context.Background(), l.config.Limits.Shutdown)
	defer cancel()
	drain(grace)
	if err := s.Shutdown(grace); err != nil {
		l.log.Warn("cut off the requests that did not finish in time")
		return s.Close()
	}
	return nil
}

// shareConnections closes an address's connections past a limit, so that it cannot
// take them all. Loopback and trusted proxies are exempt, since they speak for many.
func shareConnections(limit int64, proxies access.Proxies) func(net.Conn, http.ConnState) {
	held := access.NewBudget("connections", limit, math.MaxInt64)
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateNew && state != http.StateClosed {
			return
		}
		remote := conn.RemoteAddr().String()
		client, loopback := access.Origin(remote)
		if loopback || proxies.Trusts(remote) {
			return
		}

		if state == http.StateClosed {
			held.Add(client, -1)
			return
		}

		if err := held.Take(client, 1); err != nil {
			held.Add(client, 1) // until net/http reports it closed
			conn.Close()
		}
	}
}

// A certificate is read again once a minute, so a renewal needs no restart.
type certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	loaded *tls.Certificate
	read   time.Time
}

// get keeps the certificate that it has when the files cannot be read, as in the middle of a renewal.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) <= time.Minute {
		return c.loaded, nil
	}

	c.read = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.loaded = &pair
	}
	if c.loaded == nil {
		return nil, err
	}
	return c.loaded, nil
}
