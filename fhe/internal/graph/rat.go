package graph

import (
	"math/big"
	"slices"
)

// Rationals are never changed once made, so they are shared freely.

// Int returns x as a rational.
func Int(x int64) *big.Rat { return new(big.Rat).SetInt64(x) }

// Add returns a + b.
func Add(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }

// Sub returns a − b.
func Sub(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }

// Mul returns a·b.
func Mul(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }

// Inv returns 1/a, for a ≠ 0.
func Inv(a *big.Rat) *big.Rat { return new(big.Rat).Inv(a) }

// Float returns the nearest float64.
func Float(a *big.Rat) float64 {
	f, _ := a.Float64()
	return f
}

// Pow10 returns 10^n.
func Pow10(n int) *big.Rat {
	if n < 0 {
		return Inv(Pow10(-n))
	}
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

// Floor returns the largest integer that is at most a.
func Floor(a *big.Rat) *big.Int { return new(big.Int).Div(a.Num(), a.Denom()) }

// An Interval is [Lo, Hi], with both ends included.
type Interval struct{ Lo, Hi *big.Rat }

// Point returns [x, x].
func Point(x *big.Rat) Interval { return Interval{x, x} }

// hull returns the least interval that holds the points.
func hull(points ...*big.Rat) Interval {
	return Interval{slices.MinFunc(points, (*big.Rat).Cmp), slices.MaxFunc(points, (*big.Rat).Cmp)}
}

// Add returns the range of a sum.
func (a Interval) Add(b Interval) Interval { return Interval{Add(a.Lo, b.Lo), Add(a.Hi, b.Hi)} }

// Scale returns the range of a multiple.
func (a Interval) Scale(c *big.Rat) Interval { return hull(Mul(a.Lo, c), Mul(a.Hi, c)) }

// Mul returns the range of a product.
func (a Interval) Mul(b Interval) Interval {
	return hull(Mul(a.Lo, b.Lo), Mul(a.Lo, b.Hi), Mul(a.Hi, b.Lo), Mul(a.Hi, b.Hi))
}

// square returns the range of x·x, which unlike that of a product is never negative.
func (a Interval) square() Interval {
	if a.Lo.Sign()*a.Hi.Sign() < 0 {
		return Interval{Int(0), Mul(a.Magnitude(), a.Magnitude())}
	}
	return hull(Mul(a.Lo, a.Lo), Mul(a.Hi, a.Hi))
}

// Magnitude returns the largest absolute value.
func (a Interval) Magnitude() *big.Rat { return hull(new(big.Rat).Neg(a.Lo), a.Hi).Hi }

// Width returns Hi − Lo.
func (a Interval) Width() *big.Rat { return Sub(a.Hi, a.Lo) }

// Middle returns the centre.
func (a Interval) Middle() *big.Rat { return Mul(Add(a.Lo, a.Hi), big.NewRat(1, 2)) }
