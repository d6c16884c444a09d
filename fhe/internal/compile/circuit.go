// Package compile turns a circuit and the ranges of its inputs into a [graph] for the
// server, and the expressions that [finish] the results on the client. Call
// [Circuit.Compile]. Every result is exact or carries a bound on its error, and the graph
// shows no more of the data than each [Input]'s range and decimals.
package compile

import (
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// A Circuit is what a user wrote.
type Circuit struct {
	Declarations []Declaration
	Definitions  []Definition // each sees those before it
	Precision    float64      // the largest error that is acceptable, or 0
	// RequireRanges refuses an input unless its declaration alone decides how it is encrypted.
	RequireRanges bool
	Version       syntax.Version
}

// A Declaration says what some columns hold. Later ones override earlier ones, field by field.
type Declaration struct {
	Columns  *syntax.Expr // a name, a run of names or a list of those
	Range    *graph.Interval
	Type     Type
	Decimals int // for Fixed
}

// A Type says which digits an input has, or that it is no number.
type Type uint8

const (
	Inferred Type = iota
	Integer
	Decimal // as many decimals as fit
	Fixed
	Text
	Date
)

// A Definition names an expression.
type Definition struct {
	Name   string
	Expr   *syntax.Expr
	Input  bool // its names are all columns
	Output bool
}

// Columns returns the positions in a header of the columns that the outputs depend on.
// It checks that the declared ones are there too.
func (c *Circuit) Columns(header []string) ([]int, error) {
	b, err := c.bind(header)
	if err != nil {
		return nil, err
	}
	return b.used, nil
}
