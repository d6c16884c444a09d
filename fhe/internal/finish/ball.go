package finish

import (
	"errors"
	"math"
	"math/big"

	"github.com/argos/argos/fhe/internal/graph"
)

// A Ball is a number that lies within Radius of Mid.
type Ball struct {
	Mid    *big.Rat
	Radius float64
}

// Slack makes up for rounding in the arithmetic of radii.
const Slack = 1 + 0x1p-40

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// size returns |Mid|, which is infinite if it is past the range of a float64.
func (a Ball) size() float64 { return math.Abs(graph.Float(a.Mid)) }

func (a Ball) add(b Ball) Ball { return Ball{graph.Add(a.Mid, b.Mid), (a.Radius + b.Radius) * Slack} }

func (a Ball) mul(b Ball) Ball {
	out := Ball{Mid: graph.Mul(a.Mid, b.Mid)}
	if a.Radius != 0 || b.Radius != 0 {
		out.Radius = ProductError(a.size(), a.Radius, b.size(), b.Radius)
	}
	return out
}

// ProductError bounds the error of a product, from its factors' sizes and errors.
func ProductError(a, errA, b, errB float64) float64 { return (a*errB + b*errA + errA*errB) * Slack }

// Inverse returns 1/a, or an error unless |Mid| is more than twice the radius.
func (a Ball) Inverse() (Ball, error) {
	switch {
	case a.Radius == 0 && a.Mid.Sign() == 0:
		return Ball{}, errors.New("division by zero")
	case a.Radius == 0:
		return Ball{Mid: graph.Inv(a.Mid)}, nil
	case a.size() <= 2*a.Radius:
		return Ball{}, errors.New("division by a value that is too close to zero for its error bound")
	}
	return Ball{graph.Inv(a.Mid), a.Radius / a.size() / (a.size() - a.Radius) * Slack}, nil
}

// LargeAngle reports whether f(a) would lose digits if a were rounded to a float64.
func (a Ball) LargeAngle(f Function) bool {
	x, exact := a.Mid.Float64()
	return f.Periodic && !exact && math.Abs(x) > 8
}

// Apply returns f(a).
func (a Ball) Apply(f Function) (Ball, error) {
	if a.LargeAngle(f) {
		a = Ball{reduceAngle(a.Mid), a.Radius*Slack + 0x1p-100}
	}
	return a.ApplyRounded(f)
}

// ApplyRounded returns f at the float64 that is nearest to a, with a radius that covers f(a).
func (a Ball) ApplyRounded(f Function) (Ball, error) {
	x, exact := a.Mid.Float64()
	d := a.Radius // bounds the distance from x to the true argument
	if !exact {
		d += math.Abs(x)*0x1p-52 + math.SmallestNonzeroFloat64
	}
	y := f.At(x)
	if math.IsNaN(y) && x < 0 {
		y = f.At(min(x+d, 0)) // the square root of what may be zero
	}

	// Package math is right to a few units in the last place, and absolutely so near
	// the zeros of the sine.
	change := f.Change(x-d, x+d, d)
	if f.Saturates && d != 0 {
		change = min(change, saturatedChange(a, d))
	}
	radius := change*Slack + math.Abs(y)*0x1p-49
	if f.Periodic {
		radius += 0x1p-49
	}
	if !Finite(y) || !Finite(radius) {
		return Ball{}, errors.New("the function has no finite value for its argument")
	}
	return Ball{new(big.Rat).SetFloat64(y), radius}, nil
}

// saturatedChange bounds how much sigmoid or tanh changes within d of a. Either is within
// 2·exp(−|x|) of its limit, so a large argument needs few digits.
func saturatedChange(a Ball, d float64) float64 {
	least := a.size() - 2*d
	if math.IsInf(a.size(), 0) {
		least = math.MaxFloat64/2 - a.Radius
	}
	return 2*math.Exp(-least) + math.SmallestNonzeroFloat64
}
