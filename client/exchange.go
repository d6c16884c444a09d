package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Target is one shard of the version that an attempt works on. It is valid
// only until the attempt returns.
type Target struct {
	run       *run
	statement transcript.Statement
	keys      transcript.Digest // from UseKeys, or zero
}

// Statement returns the statement that every exchange with t is verified
// against. Its header has been checked against the policy. Its layout has not:
// check that against the header before you rely on it.
func (t *Target) Statement() transcript.Statement { return t.statement }

// Open starts an exchange under a fresh nonce. Nothing is sent yet.
func (t *Target) Open() *Exchange {
	x := &Exchange{target: t, keys: t.keys}
	x.receipt.Statement = t.statement
	rand.Read(x.receipt.Nonce[:])
	return x
}

// An Exchange is a run of calls under one quote. It is not safe for concurrent use.
type Exchange struct {
	target *Target
	keys   transcript.Digest
	upload bool

	name            string             // the server's, once it is open
	receipt         transcript.Receipt // what was really sent and received
	inputs, outputs [][]byte
	ended           bool
}

// A Result is a verified exchange.
type Result struct {
	Inputs  [][]byte // only with [KeepInputs]
	Outputs [][]byte // one for each call
	Receipt *transcript.Receipt
	Verdict *verifier.Verdict
	Dataset verifier.Dataset
	Time    time.Time // the client's clock at verification, which nothing attests

	// Secret is for the application to set, when Inputs are kept, to what it needs
	// to read the messages again. It is saved with private evidence.
	Secret []byte
}

// Call makes a call that is not the last. The output is the server's claim until
// [Exchange.Finish] succeeds: do not decrypt or change it, and let nothing that
// the server can see depend on both it and a secret.
func (x *Exchange) Call(ctx context.Context, input []byte) (unverified []byte, err error) {
	reply, err := x.send(ctx, input, true)
	return reply.Output, err
}

// Finish makes the last call, verifies the whole exchange and returns it.
func (x *Exchange) Finish(ctx context.Context, input []byte) (*Result, error) {
	reply, err := x.send(ctx, input, false)
	if err != nil {
		return nil, err
	}
	a := x.target.run
	if err := x.receipt.Evidence.UnmarshalBinary(reply.Evidence); err != nil {
		return nil, a.judge(fmt.Errorf("%w: %w", transport.ErrMalformed, err))
	}
	result := &Result{Inputs: x.inputs, Outputs: x.outputs, Receipt: &x.receipt, Dataset: a.offer.dataset, Time: time.Now()}
	if result.Verdict, err = a.client.policy.Verify(result.Receipt, result.Dataset, result.Time); err != nil {
		return nil, a.judge(err)
	}
	if !x.upload {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.results = append(a.results, result)
	}
	return result, nil
}

func (x *Exchange) send(ctx context.Context, input []byte, more bool) (httpwire.Reply, error) {
	a := x.target.run
	switch failure := a.failed(); {
	case failure != nil:
		return httpwire.Reply{}, failure
	case x.ended:
		return httpwire.Reply{}, errors.New("the exchange has already ended")
	case len(input) > wire.MaxMessage:
		return httpwire.Reply{}, fmt.Errorf("an input of %d bytes is over the limit of %d", len(input), wire.MaxMessage)
	case len(x.receipt.Calls) == transcript.MaxCalls:
		return httpwire.Reply{}, fmt.Errorf("an exchange has at most %d calls", transcript.MaxCalls)
	}
	call := httpwire.Call{Exchange: x.name, Input: input, More: more, Keys: x.keys, Upload: x.upload}
	if x.name == "" {
		call.Service, call.Statement, call.Nonce = a.offer.service, x.receipt.Statement.Digest(), x.receipt.Nonce
	}
	sent := sha256.Sum256(input)
	reply, err := a.client.transport.Call(ctx, call)
	x.name, x.ended = reply.Exchange, err != nil || !more
	a.mu.Lock()
	if delete(a.open, x); !x.ended {
		a.open[x] = x.name
	}
	a.mu.Unlock()
	if err != nil {
		return httpwire.Reply{}, x.refused(err)
	}

	x.receipt.Calls = append(x.receipt.Calls, transcript.Call{Input: sent, Output: sha256.Sum256(reply.Output)})
	x.outputs = append(x.outputs, reply.Output)
	if a.client.keepInput {
		x.inputs = append(x.inputs, append([]byte{}, input...))
	}
	return reply, nil
}

func (x *Exchange) refused(err error) error {
	a, statement := x.target.run, x.receipt.Statement
	if statement.Shards > 1 {
		err = fmt.Errorf("shard %d of %s: %w", statement.Shard, a.offer.service, err)
	}
	return a.judge(err)
}
