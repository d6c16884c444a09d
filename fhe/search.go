package fhe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Metric says how a search scores a query and a vector. A higher score is better.
type Metric string

// The metrics. By either, a vector of zeros scores 0.
const (
	DotProduct Metric = "dot"
	Cosine     Metric = "cosine"
)

// A SearchRequest is what to look for. The server learns only the number of queries, rounded
// up to 1, 2, 4 or a multiple of 8.
type SearchRequest struct {
	// Queries are 1 to 4,096 vectors of one length.
	Queries [][]float64
	// Top is how many hits each query gets, or all the vectors if there are fewer.
	Top int
	// Metric, if set, replaces the one that the dataset was built with.
	Metric Metric
	// Columns, if set, names each of a query's values. If the dataset has any of these
	// names, values are matched by name, in any letter case, and others are ignored.
	// Otherwise they are taken in order.
	Columns []string
}

// A SearchResult is the verified result of [Search].
type SearchResult struct {
	// Hits has a list for each query, best first. Scores that lie closer together than
	// their bounds may come in either order.
	Hits [][]Hit
	// Metric is the one that was used.
	Metric Metric
	// Verdicts has one verdict for each shard. [client.OnVerified] gives the receipts.
	Verdicts []*verifier.Verdict
}

// A Hit is one of a query's best vectors.
type Hit struct {
	// Index is the vector's position in the dataset, from 0.
	Index int
	// Score is within Bound of the exact score.
	Score, Bound float64
}

// Search finds the vectors of the named dataset that are most like each query, without
// showing the queries to the server. It takes one exchange with each shard, under fresh
// secrets and with no evaluation keys. An error that wraps [verifier.ErrFailed] means that
// the server's evidence was wrong, and that nothing was decrypted.
//
// To fetch the hits' documents as privately, give package pir every hit's index, whatever
// its score: the server sees how many lookups follow.
func Search(ctx context.Context, c *client.Client, name string, request SearchRequest) (*SearchResult, error) {
	if name == "" {
		return nil, errors.New("the dataset's name is empty")
	}
	// What can fail on the values fails before the server is asked for anything.
	if err := request.check(); err != nil {
		return nil, err
	}

	var result *SearchResult
	err := c.Run(ctx, program.Application, name, func(shards []*client.Target) (err error) {
		if err := checkKind(name, shards[0].Statement(), dataset.Vectors); err != nil {
			return err
		}
		result, err = request.attempt(ctx, shards)
		return err
	})
	return result, err
}

func (r SearchRequest) check() error {
	if _, err := vectors.ParseMetric(string(r.Metric)); err != nil {
		return err
	}
	switch {
	case r.Top < 1:
		return fmt.Errorf("the number of hits must be at least 1, not %d", r.Top)
	case len(r.Queries) < 1 || len(r.Queries) > vectors.MaxQueries:
		return fmt.Errorf("there are %d queries, and a search takes 1 to %d", len(r.Queries), vectors.MaxQueries)
	}
	length := cmp.Or(len(r.Columns), len(r.Queries[0]))
	for i, query := range r.Queries {
		if len(query) != length {
			return fmt.Errorf("the query at index %d has %d values, not %d", i, len(query), length)
		}
		if err := vectors.CheckRange(query); err != nil {
			return fmt.Errorf("the query at index %d %w", i, err)
		}
	}
	return nil
}

func (r SearchRequest) attempt(ctx context.Context, shards []*client.Target) (*SearchResult, error) {
	d, err := describeVectors(shards[0].Statement())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	question, err := r.question(d)
	if err != nil {
		return nil, err
	}
	search, err := vectors.NewSearch(d, len(shards), question)
	if err != nil {
		return nil, err
	}

	verified, err := searchShards(ctx, shards, search)
	if err != nil {
		return nil, err
	}
	if verified[0].Inputs != nil { // the client keeps evidence
		verified[0].Secret = question.Marshal()
	}
	return decryptSearch(search, Metric(question.Metric.String()), verified)
}

