// Package fhe computes on encrypted columns at a server that it does not trust.
//
// Write a [Circuit], put the columns in a [Data], and call [Run]. It chooses the
// parameters, encrypts, has the server's enclave evaluate the circuit, verifies the
// evidence, and only then decrypts. [Plain] gives the same result with no encryption,
// and [Explain] says what a run would cost. docs/reference/circuit-language.md describes the language.
//
// [Predict] has the server's private model answer rows, in the same way.
//
// A result is exact, or comes with a bound on its error. A circuit for which neither
// can be promised is refused before anything is sent.
//
// The server sees the compiled circuit with its constants, the parameter set, and the
// padded number of rows. The circuit reflects each column's decimals and a coarse range
// around its values, unless an [Input] declares them. The size of the upload shows that to
// anyone on the network too. [Result.Inferred] names such columns, and [Circuit.RequireRanges]
// refuses them.
package fhe

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/job"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// Run evaluates a circuit at the client's server. An error that wraps
// [verifier.ErrFailed] means that the server's evidence was wrong, and that nothing was
// decrypted. Whether Run fails in another way can depend on the result, for example on
// a division by zero, so do not let the server see that.
func Run(ctx context.Context, c *client.Client, circuit Circuit, data Data) (*Result, error) {
	// What can fail on the data fails before the server is asked for anything, since the
	// server would see a run that stops.
	r := &run{circuit: circuit, data: data}
	if err := r.prepare(); err != nil {
		return nil, err
	}

	attempt := func(shards []*client.Target) error { return r.attempt(ctx, shards[0]) }
	if err := c.Run(ctx, program.Application, circuit.Table, attempt); err != nil {
		return nil, err
	}

	result, err := r.task.decrypt(r.seeds, r.verified.Outputs)
	if err != nil {
		return nil, err
	}
	result.Receipt, result.Verdict = r.verified.Receipt, r.verified.Verdict
	return result, nil
}

// A run is one call of [Run]. The client may make several attempts, and the last one counts.
type run struct {
	circuit Circuit
	data    Data

	task     *task
	seeds    seeds
	verified *client.Result
}

// prepare does all that needs no server. A circuit on a table cannot be compiled without
// the table's header, so only its inputs are checked.
func (r *run) prepare() (err error) {
	if r.circuit.Table != "" {
		c, err := r.circuit.check(syntax.Latest, r.data)
		if err != nil {
			return err
		}
		return r.data.locate(c.CheckInputs(c.columns))
	}

	if r.task, err = newTask(r.circuit, r.data, nil); err != nil {
		return err
	}
	if r.circuit.Precision > 0 {
		// The error bounds depend on the values, so they come from a plain evaluation.
		_, err = r.task.result(r.task.Plain(nil))
	}
	return err
}

