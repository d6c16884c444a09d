package fleet

import (
	"context"
	"crypto/sha256"
	"testing"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// keyEnclave keeps keys as an enclave does: under the digest of what it was sent.
type keyEnclave struct {
	open []transcript.Digest
	keys map[transcript.Digest]bool
}

func (e *keyEnclave) Call(_ context.Context, _ string, call httpwire.Call) (reply httpwire.Reply, err error) {
	if call.Exchange == "" {
		e.open = nil
	}
	if string(call.Input) != "query" {
		e.open = append(e.open, sha256.Sum256(call.Input))
		e.keys[transcript.KeysDigest(e.open)] = true
	} else if !e.keys[call.Keys] {
		return reply, wire.Refuse(wire.KeysMissing, "no such keys")
	}
	if call.More {
		reply.Exchange = "open"
	}
	return reply, nil
}

func (e *keyEnclave) Abandon(context.Context, string) error { return nil }

func TestOneClientCannotReplaceAnothersKeys(t *testing.T) {
	c := newConn(t)
	worker := func() *keyStore {
		return newKeyStore(c.keys, &keyEnclave{keys: map[transcript.Digest]bool{}}, 10, time.Hour)
	}
	honest := transcript.KeysDigest([]transcript.Digest{sha256.Sum256([]byte("one")), sha256.Sum256([]byte("two"))})
	query := httpwire.Call{Keys: honest, Input: []byte("query")}
	if _, err := worker().call(t.Context(), "", query); wire.CodeOf(err) != wire.KeysMissing {
		t.Fatalf("a query before the upload gave %v", err)
	}
	for _, messages := range [][2]string{{"one", "two"}, {"not", "theirs"}} {
		k := worker()
		opening := httpwire.Call{Keys: honest, Upload: true, More: true, Input: []byte(messages[0])}
		reply, err := k.call(t.Context(), "", opening)
		ok(t, err)
		closing := httpwire.Call{Exchange: reply.Exchange, Keys: honest, Input: []byte(messages[1])}
		_, err = k.call(t.Context(), "", closing)
		ok(t, err)
		_, err = worker().call(t.Context(), "", query)
		ok(t, err)
	}
}
