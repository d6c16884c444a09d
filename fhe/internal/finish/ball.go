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

// Apply returns f(a).
func (a Ball) Apply(f Function) (Ball, error) {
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
	radius := f.Change(x-d, x+d, d)*Slack + math.Abs(y)*0x1p-49
	if f.Periodic {
		radius += 0x1p-49
	}
	if !Finite(y) || !Finite(radius) {
		return Ball{}, errors.New("the function has no finite value for its argument")
	}
	return Ball{new(big.Rat).SetFloat64(y), radius}, nil
}
