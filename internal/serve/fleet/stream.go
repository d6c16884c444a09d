package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/argos/argos/internal/trusted/wire"
)

const (
	// patience is how long a request to JetStream is repeated. Electing a new leader
	// takes it up to about ten seconds.
	patience = 30 * time.Second
	firstTry = time.Second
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
	if info, _ := c.nc.ConnectedServerJetStream(); !info && c.nc.IsConnected() && c.nc.ConnectedClusterName() == "" {
		return fmt.Errorf("%w: start nats-server with -js", jetstream.ErrJetStreamNotEnabled)
	}
	if replicas == 0 && c.nc.ConnectedClusterName() != "" {
		replicas = 3
	}
	for _, want := range []struct {
		stream **stream
		name   string
		config jetstream.StreamConfig
	}{
		{&c.catalog, "catalog", jetstream.StreamConfig{MaxMsgsPerSubject: 1}},
		{&c.datasets, "datasets", jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true}},
		{&c.keys, "keys", jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true, MaxAge: 30 * day, MaxBytes: 2 << 30}},
		{&c.bodies, "bodies", jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true, MaxAge: 5 * time.Minute, MaxBytes: 1 << 30, Discard: jetstream.DiscardNew}},
		{&c.quotas, "quotas", jetstream.StreamConfig{MaxMsgsPerSubject: 1, MaxAge: 2 * day}},
		{&c.batches, "batches", jetstream.StreamConfig{DenyDelete: true}},
	} {
		s := &stream{js: js, prefix: prefix + "store." + want.name + "."}
		config := want.config
		config.Name, config.Subjects, config.Replicas = "ARGOS_V1_"+strings.ToUpper(want.name), []string{s.prefix + ">"}, replicas
		config.Metadata = map[string]string{metadataID: rand.Text()}
		if err := s.open(ctx, config); err != nil {
			return fmt.Errorf("the stream %s: %w", config.Name, err)
		}
		*want.stream = s
	}
	return nil
}

func (s *stream) open(ctx context.Context, config jetstream.StreamConfig) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*firstTry)
	defer cancel()
	if s.handle, err = s.js.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
		s.handle, err = s.js.CreateStream(ctx, config)
	}
	return err
}

// transient reports whether the same request may succeed later.
func transient(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return true // no answer, or nobody to give one
	}
	switch api.ErrorCode {
	case jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount, codeNoResources, codeNoStorage:
		return false
	case jetstream.JSErrCodeStreamNameInUse, codeNoPeers: // another process is creating it, or the cluster is forming
		return true
	}
	return api.Code == http.StatusServiceUnavailable || api.Code == http.StatusConflict || api.Code == http.StatusTooManyRequests
}

// persist repeats a request until it gets a definite answer. The request must be
// safe to repeat: one that timed out may have taken effect.
func persist[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for wait := firstTry; ; {
		try, done := context.WithTimeout(ctx, wait)
		result, err := request(try)
		if try.Err() != nil {
			wait += firstTry // JetStream may be slow, not gone
		}
		done()
		if err == nil || !transient(err) {
			return result, err
		}
		if !pause(ctx, 50*time.Millisecond) {
			return result, wire.Refuse(wire.Busy, "JetStream is not available: %v", err)
		}
	}
}

func (s *stream) put(ctx context.Context, key string, data []byte, options ...jetstream.PublishOpt) error {
	_, err := persist(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, s.prefix+key, data, options...)
	})
	return err
}

// get returns a key's newest message, or [jetstream.ErrMsgNotFound].
func (s *stream) get(ctx context.Context, key string) (*jetstream.RawStreamMsg, error) {
	return persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		m, err := s.handle.GetLastMsgForSubject(ctx, s.prefix+key)
		if errors.Is(err, jetstream.ErrMsgNotFound) && s.handle.CachedInfo().Config.AllowDirect {
			info, unsure := s.handle.Info(ctx, jetstream.WithSubjectFilter(s.prefix+key))
			if unsure != nil {
				return nil, unsure
			} else if len(info.State.Subjects) > 0 {
				return nil, errors.New("a replica is behind its leader")
			}
		}
		return m, err
	})
}

// list returns the keys that match a pattern.
func (s *stream) list(ctx context.Context, pattern string) (keys []string, err error) {
	info, err := persist(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return s.handle.Info(ctx, jetstream.WithSubjectFilter(s.prefix+pattern))
	})
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, s.prefix))
	}
	return keys, nil
}

// purge removes every key under name.
func (s *stream) purge(ctx context.Context, name string) error {
	_, err := persist(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.handle.Purge(ctx, jetstream.WithPurgeSubject(s.prefix+name+".>"))
	})
	return err
}

// readDocument returns the JSON under a key and its revision, or zeros if there is none.
func readDocument[T any](ctx context.Context, s *stream, key string) (document T, revision uint64, err error) {
	m, err := s.get(ctx, key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return document, 0, nil
	} else if err != nil {
		return document, 0, err
	}
	if err := json.Unmarshal(m.Data, &document); err != nil {
		return document, 0, fmt.Errorf("%s is damaged: %w", m.Subject, err)
	}
	return document, m.Sequence, nil
}

// editDocument replaces the JSON under a key, and starts over if someone else did first.
func editDocument[T any](ctx context.Context, s *stream, key string, edit func(T) (T, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		document, revision, err := readDocument[T](ctx, s, key)
		if err != nil {
			return err
		}
		if document, err = edit(document); err != nil {
			return err
		}
		data, err := json.Marshal(document)
		if err != nil {
			return err
		}
		if len(data) > 2*chunkSize {
			return wire.Refuse(wire.TooLarge, "the fleet's list of %s would be over its limit of %d bytes", key, 2*chunkSize)
		}
		err = s.put(ctx, key, data, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithMsgID(rand.Text()))
		api, ok := errors.AsType[*jetstream.APIError](err)
		if !ok || api.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence && api.ErrorCode != codeSwapInFlight {
			return err
		}
		pause(ctx, mathrand.N(10*time.Millisecond))
	}
}