// attempt has one enclave evaluate the circuit, and keeps the outputs once they are verified.
func (r *run) attempt(ctx context.Context, target *client.Target) error {
	if err := checkKind(r.circuit.Table, target.Statement(), dataset.Table); err != nil {
		return err
	}
	table, err := readStatement(target.Statement())
	if err != nil {
		return fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	if r.circuit.Table != "" {
		if r.task, err = newTask(r.circuit, r.data, table); err != nil {
			return err
		}
	}

	r.seeds = newSeeds(r.task.Job, target)
	bound, err := r.task.bind(r.seeds)
	if err != nil {
		return err
	}
	if r.verified, err = exchange(ctx, target, r.task.Job, bound); err != nil {
		return err
	}
	if r.verified.Inputs != nil { // the client keeps evidence
		r.verified.Secret, err = r.task.witness(r.seeds)
	}
	return err
}

// readStatement returns the header of the statement's table, or nil if it has none.
func readStatement(s transcript.Statement) (*dataset.Header, error) {
	if s.Scheme != program.Scheme || s.Shards > 1 {
		return nil, fmt.Errorf("the enclave offers %.40q in %d shards, and this client speaks %q in one",
			s.Scheme, s.Shards, program.Scheme)
	}
	if len(s.Header) == 0 {
		return nil, nil
	}
	header, err := dataset.ParseHeader(s.Header, s.Layout)
	if err != nil {
		return nil, err
	}
	return &header, program.CheckTable(header)
}

// seeds are all the randomness of one attempt.
type seeds struct{ Key, Coins lattice.Seed }

func newSeeds(j *job.Job, target *client.Target) seeds {
	// A CKKS result says something about its key, and its owner may share it.
	if j.Graph.Approximate {
		return seeds{lattice.NewSeed(), lattice.NewSeed()}
	}
	return seeds{target.Seed(j.Program.Set.Name()), lattice.NewSeed()}
}

// exchange sends a job's keys and inputs, and returns the outputs once they are verified.
func exchange(ctx context.Context, target *client.Target, j *job.Job, seeds seeds) (*client.Result, error) {
	secret := j.Secret(seeds.Key)
	keys, err := useKeys(ctx, target, j, secret)
	if err != nil {
		return nil, err
	}
	return send(ctx, target, j.Messages(secret, keys, seeds.Coins))
}

// send makes one exchange of the messages, and returns its outputs once they are verified.
func send(ctx context.Context, target *client.Target, messages iter.Seq[program.Message]) (*client.Result, error) {
	x := target.Open()
	var last []byte
	for m := range prefetch(messages) {
		if m.Last {
			last = m.Input
			break
		}
		reply, err := x.Call(ctx, m.Input)
		if err != nil {
			return nil, err
		}
		// Only the size is looked at, so that a server cannot fill the client's memory.
		if len(reply) != m.Reply {
			return nil, fmt.Errorf("%w: a reply has %d bytes, and the program gives %d",
				verifier.ErrFailed, len(reply), m.Reply)
		}
	}
	return x.Finish(ctx, last)
}

// useKeys uploads a job's evaluation keys unless the enclave has them, and returns their
// digest. That is zero if the job needs none.
func useKeys(ctx context.Context, target *client.Target, j *job.Job, secret *scheme.Secret) (transcript.Digest, error) {
	if len(j.Cost.Keys) == 0 {
		return transcript.Digest{}, nil
	}
	name := fmt.Sprint(j.Program.Set.Name(), "/", j.Program.Primes, j.Cost.Keys)
	if j.Graph.Approximate {
		name += rand.Text() // the secret is fresh, so no earlier keys fit it
	}
	return target.UseKeys(ctx, name, func() ([][]byte, error) { return j.KeyMessages(secret), nil })
}

// prefetch encrypts each message while the one before it is being sent.
func prefetch(messages iter.Seq[program.Message]) iter.Seq[program.Message] {
	return func(yield func(program.Message) bool) {
		next := make(chan program.Message)
		stop := make(chan struct{})
		go func() {
			defer close(next)
			for m := range messages {
				select {
				case next <- m:
				case <-stop:
					return
				}
			}
		}()

		for m := range next {
			if !yield(m) {
				break
			}
		}
		close(stop)
		for range next {
			// Wait for the goroutine, which reads the caller's data.
		}
	}
}

// decrypt reads outputs, which must have been verified.
func (t *task) decrypt(seeds seeds, outputs [][]byte) (*Result, error) {
	source, err := t.Decrypt(t.Secret(seeds.Key), slices.Concat(outputs...), nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	return t.result(source)
}

// Plain evaluates a circuit with no encryption and no server. If the circuit reads a
// table, table is its dataset file; otherwise it is nil.
func Plain(circuit Circuit, data Data, table io.Reader) (*Result, error) {
	_, result, err := plain(circuit, data, table)
	return result, err
}

func plain(circuit Circuit, data Data, table io.Reader) (*task, *Result, error) {
	var header *dataset.Header
	var columns [][]int64
	switch {
	case table != nil:
		r, err := dataset.NewReader(table)
		if err != nil {
			return nil, nil, err
		}
		if columns, _, err = program.ReadTable(r); err != nil {
			return nil, nil, err
		}
		header = &r.Header
	case circuit.Table != "":
		return nil, nil, &job.TableFileError{Table: circuit.Table}
	}

	t, err := newTask(circuit, data, header)
	if err != nil {
		return nil, nil, err
	}
	result, err := t.result(t.Plain(columns))
	return t, result, err
}