// describeVectors reads a statement whose header has passed the policy.
func describeVectors(s transcript.Statement) (vectors.Description, error) {
	if s.Scheme != vectors.Scheme {
		return vectors.Description{}, fmt.Errorf("the enclave offers %.40q, and this client speaks %q",
			s.Scheme, vectors.Scheme)
	}
	header, err := dataset.ParseHeader(s.Header, nil)
	if err != nil {
		return vectors.Description{}, err
	}
	return vectors.Describe(header)
}

func (r SearchRequest) question(d vectors.Description) (vectors.Question, error) {
	metric, _ := vectors.ParseMetric(string(r.Metric)) // it has been checked
	q := vectors.Question{
		Queries: r.Queries,
		Top:     min(r.Top, d.Count),
		Metric:  cmp.Or(metric, d.Metric),
		Seed:    lattice.NewSeed(),
	}
	positions, err := matchDimensions(r.Columns, d.Columns)
	if err != nil || positions == nil {
		return q, err
	}

	q.Queries = make([][]float64, len(r.Queries))
	for i, query := range r.Queries {
		for _, position := range positions {
			q.Queries[i] = append(q.Queries[i], query[position])
		}
		if err := vectors.CheckRange(q.Queries[i]); err != nil {
			return q, fmt.Errorf("in the dataset's columns, the query at index %d %w", i, err)
		}
	}
	return q, nil
}

// matchDimensions returns the position among given of each wanted name, or nil if none is there.
func matchDimensions(given, wanted []string) (positions []int, err error) {
	exactly, loosely := positionsBy(strings.ToLower, given), positionsBy(safetext.Loose, given)
	var missing string
	for _, name := range wanted {
		found := exactly[name]
		if found == nil {
			found = loosely[safetext.Loose(name)]
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("the queries have several columns named %q", name)
		}
		if len(found) == 0 {
			missing = cmp.Or(missing, name)
		}
		positions = append(positions, found...)
	}
	if missing != "" && positions != nil {
		return nil, fmt.Errorf("the queries have some of the dataset's columns, but no numbers in %q", missing)
	}
	return positions, nil
}

func positionsBy(form func(string) string, names []string) map[string][]int {
	positions := map[string][]int{}
	for i, name := range names {
		positions[form(name)] = append(positions[form(name)], i)
	}
	return positions
}

// searchShards returns each shard's verified exchange. A refusal at one shard does not stop the
// others: a failed check there must still be seen.
func searchShards(ctx context.Context, shards []*client.Target, search *vectors.Search) ([]*client.Result, error) {
	results := make([]*client.Result, len(shards))
	errs := make([]error, len(shards))
	var wg sync.WaitGroup
	for i, target := range shards {
		wg.Go(func() { results[i], errs[i] = searchShard(ctx, target, search, i) })
	}
	wg.Wait()
	return results, errors.Join(errs...)
}

func searchShard(ctx context.Context, t *client.Target, search *vectors.Search, shard int) (*client.Result, error) {
	x := t.Open()
	var last []byte
	for call := range search.Calls(shard) {
		if call.Last {
			last = call.Input
			break
		}
		reply, err := x.Call(ctx, call.Input)
		if err != nil {
			return nil, err
		}
		// Only the size is looked at, so that a server cannot fill the client's memory.
		if len(reply) != call.ReplySize {
			return nil, fmt.Errorf("%w: a reply has %d bytes, and the vectors give %d",
				verifier.ErrFailed, len(reply), call.ReplySize)
		}
	}
	return x.Finish(ctx, last)
}

func decryptSearch(search *vectors.Search, metric Metric, verified []*client.Result) (*SearchResult, error) {
	result := &SearchResult{Metric: metric}
	var outputs [][][]byte
	for _, exchange := range verified {
		outputs = append(outputs, exchange.Outputs)
		result.Verdicts = append(result.Verdicts, exchange.Verdict)
	}
	ranked, err := search.Decrypt(outputs)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}

	result.Hits = make([][]Hit, len(ranked))
	for i, hits := range ranked {
		for _, hit := range hits {
			result.Hits[i] = append(result.Hits[i], Hit(hit))
		}
	}
	return result, nil
}
