package lattice

import (
	"encoding/binary"
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/internal/test/vectortest"
)

var update = flag.Bool("update", false, "write docs/vectors/lattice.json")

// The ring of PIR and PSI, and the modulus of PSI's slots.
const (
	vectorN = 2048
	vectorQ = 1<<50 - 1<<14 + 1
	vectorT = 147457
)

var vectorSeed = Seed([]byte("the seed of Argos's test vectors"))

func TestVectors(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		large, _ := bothRings(t, vectorN, vectorQ)
		small, _ := bothRings(t, vectorN, vectorT)
		vectortest.Check(t, "lattice.json", map[string]any{
			"seed":     vectortest.Hex(vectorSeed[:]),
			"streams":  streamVectors(),
			"rings":    []any{ringVector(large), ringVector(small)},
			"words":    wordVectors(),
			"packing":  packingVectors(t),
			"rounding": roundingVectors(large),
		}, *update)
	})
}

func streamVectors() (all []any) {
	for _, label := range []string{"", "pir/secret", "pir/scan/shard 10/lookup 3"} {
		data := make([]byte, 10000)
		_, _ = NewStream(vectorSeed, label).Read(data)
		all = append(all, map[string]any{
			"label":  label,
			"first":  vectortest.Hex(data[:48]),
			"sha256": vectortest.Sum(data),
		})
	}
	return all
}

func summary[V int64 | uint64](values []V) any {
	var words []byte
	for _, value := range values {
		words = binary.LittleEndian.AppendUint64(words, uint64(value))
	}
	return map[string]any{"first": values[:8], "sha256": vectortest.Sum(words)}
}

func ringVector(r *Ring) any {
	stream := NewStream(vectorSeed, "ring")
	ternary := make([]int64, r.N())
	stream.Ternary(ternary)
	gaussian := make([]int64, r.N())
	stream.Gaussian(gaussian)
	uniform := r.NewPoly()
	stream.Uniform(r, uniform)
	next := make(vectortest.Hex, 8)
	_, _ = stream.Read(next)

	x := r.NewPoly()
	x[1] = 1
	r.NTT(x, x)

	ntt := r.NewPoly()
	r.NTT(ntt, uniform)

	product := r.NewPoly()
	r.SetSigned(product, ternary)
	r.NTT(product, product)
	r.Mul(product, product, ntt)
	r.INTT(product, product)

	image := r.NewPoly()
	r.Permute(image, ntt, r.Automorphism(5))
	r.INTT(image, image)

	return map[string]any{
		"n":        r.N(),
		"q":        r.Q(),
		"psi":      x[0],
		"ternary":  summary(ternary),
		"gaussian": summary(gaussian),
		"uniform":  summary(uniform),
		"next":     next,
		"ntt":      summary(ntt),
		"product":  summary(product),
		"tau5":     summary(image),
	}
}

// wordVectors reaches thresholds that no stream would.
func wordVectors() (all []any) {
	const third = 1 << 63 / 3
	words := []uint64{0, 1, math.MaxUint64 - 1, math.MaxUint64}
	for _, threshold := range slices.Concat([]int64{third, 2*third + 1}, gaussianTable[:]) {
		words = append(words, 2*uint64(threshold)-1, 2*uint64(threshold))
	}

	for _, word := range words {
		var stream Stream
		binary.LittleEndian.PutUint64(stream.buffer[0:], word)
		binary.LittleEndian.PutUint64(stream.buffer[8:], word)
		var values [2]int64
		stream.Ternary(values[:1])
		stream.Gaussian(values[1:])
		all = append(all, struct {
			Word     uint64 `json:"word,string"`
			Ternary  int64  `json:"ternary"`
			Gaussian int64  `json:"gaussian"`
		}{word, values[0], values[1]})
	}
	return all
}

type packingVector struct {
	Width   int            `json:"width"`
	Limit   uint64         `json:"limit"`
	Count   int            `json:"count"`
	Bytes   vectortest.Hex `json:"bytes"`
	Values  []uint64       `json:"values,omitempty"`
	Refused bool           `json:"refused,omitempty"`
}

func packingVectors(t *testing.T) []packingVector {
	var all []packingVector
	stream := NewStream(vectorSeed, "packing")
	for _, width := range []int{9, 13, 17, 18, 20, 26, 38, 41, 42, 43, 50} {
		v := packingVector{Width: width, Limit: 1 << width, Count: 9}
		v.Values = []uint64{v.Limit - 1, 0}
		for len(v.Values) < v.Count {
			v.Values = append(v.Values, stream.Uint64()%v.Limit)
		}
		v.Bytes = AppendPacked(nil, v.Values, width)
		all = append(all, v)
	}
	unreduced := AppendPacked(nil, []uint64{vectorQ}, 50)
	all = append(all,
		packingVector{Width: 9, Limit: 512, Count: 2, Bytes: []byte{1, 2}, Refused: true},
		packingVector{Width: 9, Limit: 512, Count: 2, Bytes: []byte{1, 2, 4}, Refused: true},
		packingVector{Width: 50, Limit: vectorQ, Count: 1, Bytes: unreduced, Refused: true},
	)

	for _, v := range all {
		values := make([]uint64, v.Count)
		_, err := Unpack(values, v.Bytes, v.Width, v.Limit)
		if v.Refused != (err != nil) || err == nil && !slices.Equal(values, v.Values) {
			t.Errorf("unpacking %x gave %v, %v", v.Bytes, values, err)
		}
	}
	return all
}

func roundingVectors(r *Ring) (all []any) {
	stream := NewStream(vectorSeed, "rounding")
	q := r.Q()
	for _, width := range []int{9, 13, 16, 18, 20, 26, 38, 42, 43} {
		// Times 2^width/q, these two have the fractions that are nearest to a half.
		inverse := r.Inverse(1 << width)
		below := r.Product(q/2, inverse)
		above := r.Product(q/2+1, inverse)
		values := []uint64{0, q - 1, q / 2, q/2 + 1, below, above, stream.Uint64() % q, stream.Uint64() % q}

		rounded := make([]uint64, len(values))
		r.Compress(rounded, values, width)
		scaled := make([]uint64, len(values))
		r.Decompress(scaled, rounded, width)
		all = append(all, map[string]any{
			"q": q, "width": width, "values": values, "rounded": rounded, "scaled": scaled,
		})
	}
	return all
}
