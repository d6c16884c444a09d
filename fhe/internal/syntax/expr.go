// Package syntax parses the expressions of a circuit. docs/circuits.md has the grammar.
package syntax

import (
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/argos/argos/internal/base/safetext"
)

// A Kind says what an [Expr] is.
type Kind uint8

const (
	Number   Kind = iota // Value
	Name                 // Text; with Last, the columns from Text to Last
	List                 // Args
	Operator             // Text, on one or two Args
	Call                 // the function Text, on Args
)

// An Expr is a node of a parsed expression.
type Expr struct {
	Kind       Kind
	Text, Last string
	Table      bool // a Name is a column of the server's table
	Value      *big.Rat
	Args       []*Expr

	source string
	offset int
}

// Walk visits e and everything in it, in the order of the text.
func (e *Expr) Walk(visit func(*Expr)) {
	visit(e)
	for _, a := range e.Args {
		a.Walk(visit)
	}
}

// Errorf returns an error that points at e.
func (e *Expr) Errorf(format string, args ...any) error {
	return &Error{Source: e.source, Offset: e.offset, Err: fmt.Errorf(format, args...)}
}

// An Error points at a place in an expression.
type Error struct {
	Source string
	Offset int // in bytes
	Err    error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	const context = 50
	show := func(s string) []rune {
		return []rune(safetext.Line(strings.NewReplacer("\n", " ", "\t", " ").Replace(s)))
	}
	before, after := show(e.Source[:e.Offset]), show(e.Source[e.Offset:])
	if len(before) > context {
		before = append([]rune("…"), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], '…')
	}
	return fmt.Sprintf("%v, at position %d:\n  %s%s\n  %s^", e.Err, utf8.RuneCountInString(e.Source[:e.Offset])+1,
		string(before), string(after), strings.Repeat(" ", len(before)))
}
