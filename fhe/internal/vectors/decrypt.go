package vectors

import (
	"errors"
	"math"
	"strconv"
)

// A Hit is one of a query's best vectors. Its Score is within Bound of the exact one.
type Hit struct {
	Index        int
	Score, Bound float64
}

var errReplySize = errors.New("the replies do not have the sizes that the vectors give")

// Decrypt returns each query's hits, best first. It takes each shard's outputs, which must have
// been verified.
func (s *Search) Decrypt(outputs [][][]byte) ([][]Hit, error) {
	replies := make([][]reply, padded(len(s.question.Queries)))
	for shard := range s.shards {
		if err := s.dealOut(replies, shard, outputs[shard]); err != nil {
			return nil, err
		}
	}
	// The padding is ranked too, since the server sees when a lookup of documents follows.
	hits := make([][]Hit, len(replies))
	for i := range hits {
		hits[i] = s.rank(i, replies[i])
	}
	return hits[:len(s.question.Queries)], nil
}

// A reply answers one query for one part of a shard.
type reply struct {
	shard, part int
	data        []byte
}

// dealOut appends to each query's replies those in one shard's outputs.
func (s *Search) dealOut(replies [][]reply, shard int, outputs [][]byte) error {
	l := s.shards[shard]
	steps := s.steps(l)
	if len(outputs) != len(steps) {
		return errReplySize
	}
	for call, step := range steps {
		size := l.ReplySize(l.Part(step.part))
		if len(outputs[call]) != step.count*size {
			return errReplySize
		}
		for i := range step.count {
			r := reply{shard: shard, part: step.part, data: outputs[call][i*size:][:size]}
			replies[step.first+i] = append(replies[step.first+i], r)
		}
	}
	return nil
}

// rank does the same work whatever the scores, since the server sees when a lookup of documents follows.
func (s *Search) rank(i int, replies []reply) []Hit {
	const one = VectorScale * queryScale
	_, queryNorm := s.quantize(i)
	queryWeight := s.weight(queryNorm)
	present := math.Ceil(min(queryWeight, 1)) // 0 for a zero query, which then ranks no noise

	best := newRanking(s.question.Top)
	var bounds []float32 // of each vector's score, for a query of norm 1
	for _, reply := range replies {
		bound := s.shards[reply.shard].ErrorBound()
		s.phases(i, reply, func(phase int64, norm float32) {
			cosine := float64(max(-one, min(phase, one))) * (1.0 / one)
			weight := s.weight(float64(norm))
			best.add(len(bounds), float32(cosine*weight*present))
			bounds = append(bounds, float32(bound*weight))
		})
	}

	hits := make([]Hit, s.question.Top)
	for k, e := range best.finish()[:len(hits)] {
		hits[k] = Hit{
			Index: e.index(),
			Score: shown(float64(e.score()) * queryWeight),
			Bound: float64(bounds[e.index()]) * queryWeight,
		}
	}
	return hits
}

// weight returns what a vector's norm multiplies a cosine by. A zero vector scores 0 by either metric.
func (s *Search) weight(norm float64) float64 {
	if s.question.Metric == Cosine {
		return math.Ceil(min(norm, 1))
	}
	return norm
}

// shown drops the digits that are only noise.
func shown(score float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(score, 'g', 7, 64), 64)
	return rounded
}

// phases visits a reply's vectors in order, with the scaled and noisy cosine of each to query i.
func (s *Search) phases(i int, reply reply, visit func(phase int64, norm float32)) {
	l, r := s.shards[reply.shard], Ring()
	secret, _ := s.secret(reply.shard, i)
	mask, bodies, norms := r.NewPoly(), r.NewPoly(), make([]float32, N)
	from, to := l.Part(reply.part)
	rest := reply.data
	for block := from; block < to; block++ {
		count := l.First(block+1) - l.First(block)
		scores := bodies[:count]
		rest = readBlock(mask, scores, norms[:count], rest)

		r.NTT(mask, mask)
		r.Mul(mask, mask, secret)
		r.INTT(mask, mask)
		for slot, body := range scores {
			phase := r.UnsignedRemainder(body + mask[l.Position(slot)])
			visit(r.Centered(phase), norms[slot])
		}
	}
}
