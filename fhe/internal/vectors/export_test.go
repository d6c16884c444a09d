package vectors

import "math"

// Noise returns, for query 0 against a whole dataset of one part, how far each phase is from the product
// of the rounded vectors. It also returns the deviation and the bound that the layout predicts.
func (s *Search) Noise(output []byte, all [][]float64) (noise []float64, deviation, bound float64) {
	l := s.shards[0]
	query, _ := s.quantize(0)
	vector := make([]int64, l.Dimension)
	s.phases(0, reply{data: output}, func(phase int64, _ float32) {
		Quantize(vector, all[len(noise)], VectorScale)
		for j, x := range vector {
			phase -= x * query[j]
		}
		noise = append(noise, float64(phase))
	})
	return noise, math.Sqrt(l.noiseVariance()), l.noiseBound()
}
