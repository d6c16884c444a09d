package vectors

import (
	"math"
	"math/bits"

	"github.com/argos/argos/internal/lattice"
)

const (
	// maxChunks keeps a query below 13 MiB.
	maxChunks = 1024
	// partBlocks keeps the reply to a call below 44 MiB.
	partBlocks = 2048

	// Queries share a call up to these limits, the second on its input and output together.
	maxBatch     = 64
	maxBatchSize = 16 << 20

	// MaxQueries is the most queries in a search.
	MaxQueries = 4096
	// maxReplies bounds the bytes that a client holds until they are verified.
	maxReplies = 2 << 30
)

// A Layout arranges one shard's vectors in polynomials. A vector is cut into chunks of Width values. A
// block is as many vectors as fit side by side in N coefficients, and takes one plaintext for each
// chunk. A part is the blocks that one call scores.
type Layout struct {
	// Start is the dataset's index of the shard's vector 0.
	Start                   int
	Count, Dimension, Width int
}

// Layout picks the width that moves the fewest bytes: a query has a polynomial for each chunk, and a
// reply one for each block. It rounds the count up to a power of two, so that few updates change it.
func (d Description) Layout(shard, shards uint32) Layout {
	start, end := d.Header().Span(shard, shards)
	l := Layout{Start: int(start), Count: int(end - start), Dimension: d.Dimension}

	trial := Layout{Count: powerOfTwo(l.Count), Dimension: d.Dimension}
	least := int64(math.MaxInt64)
	for width := ceilDiv(d.Dimension, maxChunks); width <= min(d.Dimension, N); width++ {
		trial.Width = width
		if traffic := int64(trial.QuerySize()) + int64(trial.Blocks())*maskSize; traffic < least {
			l.Width = width
			least = traffic
		}
	}
	return l
}

// powerOfTwo returns the least one that is not below n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Chunks returns the number of polynomials in a query, and in a block.
func (l Layout) Chunks() int { return ceilDiv(l.Dimension, l.Width) }

// PerBlock returns the number of vectors in a full block.
func (l Layout) PerBlock() int { return N / l.Width }

// Blocks returns the number of blocks.
func (l Layout) Blocks() int { return ceilDiv(l.Count, l.PerBlock()) }

// Parts returns the number of parts. An empty shard has one.
func (l Layout) Parts() int { return max(1, ceilDiv(l.Blocks(), partBlocks)) }

// First returns the index of a block's first vector, or Count for a block past the end.
func (l Layout) First(block int) int { return min(block*l.PerBlock(), l.Count) }

// Position returns the coefficient that holds the score of a block's vector number slot. In each
// plaintext, value j of that vector's chunk stands j places lower, and in the query at X^j.
func (l Layout) Position(slot int) int { return (slot+1)*l.Width - 1 }

// QuerySize returns the length of an encrypted query.
func (l Layout) QuerySize() int { return lattice.SeedSize + l.Chunks()*PolySize }

// ReplySize returns the bytes that answer one query for the blocks in [from, to).
func (l Layout) ReplySize(from, to int) int {
	return (to-from)*maskSize + (l.First(to)-l.First(from))*scoreSize
}

// Part returns the range of a part's blocks.
func (l Layout) Part(part int) (from, to int) {
	return part * partBlocks, min((part+1)*partBlocks, l.Blocks())
}

// Traffic returns the bytes that one query sends and receives.
func (l Layout) Traffic() (up, down int) {
	return l.Parts() * l.QuerySize(), l.ReplySize(0, l.Blocks())
}

// Batch returns the most queries in one call. With several parts that is 1.
func (l Layout) Batch() int {
	up, down := l.Traffic()
	return max(1, min(maxBatch, maxBatchSize/(up+down)))
}

// ErrorBound bounds how far a score is from the exact one, as a share of the product of both norms.
// The chance that any score of a search passes it is at most 2^-40, whatever the data.
func (l Layout) ErrorBound() float64 {
	// Four roundings to 32-bit floats, and one to the digits that are shown.
	const floatRounding = 4*0x1p-24 + 5e-7
	vector, query := l.rounding()/VectorScale, l.rounding()/queryScale
	return vector + query + vector*query + l.noiseBound()/(VectorScale*queryScale) + floatRounding
}

// noiseBound is for all the scores that a search can have.
func (l Layout) noiseBound() float64 {
	const bodyRounding = modulus/(2<<bodyBits) + 2
	return lattice.NoiseBound(l.noiseVariance(), maxReplies/scoreSize) + bodyRounding
}

// rounding bounds the length of what Quantize adds to a vector.
func (l Layout) rounding() float64 { return math.Sqrt(float64(l.Dimension)) / 2 }

// noiseVariance is that of a score's coefficient. It meets each value of its block once, times a fresh
// error, and each of the secret's coefficients times the rounding of the mask.
func (l Layout) noiseVariance() float64 {
	length := VectorScale + l.rounding()
	encryption := lattice.ErrorVariance * float64(l.PerBlock()) * length * length
	return encryption + N*lattice.UniformVariance(modulus/(1<<maskBits)+2)
}
