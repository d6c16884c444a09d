package finish

import "math"

// A Function is a smooth function of one real.
type Function struct {
	At func(x float64) float64
	// Change bounds |f(x) − f(y)| for x and y in [lo, hi] and at most d apart.
	Change func(lo, hi, d float64) float64
	// Periodic is set unless the function rises throughout.
	Periodic bool
	// Saturates is set if the function is within 2·exp(−|x|) of a limit on either side.
	Saturates bool
}

// lipschitz returns the Change of a function whose slope is at most s in magnitude.
func lipschitz(s float64) func(_, _, d float64) float64 {
	return func(_, _, d float64) float64 { return s * d }
}

// Functions are the smooth functions by name.
var Functions = map[string]Function{
	"sigmoid": {At: sigmoid, Change: lipschitz(0.25), Saturates: true},
	"tanh":    {At: math.Tanh, Change: lipschitz(1), Saturates: true},
	"sin":     {At: math.Sin, Change: lipschitz(1), Periodic: true},
	"cos":     {At: math.Cos, Change: lipschitz(1), Periodic: true},
	"exp":     {At: math.Exp, Change: expChange},
	"log":     {At: math.Log, Change: logChange},
	"sqrt":    {At: math.Sqrt, Change: sqrtChange},
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func expChange(_, hi, d float64) float64 { return math.Exp(hi) * d }

// logChange is not finite for lo ≤ 0.
func logChange(lo, _, d float64) float64 { return d / max(lo, 0) }

// sqrtChange is finite even at zero, where the slope is not: |√x − √y| ≤ √|x − y|.
func sqrtChange(lo, _, d float64) float64 {
	if lo <= 0 {
		return math.Sqrt(d)
	}
	return min(math.Sqrt(d), d/math.Sqrt(lo)/2)
}
