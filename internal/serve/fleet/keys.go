package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// That an exchange is an upload is the client's claim. These keep a replay from
// being a way to have any long computation repeated.
const (
	maxUploadMessages = 1024
	maxUploadReply    = 64 // bytes: an enclave answers keys with at most their digest
	replayTimeout     = time.Minute
)

// An exchanger is a machine's enclaves.
type exchanger interface {
	Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error)
	Abandon(ctx context.Context, exchange string) error
}

// A keyStore lets a client upload its evaluation keys once for the whole fleet.
// It stores each upload that an enclave accepts, and replays it to one that asks.
//
// A message is the blob message.SHA256, and a set is the blob set.KEYSDIGEST that
// lists its messages. The worker computes both names. Were it to believe the
// client's, one client could replace another's keys.
type keyStore struct {
	stream   *stream
	enclaves exchanger
	uploads  *expirable.LRU[string, []transcript.Digest] // the messages so far, by open exchange
	replays  singleflight.Group
}

func newKeyStore(s *stream, enclaves exchanger, open int64, idle time.Duration) *keyStore {
	return &keyStore{
		stream:   s,
		enclaves: enclaves,
		uploads:  expirable.NewLRU[string, []transcript.Digest](int(open), nil, idle),
	}
}

// call makes one step of an exchange.
func (k *keyStore) call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error) {
	earlier, continued := k.uploads.Get(call.Exchange)
	k.uploads.Remove(call.Exchange)

	reply, err := k.enclaves.Call(ctx, client, call)
	if needsStoredKeys(call, err) {
		if err := k.restore(ctx, client, call); err != nil {
			return httpwire.Reply{}, err
		}
		// The refused exchange was never quoted, so its nonce is still unused.
		return k.enclaves.Call(ctx, client, call)
	}
	if err != nil {
		return httpwire.Reply{}, err
	}

	isUpload := continued || call.Upload
	if isUpload && len(earlier) < maxUploadMessages && len(reply.Output) <= maxUploadReply {
		if err := k.keep(ctx, earlier, call.Input, reply.Exchange); err != nil {
			_ = k.enclaves.Abandon(ctx, reply.Exchange)
			return httpwire.Reply{}, wire.AsRefusal(err, wire.Busy)
		}
	}
	return reply, nil
}

// needsStoredKeys reports whether a query's first call failed for want of the keys that it names.
func needsStoredKeys(call httpwire.Call, err error) bool {
	opensQuery := call.Exchange == "" && !call.Upload
	return wire.CodeOf(err) == wire.KeysMissing && opensQuery && call.Keys != transcript.Digest{}
}

// keep stores one message of an upload and, unless the exchange goes on, the set.
func (k *keyStore) keep(ctx context.Context, earlier []transcript.Digest, message []byte, exchange string) error {
	digest := transcript.Digest(sha256.Sum256(message))
	if err := k.stream.write(ctx, "message."+digest.String(), bytes.NewReader(message)); err != nil {
		return err
	}
	all := append(earlier, digest)
	if exchange != "" {
		k.uploads.Add(exchange, all)
		return nil
	}
	list, err := json.Marshal(all)
	if err != nil {
		return err
	}
	return k.stream.write(ctx, "set."+transcript.KeysDigest(all).String(), bytes.NewReader(list))
}

// restore gives the enclave the keys that a call names. Concurrent calls share one replay.
func (k *keyStore) restore(ctx context.Context, client string, call httpwire.Call) error {
	replayID := openSubject(call.Service, call.Statement) + call.Keys.String()
	_, err, _ := k.replays.Do(replayID, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replayTimeout)
		defer cancel()
		return nil, k.replay(ctx, client, call)
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrMsgNotFound), wire.CodeOf(err) == wire.Invalid:
		return wire.Refuse(wire.KeysMissing, "the fleet does not hold these evaluation keys")
	}
	return wire.AsRefusal(err, wire.Busy)
}

// replay repeats an upload, and then abandons it: nobody needs its receipt. The
// enclave names the keys by its own hash, so wrong bytes only leave them missing.
func (k *keyStore) replay(ctx context.Context, client string, call httpwire.Call) error {
	list, err := k.stream.readAll(ctx, "set."+call.Keys.String())
	if err != nil {
		return err
	}
	var messages []transcript.Digest
	if err := json.Unmarshal(list, &messages); err != nil {
		return wire.AsRefusal(err, wire.Invalid)
	}

	step := httpwire.Call{Service: call.Service, Statement: call.Statement, More: true}
	defer func() { _ = k.enclaves.Abandon(ctx, step.Exchange) }()
	for _, digest := range messages {
		step.Input, err = k.stream.readAll(ctx, "message."+digest.String())
		if err != nil {
			return err
		}
		reply, err := k.enclaves.Call(ctx, client, step)
		if err != nil {
			return err
		}
		step.Exchange = reply.Exchange
	}
	return nil
}
