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
	keys   transcript.Digest // of the evaluation keys that it uses or uploads, or zero
	upload bool

	name    string             // the server's, once it is open
	receipt transcript.Receipt // what was really sent and received
	inputs  [][]byte
	outputs [][]byte
	ended   bool
}

// A Result is a verified exchange.
type Result struct {
	Inputs  [][]byte // only with [KeepInputs]
	Outputs [][]byte // one for each call
	Receipt *transcript.Receipt
	Verdict *verifier.Verdict
	Policy  *verifier.Policy // the one that it passed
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
	r := x.target.run
	result, err := x.verify(reply.Evidence)
	if err != nil {
		return nil, r.noteFailure(err)
	}
	if !x.upload {
		r.addResult(result)
	}
	return result, nil
}

// verify checks the evidence against what was really sent and received.
func (x *Exchange) verify(evidence []byte) (*Result, error) {
	if err := x.receipt.Evidence.UnmarshalBinary(evidence); err != nil {
		return nil, fmt.Errorf("%w: %w", transport.ErrMalformed, err)
	}
	r := x.target.run
	now := time.Now()
	verdict, err := r.offer.policy.Verify(&x.receipt, r.offer.dataset, now)
	if err != nil {
		return nil, err
	}
	return &Result{
		Inputs:  x.inputs,
		Outputs: x.outputs,
		Receipt: &x.receipt,
		Verdict: verdict,
		Policy:  r.offer.policy,
		Dataset: r.offer.dataset,
		Time:    now,
	}, nil
}

// send makes one call, and adds it to the receipt. Any error from the server
// ends the exchange.
func (x *Exchange) send(ctx context.Context, input []byte, more bool) (httpwire.Reply, error) {
	if err := x.checkCanSend(input); err != nil {
		return httpwire.Reply{}, err
	}
	r := x.target.run
	call := httpwire.Call{Exchange: x.name, Input: input, More: more, Keys: x.keys, Upload: x.upload}
	if x.name == "" {
		call.Service = r.offer.service
		call.Statement = x.receipt.Statement.Digest()
		call.Nonce = x.receipt.Nonce
	}

	sent := sha256.Sum256(input)
	reply, err := r.client.transport.Call(ctx, call)
	x.name = reply.Exchange
	x.ended = err != nil || !more
	r.track(x)
	if err != nil {
		return httpwire.Reply{}, r.noteFailure(x.nameShard(err))
	}

	x.receipt.Calls = append(x.receipt.Calls, transcript.Call{Input: sent, Output: sha256.Sum256(reply.Output)})
	if !x.upload { // nobody reads an upload's, and a server could fill the memory with them
		x.outputs = append(x.outputs, reply.Output)
	}
	if r.client.keepInputs {
		x.inputs = append(x.inputs, append([]byte{}, input...))
	}
	return reply, nil
}

// checkCanSend also stops every exchange of a run once one has failed a check.
func (x *Exchange) checkCanSend(input []byte) error {
	if failure := x.target.run.failed(); failure != nil {
		return failure
	}
	switch {
	case x.ended:
		return errors.New("the exchange has already ended")
	case len(input) > wire.MaxMessage:
		return fmt.Errorf("an input of %d bytes is over the limit of %d", len(input), wire.MaxMessage)
	case len(x.receipt.Calls) == transcript.MaxCalls:
		return fmt.Errorf("an exchange has at most %d calls", transcript.MaxCalls)
	}
	return nil
}

// nameShard says which shard an error is from, if there are several.
func (x *Exchange) nameShard(err error) error {
	statement := x.receipt.Statement
	if statement.Shards <= 1 {
		return err
	}
	return fmt.Errorf("shard %d of %s: %w", statement.Shard, x.target.run.offer.service, err)
}
