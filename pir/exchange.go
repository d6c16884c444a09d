package pir

import (
	"context"
	"errors"
	"sync"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/layout"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scheme"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

type outcome struct {
	header   dataset.Header
	values   [][]byte // nil where absent
	verdicts []*verifier.Verdict
}

// lookUp asks every shard the questions that ask makes from the verified header.
func lookUp(ctx context.Context, c *client.Client, name string, ask func(dataset.Header) ([][]byte, error)) (*outcome, error) {
	if name == "" {
		return nil, errors.New("the dataset's name is empty")
	}
	var result *outcome
	err := c.Run(ctx, layout.Application, name, func(shards []*client.Target) error {
		statements := make([]transcript.Statement, len(shards))
		for i, shard := range shards {
			statements[i] = shard.Statement()
		}
		source, err := request.NewSource(statements)
		if err != nil {
			return failed(err)
		}
		questions, err := ask(source.Header)
		if err != nil {
			return err
		}
		r, err := source.Request(questions, shards[0].Seed(scheme.Name), lattice.NewSeed())
		if err != nil {
			return err
		}

		// A refusal at one shard does not stop the others: a failed check there must still be seen.
		results, errs := make([]*client.Result, len(shards)), make([]error, len(shards))
		var wg sync.WaitGroup
		for i, shard := range shards {
			wg.Go(func() { results[i], errs[i] = exchange(ctx, shard, r, i) })
		}
		wg.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}

		result = &outcome{header: source.Header}
		outputs := make([][][]byte, len(shards))
		for i, verified := range results {
			outputs[i] = verified.Outputs
			result.verdicts = append(result.verdicts, verified.Verdict)
		}
		if results[0].Inputs != nil {
			results[0].Secret = r.Marshal()
		}
		if result.values, err = r.Decrypt(outputs); err != nil {
			return failed(err)
		}
		return nil
	})
	return result, err
}

func exchange(ctx context.Context, target *client.Target, r *request.Request, shard int) (*client.Result, error) {
	keys, err := target.UseKeys(ctx, scheme.Name, func() ([][]byte, error) { return [][]byte{r.KeysInput()}, nil })
	if err != nil {
		return nil, err
	}
	x, last := target.Open(), r.Calls()-1
	for call := range last {
		unverified, err := x.Call(ctx, r.Input(keys, shard, call))
		if err != nil {
			return nil, err
		}
		// Outputs are kept until the quote, so a server must not be able to make them larger.
		if err := r.CheckSize(shard, unverified); err != nil {
			return nil, failed(err)
		}
	}
	return x.Finish(ctx, r.Input(keys, shard, last))
}
