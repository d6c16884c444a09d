package model

import "math"

// A Function is the activation of a hidden layer.
type Function uint8

const (
	ReLU Function = 1 + iota
	Tanh
	Sigmoid
)

// MaxGain keeps an activation smooth enough for the grid that bounds it.
const MaxGain = 1 << 16

// An Activation is the function t ↦ Function(Gain·t), on [-1, 1].
type Activation struct {
	Function Function
	Gain     float64
}

// At evaluates the function.
func (f Function) At(x float64) float64 {
	switch f {
	case ReLU:
		return max(x, 0)
	case Tanh:
		return math.Tanh(x)
	}
	return 1 / (1 + math.Exp(-x))
}

func (a Activation) at(t float64) float64 { return a.Function.At(a.Gain * t) }

// maxSlope bounds the first derivative.
func (a Activation) maxSlope() float64 {
	if a.Function == Sigmoid {
		return a.Gain / 4
	}
	return a.Gain
}

// maxCurvature bounds the second derivative, except at ReLU's corner.
func (a Activation) maxCurvature() float64 {
	if a.Function == ReLU {
		return 0
	}
	return a.maxSlope() * a.maxSlope()
}

// trend is the slope of the line that stays closest to the activation. The others
// are close to a step, which no line follows better than a level one.
func (a Activation) trend() float64 {
	if a.Function == ReLU {
		return a.Gain / 2
	}
	return 0
}

// Approximate returns the activation's Chebyshev series up to a degree. The
// coefficients are rounded, so that every processor finds the same ones.
func (a Activation) Approximate(degree int) []float64 {
	const nodes, grid = 1 << 13, 1 << 24
	round := func(c float64) float64 { return float64(int64(math.Round(c*grid))) / grid }
	return mapped(chebyshevSeries(a.at, degree, nodes), round)
}

// chebyshevSeries returns the first coefficients of the polynomial that meets f at so
// many Chebyshev nodes.
func chebyshevSeries(f func(float64) float64, degree, nodes int) []float64 {
	series := make([]float64, degree+1)
	for j := range nodes {
		t := math.Cos(math.Pi * (float64(j) + 0.5) / float64(nodes))
		weight := 2 * f(t) / float64(nodes)
		previous, current := t, 1.0 // T_{-1} and T_0
		for k := range series {
			series[k] += weight * current
			previous, current = current, 2*t*current-previous
		}
	}
	series[0] /= 2
	return series
}

// evaluate sums a Chebyshev series by Clenshaw's recurrence.
func evaluate(series []float64, t float64) float64 {
	var next, afterNext float64
	for k := len(series) - 1; k > 0; k-- {
		next, afterNext = series[k]+2*t*next-afterNext, next
	}
	return series[0] + t*next - afterNext
}

// steepness is Σ k²·|c_k|. On [-1, 1] it bounds p′(t), and also the second
// derivative of p(cos θ).
func steepness(series []float64) float64 {
	var sum float64
	for k, c := range series {
		sum += float64(k*k) * math.Abs(c)
	}
	return sum
}

// An envelope holds for a layer's polynomial p at every t in [-1, 1].
type envelope struct {
	// remainder holds p(t) − trend·t.
	trend     float64
	remainder Range
	// deviation bounds the distance between p and the activation.
	deviation float64
}

// enclose samples t = cos θ at even steps of θ, one of them on ReLU's corner. Between
// two samples, a function leaves their chord by at most step²/8 of its second derivative.
func enclose(series []float64, a Activation) envelope {
	const steps = 1 << 15
	const step = math.Pi / steps

	e := envelope{trend: a.trend(), remainder: Range{Low: math.Inf(1), High: math.Inf(-1)}}
	for j := range steps + 1 {
		t := math.Cos(float64(j) * step)
		p := evaluate(series, t)
		e.remainder.Low = min(e.remainder.Low, p-e.trend*t)
		e.remainder.High = max(e.remainder.High, p-e.trend*t)
		e.deviation = max(e.deviation, math.Abs(p-a.at(t)))
	}

	slack := step*step/8*(steepness(series)+a.maxSlope()+a.maxCurvature()) + rounding
	e.remainder.Low -= slack
	e.remainder.High += slack
	e.deviation += slack
	return e
}
