package fhe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A RowSource gives [Predict] its rows, once the model's inputs are known. [Rows] is one.
type RowSource interface {
	// Select returns every row, each with a value for each input, in that order. NaN is a
	// missing value. It is called once.
	Select(inputs []string) ([][]float64, error)
}

// Rows are numbers under named columns. They may have more columns than a model takes.
type Rows struct {
	Names []string
	// Values has a value for each name in each row. NaN is a missing value.
	Values [][]float64
}

// Select finds each input's column by its exact name.
func (r Rows) Select(inputs []string) ([][]float64, error) {
	columns := make([]int, len(inputs))
	for i, input := range inputs {
		columns[i] = slices.Index(r.Names, input)
		if columns[i] < 0 {
			return nil, fmt.Errorf("the rows have no column %q, which the model takes", input)
		}
		if slices.Contains(r.Names[columns[i]+1:], input) {
			return nil, fmt.Errorf("two columns are named %q", input)
		}
	}

	selected := make([][]float64, len(r.Values))
	for k, row := range r.Values {
		if len(row) != len(r.Names) {
			return nil, fmt.Errorf("row %d has %d values, and there are %d names", k+1, len(row), len(r.Names))
		}
		for _, column := range columns {
			selected[k] = append(selected[k], row[column])
		}
	}
	return selected, nil
}

// A PredictOption changes a default of [Predict].
type PredictOption func(*predictor)

// Clip accepts a value outside its input's range as the nearer end of that range, and lists
// it in [Predictions.Clipped]. It does not fill in a missing value.
func Clip() PredictOption { return func(p *predictor) { p.clip = true } }

// Predict has the server's model, built by "argos dataset build model", answer each row.
// That takes one exchange, and before it an upload of keys unless the model is linear or the
// server has them. An error that wraps [verifier.ErrFailed] means that the server's evidence
// was wrong, and that nothing was decrypted.
//
// The server sees only the padded number of rows. A value that the model does not take
// changes nothing that is sent: its [RangeError] comes after verification. Do not let the
// server see that error.
func Predict(
	ctx context.Context, c *client.Client, name string, rows RowSource, options ...PredictOption,
) (*Predictions, error) {
	p := &predictor{name: name, source: rows}
	for _, option := range options {
		option(p)
	}
	if name == "" {
		return nil, errors.New("the model has no name")
	}
	attempt := func(shards []*client.Target) error { return p.attempt(ctx, shards[0]) }
	if err := c.Run(ctx, program.Application, name, attempt); err != nil {
		return nil, err
	}

	result, err := p.query.decrypt(p.verified.Outputs)
	if err != nil {
		return nil, err
	}
	for _, outside := range result.Clipped {
		if !p.clip || outside.Missing() {
			return nil, &outside
		}
	}
	result.Receipt, result.Verdict = p.verified.Receipt, p.verified.Verdict
	return result, nil
}

// A predictor is one call of [Predict]. The client may make several attempts, and the last one counts.
type predictor struct {
	name   string
	source RowSource
	clip   bool

	inputs []string
	rows   [][]float64

	query    *modelQuery
	verified *client.Result
}

func (p *predictor) attempt(ctx context.Context, target *client.Target) error {
	if err := checkKind(p.name, target.Statement(), dataset.Model); err != nil {
		return err
	}
	spec, shape, err := readModelStatement(target.Statement())
	if err != nil {
		return fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	if err := p.selectRows(spec); err != nil {
		return err
	}
	q := &modelQuery{spec: spec, shape: shape, rows: p.rows}
	if err := q.checkRows(); err != nil {
		return err
	}

	q.seeds.Key, q.keyIsKept = target.WearSeed(shape.Parameters(), shape.Wear(len(p.rows)))
	q.seeds.Coins = lattice.NewSeed()
	p.query = q
	if p.verified, err = q.exchange(ctx, target); err != nil {
		return err
	}
	if p.verified.Inputs != nil { // the client keeps evidence
		p.verified.Secret = q.witness()
	}
	return nil
}

func (p *predictor) selectRows(spec *model.Spec) (err error) {
	inputs := model.Names(spec.Inputs)
	if p.inputs == nil {
		p.inputs = inputs
		p.rows, err = p.source.Select(slices.Clone(inputs))
		return err
	}
	if !slices.Equal(p.inputs, inputs) {
		return fmt.Errorf("%s has just been replaced by a model with other inputs; ask again", p.name)
	}
	return nil
}

// readModelStatement derives all parameters from the committed header, and none from the server.
func readModelStatement(s transcript.Statement) (*model.Spec, *inference.Shape, error) {
	if s.Scheme != inference.Scheme || s.Shards > 1 {
		return nil, nil, fmt.Errorf("the enclave offers %.40q in %d shards, and this client speaks %q in one",
			s.Scheme, s.Shards, inference.Scheme)
	}
	header, err := dataset.ParseHeader(s.Header, nil)
	if err != nil {
		return nil, nil, err
	}
	spec, err := model.ParseSpec(header)
	if err != nil {
		return nil, nil, err
	}
	shape, err := inference.NewShape(spec)
	return spec, shape, err
}

// A modelQuery is all that one attempt's messages follow from.
type modelQuery struct {
	spec      *model.Spec
	shape     *inference.Shape
	rows      [][]float64
	seeds     seeds
	keyIsKept bool
}

func (q *modelQuery) checkRows() error {
	if len(q.rows) == 0 {
		return errors.New("there are no rows")
	}
	if limit := q.shape.MaxRows(); len(q.rows) > limit {
		return fmt.Errorf("there are %d rows, and this model takes at most %d in one query", len(q.rows), limit)
	}
	for k, row := range q.rows {
		if len(row) != len(q.spec.Inputs) {
			return fmt.Errorf("row %d has %d values, and the model takes %d", k+1, len(row), len(q.spec.Inputs))
		}
	}
	return nil
}

func (q *modelQuery) cipher() *inference.Query {
	return q.shape.NewQuery(q.seeds.Key, len(q.rows), func(row int) []float64 {
		features, _ := q.spec.Features(q.rows[row])
		return features
	})
}

func (q *modelQuery) exchange(ctx context.Context, target *client.Target) (*client.Result, error) {
	cipher := q.cipher()
	var keys transcript.Digest
	if specs := q.shape.Keys(); specs != nil {
		name := fmt.Sprintf("%x/%d", sha256.Sum256(q.seeds.Key[:]), specs)
		var err error
		if keys, err = target.UseKeys(ctx, name, cipher.KeyMessages); err != nil {
			return nil, err
		}
	}
	return send(ctx, target, cipher.Messages(keys, q.coins()))
}

// decrypt reads outputs, which must have been verified.
func (q *modelQuery) decrypt(outputs [][]byte) (*Predictions, error) {
	scores, err := q.cipher().Decrypt(slices.Concat(outputs...))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	q.shape.Release(scores, q.keyIsKept)
	return newPredictions(q.spec, q.rows, scores), nil
}
