package vectors_test

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"
	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/test/simdtest"
)

// BenchmarkAgainstLattigo is the enclave's time, on one thread, for a query against 100,000 vectors of
// 384 values. Each round also times a plain lattigo program.
func BenchmarkAgainstLattigo(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	all, query := random(1, 100_000, 384), random(2, 1, 384)[0]
	v := load(b, encode(all))
	q := vectors.Question{Queries: [][]float64{query}, Top: len(all), Metric: vectors.Cosine}
	s := must(vectors.NewSearch(describe(all), 1, q))
	input := slices.Collect(s.Calls(0))[0].Input

	peer := newLattigoSearch(describe(all).Layout(0, 1), all)
	encrypted := peer.encrypt(query)
	if got, want := peer.firstScore(peer.score(encrypted)), exact(q.Metric, query, all[0]); math.Abs(got-want) > 1e-4 {
		b.Fatalf("lattigo's score is %g, not %g", got, want)
	}

	simdtest.Each(b, func(b *testing.B) {
		var output []byte
		var theirs time.Duration
		for b.Loop() {
			output = must(v.Open().Call(b.Context(), input))
			b.StopTimer()
			start := time.Now()
			peer.score(encrypted)
			theirs += time.Since(start)
			b.StartTimer()
		}

		var worst float64
		for _, hit := range must(s.Decrypt([][][]byte{{output}}))[0] {
			worst = max(worst, math.Abs(hit.Score-exact(q.Metric, query, all[hit.Index])))
		}
		b.ReportMetric(theirs.Seconds()*1e3/float64(b.N), "lattigo-ms")
		b.ReportMetric(theirs.Seconds()/b.Elapsed().Seconds(), "times-faster")
		b.ReportMetric(float64(len(input)+len(output))/1e6, "traffic-MB")
		b.ReportMetric(worst*1e6, "worst-error-ppm")
	})
}

// A lattigoSearch computes the same products with the same parameters. It is spared the decoding of
// the query and the rounding and encoding of the reply.
type lattigoSearch struct {
	params rlwe.Parameters
	secret *rlwe.SecretKey
	layout vectors.Layout
	blocks [][]ring.Poly // NTTs in Montgomery form
}

const lattigoQueryScale = 1 << 27

func newLattigoSearch(l vectors.Layout, all [][]float64) *lattigoSearch {
	literal := rlwe.ParametersLiteral{LogN: 11, Q: []uint64{vectors.Ring().Q()}, NTTFlag: true}
	s := &lattigoSearch{params: must(rlwe.NewParametersFromLiteral(literal)), layout: l}
	s.secret = rlwe.NewKeyGenerator(s.params).GenSecretKeyNew()

	r := s.params.RingQ()
	for block := range slices.Chunk(all, l.PerBlock()) {
		polys := make([]ring.Poly, l.Chunks())
		for i := range polys {
			polys[i] = r.NewPoly()
		}
		for slot, vector := range block {
			for j, x := range scaled(vector, vectors.VectorScale) {
				polys[j/l.Width].Coeffs[0][l.Position(slot)-j%l.Width] = x
			}
		}
		for _, poly := range polys {
			r.NTT(poly, poly)
			r.MForm(poly, poly)
		}
		s.blocks = append(s.blocks, polys)
	}
	return s
}

func scaled(vector []float64, length float64) []uint64 {
	factor := length / floats.Norm(vector, 2)
	residues := make([]uint64, len(vector))
	for i, x := range vector {
		residues[i] = vectors.Ring().Residue(int64(math.Round(x * factor)))
	}
	return residues
}

func (s *lattigoSearch) encrypt(query []float64) (chunks []*rlwe.Ciphertext) {
	encryptor := rlwe.NewEncryptor(s.params, s.secret)
	for chunk := range slices.Chunk(scaled(query, lattigoQueryScale), s.layout.Width) {
		plaintext := rlwe.NewPlaintext(s.params, 0)
		copy(plaintext.Value.Coeffs[0], chunk)
		s.params.RingQ().NTT(plaintext.Value, plaintext.Value)
		chunks = append(chunks, must(encryptor.EncryptNew(plaintext)))
	}
	return chunks
}

func (s *lattigoSearch) score(query []*rlwe.Ciphertext) (sums []*rlwe.Ciphertext) {
	r := s.params.RingQ()
	for _, block := range s.blocks {
		sum := rlwe.NewCiphertext(s.params, 1, 0)
		for chunk, plaintext := range block {
			r.MulCoeffsMontgomeryThenAdd(query[chunk].Value[0], plaintext, sum.Value[0])
			r.MulCoeffsMontgomeryThenAdd(query[chunk].Value[1], plaintext, sum.Value[1])
		}
		sums = append(sums, sum)
	}
	return sums
}

func (s *lattigoSearch) firstScore(sums []*rlwe.Ciphertext) float64 {
	plaintext := rlwe.NewDecryptor(s.params, s.secret).DecryptNew(sums[0])
	s.params.RingQ().INTT(plaintext.Value, plaintext.Value)
	phase := vectors.Ring().Centered(plaintext.Value.Coeffs[0][s.layout.Position(0)])
	return float64(phase) / (vectors.VectorScale * lattigoQueryScale)
}
