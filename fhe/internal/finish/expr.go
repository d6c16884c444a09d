// Package finish is the little arithmetic that is left for the client once it has
// decrypted: dividing a sum by the number of rows, which the server does not know,
// combining sums, and applying a last function. Build an [Expr] on the server's outputs,
// and call [Expr.Format]. The arithmetic is exact, in rationals, and carries an error
// bound beside each value.
package finish

import (
	"cmp"
	"errors"
	"math/big"

	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// A Shape says what a value varies with.
type Shape uint8

const (
	PerRow      Shape = 1 << iota // the client's rows
	PerTableRow                   // the rows of the server's table
	// Unsummed marks a value that reads one of the client's columns outside any sum. With a
	// table, sums are PerRow too.
	Unsummed
)

// A Position is one row of the client's, and one of the table's.
type Position struct{ Row, TableRow int }

// A Source holds what the server computed.
type Source interface {
	Size() Position
	Value(output int, at Position) Ball
}

// An Expr computes a value from a [Source]. It remembers its last value, so it is
// not safe for concurrent use.
type Expr struct {
	Shape Shape
	// Inexact is set if the value may have an error, or endless decimals.
	Inexact bool

	compute func(Source, Position) (Ball, error)

	// The last value, and where it came from.
	source Source
	at     Position
	value  Ball
}

// maxBits bounds the numbers of a computation.
const maxBits = 1 << 16

var errOversized = errors.New("a number has grown too large")

func (a Ball) oversized() bool {
	return a.Mid.Num().BitLen()+a.Mid.Denom().BitLen() > maxBits || !Finite(a.Radius)
}

// Value returns e's value at a position.
func (e *Expr) Value(s Source, at Position) (Ball, error) {
	if e.Shape&PerRow == 0 {
		at.Row = 0
	}
	if e.Shape&PerTableRow == 0 {
		at.TableRow = 0
	}
	if e.source == s && e.at == at {
		return e.value, nil
	}

	value, err := e.compute(s, at)
	if err != nil {
		return Ball{}, err
	}
	if value.oversized() {
		return Ball{}, errOversized
	}
	e.source = s
	e.at = at
	e.value = value
	return value, nil
}

// Constant returns a fixed value.
func Constant(b Ball) *Expr {
	compute := func(Source, Position) (Ball, error) { return b, nil }
	_, terminates := b.Mid.FloatPrec()
	return &Expr{Inexact: !terminates || b.Radius != 0, compute: compute}
}

// Rows returns the number of the client's rows.
func Rows() *Expr {
	compute := func(s Source, _ Position) (Ball, error) {
		return Ball{Mid: graph.Int(int64(s.Size().Row))}, nil
	}
	return &Expr{compute: compute}
}

// Output returns one of the server's outputs.
func Output(index int, shape Shape, inexact bool) *Expr {
	compute := func(s Source, at Position) (Ball, error) { return s.Value(index, at), nil }
	return &Expr{Shape: shape, Inexact: inexact, compute: compute}
}

// Each returns a value that the client has for each of its rows.
func Each(value func(row int) Ball) *Expr {
	compute := func(_ Source, at Position) (Ball, error) { return value(at.Row), nil }
	return &Expr{Shape: PerRow | Unsummed, compute: compute}
}

// Total returns the sum of e over the client's rows.
func Total(e *Expr) *Expr {
	compute := func(s Source, _ Position) (Ball, error) {
		total := Ball{Mid: graph.Int(0)}
		for row := range s.Size().Row {
			x, err := e.Value(s, Position{Row: row})
			if err != nil {
				return Ball{}, err
			}
			total = total.add(x)
			if total.oversized() {
				return Ball{}, errOversized
			}
		}
		return total, nil
	}
	return &Expr{Inexact: e.Inexact, compute: compute}
}

func binary(a, b *Expr, op func(Ball, Ball) Ball) *Expr {
	compute := func(s Source, at Position) (Ball, error) {
		x, err := a.Value(s, at)
		if err != nil {
			return Ball{}, err
		}
		y, err := b.Value(s, at)
		if err != nil {
			return Ball{}, err
		}
		return op(x, y), nil
	}
	return &Expr{Shape: a.Shape | b.Shape, Inexact: a.Inexact || b.Inexact, compute: compute}
}

// Add returns a + b, where nil is zero.
func Add(a, b *Expr) *Expr {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return binary(a, b, Ball.add)
}

// Mul returns a·b, where nil is one.
func Mul(a, b *Expr) *Expr {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return binary(a, b, Ball.mul)
}

// Map returns op(a). Its errors point at where.
func Map(a *Expr, where *syntax.Expr, inexact bool, op func(Ball) (Ball, error)) *Expr {
	compute := func(s Source, at Position) (Ball, error) {
		x, err := a.Value(s, at)
		if err != nil {
			return Ball{}, err
		}
		y, err := op(x)
		if err != nil {
			return Ball{}, where.Errorf("%w", err)
		}
		return y, nil
	}
	return &Expr{Shape: a.Shape, Inexact: inexact, compute: compute}
}

// Best returns label at the first of the table's rows where key is least, for a sign of
// -1, or greatest, for +1. A nil label stands for the row's number, from 1.
func Best(key, label *Expr, sign int) *Expr {
	compute := func(s Source, at Position) (Ball, error) {
		var best *big.Rat
		for row := range s.Size().TableRow {
			x, err := key.Value(s, Position{at.Row, row})
			if err != nil {
				return Ball{}, err
			}
			if best == nil || x.Mid.Cmp(best) == sign {
				best = x.Mid
				at.TableRow = row
			}
		}
		if label == nil {
			return Ball{Mid: graph.Int(int64(at.TableRow + 1))}, nil
		}
		return label.Value(s, at)
	}
	return &Expr{Shape: PerRow, Inexact: label != nil && label.Inexact, compute: compute}
}

// Spread returns e with a value for every position of a wider shape.
func Spread(e *Expr, shape Shape) *Expr {
	return &Expr{Shape: e.Shape | shape, Inexact: e.Inexact, compute: e.Value}
}
