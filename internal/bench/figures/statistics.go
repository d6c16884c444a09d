package figures

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Quantile returns the smallest sample that is no less than a share p of them.
func Quantile[T ~float64](samples []T, p float64) T {
	sorted := slices.Sorted(slices.Values(samples))
	rank := int(math.Ceil(p * float64(len(sorted))))
	return sorted[max(rank-1, 0)]
}

// Median returns the middle sample, or the mean of the middle two.
func Median[T ~float64](samples []T) T {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// An Overhead is the median times of both sides, and the median of the rounds'
// own overheads, from which a machine's drift cancels.
type Overhead struct {
	Pair
	Rounds  int     `json:"rounds"`
	Percent float64 `json:"overhead_percent"`
	// Low and High are a 95% confidence interval for Percent. With fewer than six
	// rounds there is none, and they are the extremes.
	Low  float64 `json:"low_percent"`
	High float64 `json:"high_percent"`
	// Fastest is the overhead of one side's fastest round over the other's.
	Fastest float64 `json:"fastest_percent"`
}

// NewOverhead compares times that were taken in pairs.
func NewOverhead(baseline, argos []Millis) Overhead {
	n := len(baseline)
	percents := make([]float64, n)
	for i := range percents {
		percents[i] = percentOver(argos[i], baseline[i])
	}
	slices.Sort(percents)
	// The number of rounds below the true median is binomial, whatever their distribution.
	below := distuv.Binomial{N: float64(n), P: 0.5}
	trim := 0
	for below.CDF(float64(trim+1)) <= 0.025 {
		trim++
	}
	return Overhead{
		Pair:    Pair{Median(baseline), Median(argos)},
		Rounds:  n,
		Percent: Median(percents),
		Low:     percents[trim],
		High:    percents[n-1-trim],
		Fastest: percentOver(slices.Min(argos), slices.Min(baseline)),
	}
}

func percentOver[T ~float64](x, base T) float64 { return 100 * (float64(x/base) - 1) }

// A Fit is the line A + B·n.
type Fit struct {
	A  Millis  `json:"a_ms"`
	B  Millis  `json:"b_ms"`
	R2 float64 `json:"r_squared"`
}

// NewFit fits one time of at least two batches, by least squares.
func NewFit(batches []Batch, time func(Batch) Millis) Fit {
	var x, y []float64
	for _, b := range batches {
		x = append(x, float64(b.Clients))
		y = append(y, float64(time(b)))
	}
	a, b := stat.LinearRegression(x, y, nil, false)
	if stat.Variance(y, nil) == 0 {
		return Fit{Millis(a), 0, 1}
	}
	return Fit{Millis(a), Millis(b), stat.RSquared(x, y, nil, a, b)}
}

// At returns the fitted time of n clients.
func (f Fit) At(n int) Millis { return f.A + f.B*Millis(n) }

// Fit fills in the fits and the advice from the batches. A lone client is left
// out: it waits for one quote, where the last of several waits for up to two.
func (l *Load) Fit(cores int) {
	fitted := slices.DeleteFunc(slices.Clone(l.Batches), func(b Batch) bool { return b.Clients == 1 })
	l.Time = NewFit(fitted, func(b Batch) Millis { return b.Time })
	l.IO = NewFit(fitted, func(b Batch) Millis { return b.IO })
	l.Processing = NewFit(fitted, func(b Batch) Millis { return b.Processing })
	l.ClientSide = NewFit(fitted, func(b Batch) Millis { return b.ClientSide })

	const second = 1000
	server := max(l.IO.B, 0) + max(l.Processing.B, 0)
	if server == 0 {
		return // noise has hidden the slope, so there is no advice
	}
	l.Advice.PerSecond = float64(second * Millis(cores) / server)
	here := (server + max(l.ClientSide.B, 0)) / Millis(cores)
	l.Advice.PerSecondHere = float64(second / here)
	// A slow TPM makes elapsed time rise in steps, and a fit within one step is flat.
	l.Advice.WithinASecond = int(max(second-l.Time.A, 0) / max(l.Time.B, here))
}
