// Package syntax parses the expressions of a circuit. Call [Parse] or [Version.ParseDefinition].
// They bound an expression's length and nesting, and an [Error] points at its place in
// the text. docs/reference/circuit-language.md has the grammar.
package syntax

import (
	"fmt"
	"math/big"
	"slices"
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
	Text                 // Text, which stood in quotes
	Date                 // Text, which package dates reads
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

// String writes e so that it parses as itself, with inner operators in brackets.
func (e *Expr) String() string {
	var args []string
	for _, a := range e.Args {
		if e.Kind == Operator && a.Kind == Operator {
			args = append(args, "("+a.String()+")")
		} else {
			args = append(args, a.String())
		}
	}
	switch e.Kind {
	case Name:
		return e.name()
	case Text:
		return `"` + strings.ReplaceAll(e.Text, `"`, `""`) + `"`
	case List:
		return "[" + strings.Join(args, ", ") + "]"
	case Call:
		return e.Text + "(" + strings.Join(args, ", ") + ")"
	case Operator:
		return strings.Join(slices.Insert(args, len(args)-1, e.Text), " ")
	}
	return e.Text
}

func (e *Expr) name() string {
	name := Quote(e.Text)
	if e.Table {
		name = "table." + name
	}
	if e.Last != "" {
		name += ".." + Quote(e.Last)
	}
	return name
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

// Error shows the text around the place, with a caret under it.
func (e *Error) Error() string {
	const context = 50 // characters on each side
	before := oneLine(e.Source[:e.Offset])
	if len(before) > context {
		before = append([]rune("…"), before[len(before)-context:]...)
	}
	after := oneLine(e.Source[e.Offset:])
	if len(after) > context {
		after = append(after[:context], '…')
	}

	position := utf8.RuneCountInString(e.Source[:e.Offset]) + 1
	excerpt := string(before) + string(after)
	indent := strings.Repeat(" ", len(before))
	return fmt.Sprintf("%v, at position %d:\n  %s\n  %s^", e.Err, position, excerpt, indent)
}

// oneLine makes text safe to print on one line of a terminal.
func oneLine(text string) []rune {
	text = strings.NewReplacer("\n", " ", "\t", " ").Replace(text)
	return []rune(safetext.Line(text))
}
