package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/argos/argos/internal/trusted/wire"
)

const (
	// retryTimeout is how long a request to JetStream is repeated. Electing a new leader
	// takes it up to about ten seconds.
	retryTimeout = 30 * time.Second
	// attemptTimeout is the time for a first attempt, and is added after each that times out.
	attemptTimeout = time.Second
	// metadataID is drawn when a stream is created.
	metadataID = "argos.id"

	// Errors of JetStream for which the library has no name.
	codeNoPeers      jetstream.ErrorCode = 10005
	codeSwapInFlight jetstream.ErrorCode = 10164
	codeNoResources  jetstream.ErrorCode = 10023
	codeNoStorage    jetstream.ErrorCode = 10047
)

// A stream is a JetStream stream whose requests outlast an election.
//
// One that allows direct reads holds blobs, which never change, so any replica
// may answer. The others are read from their leader, which is never behind.
type stream struct {
	js     jetstream.JetStream
	handle jetstream.Stream
	prefix string // of its subjects; a key is the rest
}

// openStreams creates the streams that are missing, and leaves the settings of
// the others to the operator.
func (c *conn) openStreams(ctx context.Context, replicas int) error {
	js, err := jetstream.New(c.nc)
	if err != nil {
		return err
	}
	enabled, _ := c.nc.ConnectedServerJetStream()
	clustered := c.nc.ConnectedClusterName() != ""
	if !enabled && !clustered && c.nc.IsConnected() {
		return fmt.Errorf("%w: start nats-server with -js", jetstream.ErrJetStreamNotEnabled)
	}
	if replicas == 0 && clustered {
		replicas = 3
	}

	streams := []struct {
		field  **stream
		name   string
		config jetstream.StreamConfig
	}{
		{&c.catalog, "catalog", jetstream.StreamConfig{MaxMsgsPerSubject: 1}},
		{&c.datasets, "datasets", jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true}},
		{&c.keys, "keys", jetstream.StreamConfig{
			MaxMsgsPerSubject: 1,
			AllowDirect:       true,
			MaxAge:            30 * day,
			MaxBytes:          2 << 30,
		}},
		{&c.bodies, "bodies", jetstream.StreamConfig{
			MaxMsgsPerSubject: 1,
			AllowDirect:       true,
			MaxAge:            5 * time.Minute,
			MaxBytes:          1 << 30,
			Discard:           jetstream.DiscardNew,
		}},
		{&c.quotas, "quotas", jetstream.StreamConfig{MaxMsgsPerSubject: 1, MaxAge: 2 * day}},
		{&c.batches, "batches", jetstream.StreamConfig{DenyDelete: true}},
	}
	for _, s := range streams {
		s.config.Replicas = replicas
		*s.field, err = openStream(ctx, js, s.name, s.config)
		if err != nil {
			return err
		}
		if kept := (*s.field).handle.CachedInfo().Config; !isDurable(kept) {
			c.log.Warn("a stream is kept in memory or written late, so a crash can lose what it has acknowledged",
				"stream", kept.Name)
		}
	}
	return nil
}

// isDurable checks what an account can see. NATS shows its sync_interval only to its own operator.
func isDurable(c jetstream.StreamConfig) bool {
	return c.Storage == jetstream.FileStorage && c.PersistMode == jetstream.DefaultPersistMode
}

func openStream(ctx context.Context, js jetstream.JetStream, name string, cfg jetstream.StreamConfig) (*stream, error) {
	subjects := prefix + "store." + name + "."
	cfg.Name = "ARGOS_V1_" + strings.ToUpper(name)
	cfg.Subjects = []string{subjects + ">"}
	cfg.Metadata = map[string]string{metadataID: rand.Text()}

	ctx, cancel := context.WithTimeout(ctx, 3*attemptTimeout)
	defer cancel()
	handle, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		handle, err = js.CreateStream(ctx, cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", cfg.Name, err)
	}
	return &stream{js: js, handle: handle, prefix: subjects}, nil
}

// transient reports whether the same request may succeed later.
func transient(err error) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return true // no answer, or nobody to give one
	}

	switch answer.ErrorCode {
	case jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return false
	case codeNoResources, codeNoStorage:
		return false
	case jetstream.JSErrCodeStreamNameInUse: // another process is creating it
		return true
	case codeNoPeers: // the cluster is forming
		return true
	}
	switch answer.Code {
	case http.StatusServiceUnavailable, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return false
}

// retry repeats a request until it gets a definite answer. The request must be
// safe to repeat: one that timed out may have taken effect.
func retry[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	timeout := attemptTimeout
	for {
		attempt, done := context.WithTimeout(ctx, timeout)
		result, err := request(attempt)
		if attempt.Err() != nil {
			timeout += attemptTimeout // JetStream may be slow, not gone
		}
		done()

		if err == nil || !transient(err) {
			return result, err
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return result, wire.Refuse(wire.Busy, "JetStream is not available: %v", err)
		}
	}
}

func (s *stream) put(ctx context.Context, key string, data []byte, options ...jetstream.PublishOpt) error {
	_, err := retry(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, s.prefix+key, data, options...)
	})
	return err
}

// get returns a key's newest message, or [jetstream.ErrMsgNotFound].
func (s *stream) get(ctx context.Context, key string) (*jetstream.RawStreamMsg, error) {
	subject := s.prefix + key
	return retry(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		m, err := s.handle.GetLastMsgForSubject(ctx, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) && s.handle.CachedInfo().Config.AllowDirect {
			if err := s.confirmAbsent(ctx, subject); err != nil {
				return nil, err
			}
		}
		return m, err
	})
}

// confirmAbsent asks the leader about a subject that a replica did not have.
func (s *stream) confirmAbsent(ctx context.Context, subject string) error {
	info, err := s.handle.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return err
	}
	if len(info.State.Subjects) > 0 {
		return errors.New("a replica is behind its leader")
	}
	return nil
}

func (s *stream) getSequence(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	return retry(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.handle.GetMsg(ctx, sequence)
	})
}

func (s *stream) info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return retry(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return s.handle.Info(ctx, options...)
	})
}

// list returns the keys that match a pattern.
func (s *stream) list(ctx context.Context, pattern string) ([]string, error) {
	info, err := s.info(ctx, jetstream.WithSubjectFilter(s.prefix+pattern))
	if err != nil {
		return nil, err
	}
	var keys []string
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, s.prefix))
	}
	return keys, nil
}

// purge removes every key under name.
func (s *stream) purge(ctx context.Context, name string) error {
	_, err := retry(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.handle.Purge(ctx, jetstream.WithPurgeSubject(s.prefix+name+".>"))
	})
	return err
}
