package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/budget"
	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/transcript"
)

var modelKeys = keyupload.NewStore(keyupload.MaxMemory)

// A modelVersion serves one model.
type modelVersion struct {
	state *dataset.State
	plan  *model.Plan
	model *inference.Model
}

func loadModel(r *dataset.Reader) (enclave.Version, error) {
	plan, state, err := model.Load(r)
	if err != nil {
		return nil, err
	}
	return newModelVersion(state, plan)
}

func newModelVersion(state *dataset.State, plan *model.Plan) (enclave.Version, error) {
	m, err := inference.NewModel(plan)
	if err != nil {
		return nil, err
	}
	return &modelVersion{state: state, plan: plan, model: m}, nil
}

func (v *modelVersion) Statement() transcript.Statement {
	return v.state.Statement(program.Application, inference.Scheme, nil)
}

func (v *modelVersion) Update(delta io.Reader) (enclave.Version, error) {
	state, changes, err := v.state.Update(delta)
	if err != nil {
		return nil, err
	}
	plan, err := v.plan.Apply(changes)
	if err != nil {
		return nil, err
	}
	return newModelVersion(state, plan)
}

func (v *modelVersion) Open() enclave.Exchange {
	x := &modelExchange{model: v.model, checkKeys: keyupload.Exactly(v.model.Keys())}
	x.lease = heldMemory.Lease(func() { x.upload, x.request = nil, nil })
	return x
}

// A modelExchange is an upload of keys or a query, as its first message says.
type modelExchange struct {
	model     *inference.Model
	checkKeys func([]lattigocodec.KeySpec) error
	lease     *budget.Lease // of heldMemory

	upload   *keyupload.Upload
	request  *inference.Request
	answered int // rows
}

func (x *modelExchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	if err := x.lease.Resume(); err != nil {
		return nil, err
	}
	defer x.lease.Pause()

	switch {
	case x.upload != nil:
		return nil, x.upload.Add(input)
	case x.request != nil:
		return x.answer(ctx, input)
	case keyupload.Begins(input):
		x.upload = modelKeys.Receive(x.model.Codec(), x.checkKeys, x.lease.Reserve)
		return nil, x.upload.Add(input)
	}

	request, batches, err := x.model.ParseRequest(input)
	if err != nil {
		return nil, err
	}
	x.request = &request
	if err := x.lease.Reserve(x.model.RequestMemory(), x.model.RequestMemory()); err != nil {
		return nil, err
	}
	return x.answer(ctx, batches)
}

// answer evaluates one call's batches. It goes no further than the rows that the request
// declared, since those are what the quota has counted.
func (x *modelExchange) answer(ctx context.Context, input []byte) ([]byte, error) {
	batches := x.model.NextCall(x.request.Rows - x.answered)
	if len(batches) == 0 {
		return nil, errors.New("a call follows the query's last row")
	}
	size := x.model.BatchSize()
	if len(input) != len(batches)*size {
		return nil, fmt.Errorf("the call has %d bytes of rows, and must have %d", len(input), len(batches)*size)
	}
	keys, err := x.findKeys()
	if err != nil {
		return nil, err
	}

	replies := make([][]byte, len(batches))
	memory := min(x.model.BatchMemory(), program.MaxMemory)
	err = inParallel(ctx, len(batches), memory, func(_ context.Context, k int) (err error) {
		replies[k], err = x.model.Evaluate(input[k*size:][:size], batches[k], x.request.Public, keys)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, rows := range batches {
		x.answered += rows
	}
	return slices.Concat(replies...), nil
}

// findKeys looks for each call, so an idle exchange keeps none alive.
func (x *modelExchange) findKeys() (rlwe.EvaluationKeySet, error) {
	if x.request.Keys == (transcript.Digest{}) {
		return nil, nil
	}
	set, err := modelKeys.Find(x.request.Keys, x.model.Codec())
	if err != nil {
		return nil, err
	}
	// They may have been uploaded for a version with other layers.
	if err := x.checkKeys(set.Specs); err != nil {
		return nil, err
	}
	return set.Evaluation, nil
}

func (x *modelExchange) Close() error {
	x.lease.End()
	return nil
}
