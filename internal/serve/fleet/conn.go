package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/mod/semver"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/config"
)

// minPayload holds a chunk, and a catalog as the JetStream API encodes it. It is NATS' default.
const minPayload = 1 << 20

// minVersion is the first NATS with streams' metadata, which holds the batch log's id, and with sync_interval.
const minVersion = "2.10"

// ErrBadURL means that the settings' address of NATS cannot be parsed.
var ErrBadURL = errors.New("the address of NATS is not a list of URLs such as nats://127.0.0.1:4222")

var errCutOff = wire.Refuse(wire.Busy, "this server has lost its connection to NATS")

// A conn is one process's connection to NATS, and the fleet's streams.
type conn struct {
	nc  *nats.Conn
	log *slog.Logger

	catalog  *stream // the catalog of datasets, and the workers' numbers
	datasets *stream // their shards, hashes and chains of notes
	keys     *stream // clients' evaluation keys
	bodies   *stream // inputs and outputs that do not fit a message
	quotas   *stream // each account's PSI items of the day
	batches  *stream // the batch log
}

// connect waits for NATS and JetStream to be up, since a machine may boot before
// them. It fails at once on a fault that waiting cannot mend, such as a wrong password.
func connect(ctx context.Context, settings config.NATS, name string, log *slog.Logger) (*conn, error) {
	c := &conn{log: log}
	dial := func() (err error) {
		c.nc, err = nats.Connect(settings.URL, options(settings, name, log)...)
		return err
	}
	if err := c.await(ctx, "NATS", unreachable, dial); err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, settings.Replicas); err != nil {
		c.nc.Close()
		return nil, err
	}

	if _, err := c.nc.TLSConnectionState(); err != nil && !isLoopback(c.nc.ConnectedAddr()) {
		log.Warn("the connection to NATS is not encrypted, so the network can read datasets, private sets included")
	}
	log.Info("connected to NATS", "server", c.nc.ConnectedAddr())
	return c, nil
}

// prepare checks that NATS can carry the fleet's messages, and opens the streams.
func (c *conn) prepare(ctx context.Context, replicas int) error {
	if err := checkVersion(c.nc.ConnectedServerVersion()); err != nil {
		return err
	}
	if c.nc.MaxPayload() < minPayload {
		return fmt.Errorf("the max_payload of NATS is %d bytes: set it to 1MB or more", c.nc.MaxPayload())
	}
	return c.await(ctx, "JetStream", transient, func() error { return c.openStreams(ctx, replicas) })
}

// checkVersion passes a version that it cannot read, as while the connection is down.
func checkVersion(version string) error {
	release := semver.MajorMinor("v" + version)
	if release != "" && semver.Compare(release, "v"+minVersion) < 0 {
		return fmt.Errorf("NATS is version %s, and a fleet needs %s or later", version, minVersion)
	}
	return nil
}

// await repeats try for as long as its error is retryable, with a warning now and then.
func (c *conn) await(ctx context.Context, what string, retryable func(error) bool, try func() error) error {
	const triesPerWarning = 60
	for tries := 0; ; tries++ {
		err := try()
		if err == nil {
			return nil
		}
		if bad, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("%w: %w", ErrBadURL, bad.Err) // without the URL, which may hold a password
		}
		if !retryable(err) {
			return fmt.Errorf("%s: %w", what, err)
		}

		if tries%triesPerWarning == 0 {
			c.log.Warn("waiting for "+what, "error", err)
		}
		if !sleep(ctx, heartbeat/2) {
			return ctx.Err()
		}
	}
}

func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Timeout()) {
		return true
	}
	return errors.Is(err, nats.ErrNoServers) || errors.As(err, new(*net.DNSError))
}

func isLoopback(address string) bool {
	addr, err := netip.ParseAddrPort(address)
	return err == nil && addr.Addr().IsLoopback()
}

func options(settings config.NATS, name string, log *slog.Logger) []nats.Option {
	all := []nats.Option{
		nats.Name(name),
		nats.Timeout(5 * time.Second),
		nats.PingInterval(5 * time.Second),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(heartbeat / 4),
		nats.IgnoreAuthErrorAbort(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) {
			log.Info("connected to NATS again", "server", nc.ConnectedAddr())
			if err := checkVersion(nc.ConnectedServerVersion()); err != nil {
				log.Error("this NATS server is too old", "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error("NATS reports a fault", "error", err)
		}),
	}
	if settings.Credentials != "" {
		all = append(all, nats.UserCredentials(settings.Credentials))
	}
	if settings.CA != "" {
		all = append(all, nats.RootCAs(settings.CA))
	}
	if settings.Cert != "" {
		all = append(all, nats.ClientCert(settings.Cert, settings.Key))
	}
	return all
}

// stayAlive makes [conn.alive] true of id, until the process ends or calls stop.
func (c *conn) stayAlive(id string) (stop func(), err error) {
	sub, err := c.nc.Subscribe(aliveSubject(id), func(m *nats.Msg) { _ = m.Respond(nil) })
	return func() { _ = sub.Unsubscribe() }, err
}

// alive is false only if NATS says that nobody answers for id. A slow answer counts.
func (c *conn) alive(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	_, err := c.nc.RequestWithContext(ctx, aliveSubject(id), nil)
	return !errors.Is(err, nats.ErrNoResponders)
}
