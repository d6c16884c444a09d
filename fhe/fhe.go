// Package fhe computes on encrypted columns at a server that it does not trust.
//
// Write a [Circuit], put the columns in a [Data], and call [Run]. It chooses the
// parameters, encrypts, has the server's enclave evaluate the circuit, verifies the
// evidence, and only then decrypts. [Plain] gives the same result with no encryption,
// and [Explain] says what a run would cost. docs/circuits.md describes the language.
//
// A result is exact, or comes with a bound on its error. A circuit for which neither
// can be promised is refused before anything is sent.
//
// The server sees the compiled circuit with its constants, the parameter set, and the
// padded number of rows. The circuit reflects each column's
// decimals and a coarse range around its values, unless an [Input] declares them.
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
	var t *task
	var err error
	if circuit.Table == "" {
		if t, err = newTask(circuit, data, nil); err == nil && circuit.Precision > 0 {
			_, err = t.result(t.Plain(nil))
		}
	} else {
		// Once the server has been asked for its table, it would see a value's fault as a run that stops.
		var parsed checked
		if parsed, err = circuit.check(data); err == nil {
			err = data.locate(parsed.CheckInputs(parsed.columns))
		}
	}
	if err != nil {
		return nil, err
	}
	var verified *client.Result
	var seeds seeds
	err = c.Run(ctx, program.Application, circuit.Table, func(shards []*client.Target) error {
		table, err := readStatement(shards[0].Statement())
		if err != nil {
			return fmt.Errorf("%w: %w", verifier.ErrFailed, err)
		}
		if circuit.Table != "" {
			if t, err = newTask(circuit, data, table); err != nil {
				return err
			}
		}
		seeds = newSeeds(t.Job, shards[0])
		if verified, err = exchange(ctx, shards[0], t.Job, seeds); err == nil && verified.Inputs != nil {
			verified.Secret, err = t.witness(seeds)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := t.decrypt(seeds, verified.Outputs)
	if err != nil {
		return nil, err
	}
	result.Receipt, result.Verdict = verified.Receipt, verified.Verdict
	return result, nil
}

// readStatement returns the header of the statement's table, or nil if it has none.
func readStatement(s transcript.Statement) (*dataset.Header, error) {
	if s.Scheme != program.Scheme || s.Shards > 1 {
		return nil, fmt.Errorf("the enclave offers %.40q in %d shards, and this client speaks %q in one", s.Scheme, s.Shards, program.Scheme)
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

func exchange(ctx context.Context, target *client.Target, j *job.Job, seeds seeds) (*client.Result, error) {
	secret := j.Secret(seeds.Key)
	var keys transcript.Digest
	if len(j.Cost.Keys) > 0 {
		name := fmt.Sprint(j.Program.Set.Name(), "/", j.Program.Primes, j.Cost.Keys)
		if j.Graph.Approximate {
			name += rand.Text()
		}
		var err error
		if keys, err = target.UseKeys(ctx, name, func() ([][]byte, error) { return j.KeyMessages(secret), nil }); err != nil {
			return nil, err
		}
	}
	x := target.Open()
	var last job.Message
	for last = range ahead(j.Messages(secret, keys, seeds.Coins)) {
		if last.Last {
			break
		}
		// Only the size is looked at, so that a server cannot fill the client's memory.
		if reply, err := x.Call(ctx, last.Input); err != nil {
			return nil, err
		} else if len(reply) != last.Reply {
			return nil, fmt.Errorf("%w: a reply has %d bytes, and the program gives %d", verifier.ErrFailed, len(reply), last.Reply)
		}
	}
	return x.Finish(ctx, last.Input)
}

// ahead works out each item while the one before it is in use.
func ahead[T any](items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		next, stop := make(chan T), make(chan struct{})
		go func() {
			defer close(next)
			for item := range items {
				select {
				case next <- item:
				case <-stop:
					return
				}
			}
		}()
		for item := range next {
			if !yield(item) {
				break
			}
		}
		close(stop)
		for range next {
		}
	}
}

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
	if table != nil {
		h, cells, _, err := program.ReadTable(table)
		if err != nil {
			return nil, nil, err
		}
		header, columns = &h, cells
	} else if circuit.Table != "" {
		return nil, nil, fmt.Errorf("without a server, the table %q must come from its file (--table-file)", circuit.Table)
	}
	t, err := newTask(circuit, data, header)
	if err != nil {
		return nil, nil, err
	}
	result, err := t.result(t.Plain(columns))
	return t, result, err
}
