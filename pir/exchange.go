package pir

import (
	"context"
	"errors"
	"sync"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A questioner makes the questions of a request from the dataset's verified header.
type questioner func(dataset.Header) ([][]byte, error)

type outcome struct {
	header   dataset.Header
	values   [][]byte // nil where absent
	verdicts []*verifier.Verdict
}

// lookUp puts the questions to every shard of the named dataset.
func lookUp(ctx context.Context, c *client.Client, name string, ask questioner) (*outcome, error) {
	if name == "" {
		return nil, errors.New("the dataset's name is empty")
	}
	var result *outcome
	err := c.Run(ctx, request.Application, name, func(shards []*client.Target) error {
		r, err := newRequest(shards, ask)
		if err != nil {
			return err
		}
		verified, err := askAll(ctx, shards, r)
		if err != nil {
			return err
		}
		if verified[0].Inputs != nil { // the client keeps evidence
			verified[0].Secret = r.Marshal()
		}
		result, err = decrypt(r, verified)
		return err
	})
	return result, err
}

func newRequest(shards []*client.Target, ask questioner) (*request.Request, error) {
	statements := make([]transcript.Statement, len(shards))
	for i, shard := range shards {
		statements[i] = shard.Statement()
	}
	source, err := request.NewSource(statements, schemes)
	if err != nil {
		return nil, failed(err)
	}
	questions, err := ask(source.Header)
	if err != nil {
		return nil, err
	}
	return source.Request(questions, shards[0].Seed(source.Scheme), lattice.NewSeed())
}

// askAll returns each shard's verified exchange. A refusal at one shard does not stop the others: a
// failed check there must still be seen.
func askAll(ctx context.Context, shards []*client.Target, r *request.Request) ([]*client.Result, error) {
	results := make([]*client.Result, len(shards))
	errs := make([]error, len(shards))
	var wg sync.WaitGroup
	for i, shard := range shards {
		wg.Go(func() { results[i], errs[i] = exchange(ctx, shard, r, i) })
	}
	wg.Wait()
	return results, errors.Join(errs...)
}

func exchange(ctx context.Context, target *client.Target, r *request.Request, shard int) (*client.Result, error) {
	keys, err := useKeys(ctx, target, r)
	if err != nil {
		return nil, err
	}
	x := target.Open()
	last := r.Calls() - 1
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

// useKeys makes sure that a shard holds the client's evaluation keys, if the scheme has any.
func useKeys(ctx context.Context, target *client.Target, r *request.Request) (transcript.Digest, error) {
	uploader, ok := r.KeyUploader()
	if !ok {
		return transcript.Digest{}, nil
	}
	return target.UseKeys(ctx, r.Scheme, func() ([][]byte, error) {
		return [][]byte{uploader.KeysInput()}, nil
	})
}

func decrypt(r *request.Request, verified []*client.Result) (*outcome, error) {
	outputs := make([][][]byte, len(verified))
	verdicts := make([]*verifier.Verdict, len(verified))
	for i, result := range verified {
		outputs[i] = result.Outputs
		verdicts[i] = result.Verdict
	}
	values, err := r.Decrypt(outputs)
	if err != nil {
		return nil, failed(err)
	}
	return &outcome{header: r.Header, values: values, verdicts: verdicts}, nil
}
