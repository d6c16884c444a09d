package vectors

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/internal/lattice"
)

// A Question is everything that is private about a search.
type Question struct {
	// Queries have passed [CheckRange].
	Queries [][]float64
	Top     int
	Metric  Metric
	// Seed must be fresh.
	Seed lattice.Seed
}

const questionLabel = "argos/search/question/1"

// Marshal returns the label, the seed, the metric, Top in four bytes, and every value in eight.
func (q Question) Marshal() []byte {
	data := slices.Concat([]byte(questionLabel), q.Seed[:], []byte{byte(q.Metric)})
	data = binary.BigEndian.AppendUint32(data, uint32(q.Top))
	for _, query := range q.Queries {
		for _, x := range query {
			data = binary.BigEndian.AppendUint64(data, math.Float64bits(x))
		}
	}
	return data
}

// ParseQuestion undoes [Question.Marshal], for vectors of the given dimension.
func ParseQuestion(data []byte, dimension int) (q Question, err error) {
	malformed := errors.New("the saved search is malformed")
	s := cryptobyte.String(data)
	var label []byte
	var top uint32
	ok := s.ReadBytes(&label, len(questionLabel)) && string(label) == questionLabel &&
		s.CopyBytes(q.Seed[:]) &&
		s.ReadUint8((*uint8)(&q.Metric)) &&
		s.ReadUint32(&top)
	if !ok || len(s)%(8*dimension) != 0 || q.Metric != Dot && q.Metric != Cosine {
		return Question{}, malformed
	}
	q.Top = int(top)

	for values := range slices.Chunk(s, 8*dimension) {
		query := make([]float64, dimension)
		for i := range query {
			query[i] = math.Float64frombits(binary.BigEndian.Uint64(values[8*i:]))
		}
		if CheckRange(query) != nil {
			return Question{}, malformed
		}
		q.Queries = append(q.Queries, query)
	}
	return q, nil
}

// A Search is the client's half of one exchange with each shard.
type Search struct {
	shards   []Layout
	question Question
	key      lattice.Seed
}

// NewSearch checks a question's size against a dataset in so many shards.
func NewSearch(d Description, shards int, q Question) (*Search, error) {
	s := &Search{question: q}
	for shard := range shards {
		s.shards = append(s.shards, d.Layout(uint32(shard), uint32(shards)))
	}
	if limit := s.mostQueries(); len(q.Queries) < 1 || len(q.Queries) > limit {
		return nil, fmt.Errorf("there are %d queries, and a search of these vectors takes 1 to %d",
			len(q.Queries), limit)
	}
	for _, query := range q.Queries {
		if len(query) != d.Dimension {
			return nil, fmt.Errorf("a query has %d values, and the dataset's vectors have %d", len(query), d.Dimension)
		}
	}
	if q.Top < 1 || q.Top > d.Count {
		return nil, fmt.Errorf("%d vectors have no top %d", d.Count, q.Top)
	}

	// The norms, Top and the metric are not sent. As all randomness depends on them, no other question
	// gives the messages that a receipt covers.
	s.key = sha256.Sum256(q.Marshal())
	return s, nil
}

const paddingStep = 8

// padded rounds a number of queries up to 1, 2, 4 or a multiple of 8.
func padded(queries int) int {
	if queries < paddingStep {
		return powerOfTwo(queries)
	}
	return ceilDiv(queries, paddingStep) * paddingStep
}

// mostQueries is a number that needs no padding.
func (s *Search) mostQueries() int {
	var each int64
	for _, l := range s.shards {
		_, down := l.Traffic()
		each += int64(down)
	}
	fit := int(max(1, min(MaxQueries, maxReplies/each)))
	for padded(fit) != fit {
		fit--
	}
	return fit
}

// A step is the shape of one call: count queries from number first on, against one part.
type step struct{ first, count, part int }

func (s *Search) steps(l Layout) (steps []step) {
	total := padded(len(s.question.Queries))
	for first := 0; first < total; first += l.Batch() {
		for part := range l.Parts() {
			steps = append(steps, step{first: first, count: min(l.Batch(), total-first), part: part})
		}
	}
	return steps
}

// A Call is one input, and the length that its output must have.
type Call struct {
	Input     []byte
	ReplySize int
	Last      bool
}

// Calls encrypts the queries for one shard as they are needed.
func (s *Search) Calls(shard int) iter.Seq[Call] {
	l := s.shards[shard]
	steps := s.steps(l)
	return func(yield func(Call) bool) {
		var queries []byte
		for i, step := range steps {
			if step.part == 0 {
				queries = s.encrypt(shard, step)
			}
			call := Call{
				Input:     append(appendCallHeader(nil, step.part), queries...),
				ReplySize: step.count * l.ReplySize(l.Part(step.part)),
				Last:      i == len(steps)-1,
			}
			if !yield(call) {
				return
			}
		}
	}
}

func (s *Search) encrypt(shard int, step step) []byte {
	queries := make([]byte, 0, step.count*s.shards[shard].QuerySize())
	for i := range step.count {
		queries = s.appendQuery(queries, shard, step.first+i)
	}
	return queries
}

// secret returns the NTT of query i's secret for a shard, and the stream that it came from. Exact
// scores show their noise, and with it the secret, so no two queries share one.
func (s *Search) secret(shard, i int) ([]uint64, *lattice.Stream) {
	r := Ring()
	private := lattice.NewStream(s.key, fmt.Sprintf("%s/query/%d/%d", Scheme, shard, i))
	values := make([]int64, N)
	private.Ternary(values)
	secret := r.NewPoly()
	r.SetSigned(secret, values)
	r.NTT(secret, secret)
	return secret, private
}

// quantize returns query i at the length of every other, and its norm. Padding is zero.
func (s *Search) quantize(i int) (values []int64, norm float64) {
	query := make([]float64, s.shards[0].Dimension)
	if i < len(s.question.Queries) {
		query = s.question.Queries[i]
	}
	values = make([]int64, len(query))
	return values, Quantize(values, query, queryScale)
}

// appendQuery encrypts each chunk as body = message + error - mask·secret.
func (s *Search) appendQuery(dst []byte, shard, i int) []byte {
	r := Ring()
	secret, private := s.secret(shard, i)
	seed := private.Seed()
	dst = append(dst, seed[:]...)

	masks := maskStream(seed)
	mask, body := r.NewPoly(), r.NewPoly()
	noisy := make([]int64, N)
	values, _ := s.quantize(i)
	for chunk := range slices.Chunk(values, s.shards[shard].Width) {
		private.Gaussian(noisy)
		for j, x := range chunk {
			noisy[j] += x
		}
		r.SetSigned(body, noisy)
		r.NTT(body, body)
		masks.Uniform(r, mask)
		r.Mul(mask, mask, secret)
		r.Sub(body, body, mask)
		dst = r.Append(dst, body)
	}
	return dst
}
