package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// Limits of one expression.
const (
	maxLength  = 128 << 10
	maxNesting = 200
)

// A Version is one of the language. Saved evidence is read in the version that it names.
type Version uint8

const (
	Latest   Version = iota
	Version1         // has no dates: 2015-01-01 is a subtraction
)

// Parse reads one expression.
func Parse(source string) (*Expr, error) {
	_, e, err := Latest.parse(source, false)
	return e, err
}

// ParseDefinition reads "name=expression". An expression alone is named by its text.
func (v Version) ParseDefinition(source string) (name string, e *Expr, err error) {
	return v.parse(source, true)
}

func (v Version) parse(source string, named bool) (name string, e *Expr, err error) {
	if len(source) > maxLength {
		return "", nil, fmt.Errorf("an expression has %d bytes, and the limit is %d", len(source), maxLength)
	}
	tokens, err := v.scan(source)
	if err != nil {
		return "", nil, err
	}
	p := &parser{source: source, tokens: tokens}
	name = strings.TrimSpace(source)
	if named && tokens[0].isName() && tokens[1].class == symbol && tokens[1].text == "=" {
		name = tokens[0].text
		p.tokens = tokens[2:]
	}
	e = p.expression()
	p.expectEnd()
	return name, e, p.err
}

func (p *parser) expectEnd() {
	t := p.tokens[0]
	switch {
	case p.at("="):
		p.fail(`unexpected "="; write == to compare`)
	case t.class != end && t.class != symbol:
		p.fail("expected an operator before %s; put a name with spaces in backquotes", t)
	case t.class != end:
		p.fail("unexpected %s", t)
	}
}

// A parser keeps its first error, and from then on sees only the end.
type parser struct {
	source  string
	tokens  []token
	nesting int
	err     error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.source, p.tokens[0].offset, fmt.Errorf(format, args...)}
		p.tokens = p.tokens[len(p.tokens)-1:]
	}
}

// at reports whether the next token is one of the symbols.
func (p *parser) at(symbols ...string) bool {
	return p.tokens[0].class == symbol && slices.Contains(symbols, p.tokens[0].text)
}

// take turns the next token into a node.
func (p *parser) take(kind Kind) *Expr {
	t := p.tokens[0]
	if t.class != end {
		p.tokens = p.tokens[1:]
	}
	return &Expr{Kind: kind, Text: t.text, source: p.source, offset: t.offset}
}

// accept skips the next token if it is the symbol.
func (p *parser) accept(symbol string) bool {
	if !p.at(symbol) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.fail("expected %q, and found %s", symbol, p.tokens[0])
	}
}

// levels lists the binary operators, loosest first. Signs and ^ bind tighter still.
var levels = [][]string{{"or"}, {"and"}, {"<", "<=", ">", ">=", "==", "!="}, {"+", "-"}, {"*", "/"}}

// comparisons is the index of the comparisons in levels.
const comparisons = 2

func (p *parser) expression() *Expr { return p.binary(0) }

// binary reads operands joined by the operators of a level, grouping from the left.
func (p *parser) binary(level int) *Expr {
	if level == len(levels) {
		return p.signed()
	}
	if level == comparisons && p.at("not") {
		return p.prefix(func() *Expr { return p.binary(level) })
	}
	left := p.binary(level + 1)
	for n := 0; p.at(levels[level]...); n++ {
		if level == comparisons && n > 0 {
			p.fail(`comparisons do not chain; join them with "and"`)
		}
		op := p.take(Operator)
		right := p.binary(level + 1)
		op.Args = []*Expr{left, right}
		left = op
	}
	return left
}

// nested bounds the recursion of inner.
func (p *parser) nested(inner func() *Expr) *Expr {
	p.nesting++
	if p.nesting > maxNesting {
		p.fail("the expression nests more than %d deep", maxNesting)
	}
	defer func() { p.nesting-- }()
	return inner()
}

// prefix reads an operator and the operand after it.
func (p *parser) prefix(operand func() *Expr) *Expr {
	op := p.take(Operator)
	op.Args = []*Expr{p.nested(operand)}
	return op
}

// signed reads -a^b as -(a^b), and a^b^c as a^(b^c).
func (p *parser) signed() *Expr {
	if p.at("-", "+") {
		return p.prefix(p.signed)
	}
	base := p.nested(p.operand)
	if !p.at("^") {
		return base
	}
	op := p.prefix(p.signed)
	op.Args = []*Expr{base, op.Args[0]}
	return op
}

func (p *parser) operand() *Expr {
	t := p.tokens[0]
	switch {
	case t.class == number:
		return p.number()
	case t.class == textLiteral:
		return p.take(Text)
	case t.class == dateLiteral:
		return p.date()
	case t.isName():
		return p.callOrName()
	case p.at("["):
		return p.list()
	case p.accept("("):
		e := p.expression()
		p.expect(")")
		return e
	}
	p.fail(`expected a number, a name or "(", and found %s`, t)
	return nil
}

func (p *parser) number() *Expr {
	value, err := ParseNumber(p.tokens[0].text)
	if err != nil {
		p.fail("%w", err)
	}
	e := p.take(Number)
	e.Value = value
	return e
}

// callOrName reads f(a, b), a name or a run of names, which may be the table's.
func (p *parser) callOrName() *Expr {
	bare := p.tokens[0].class == word
	e := p.take(Name)
	if bare && p.accept("(") {
		e.Kind = Call
		e.Text = strings.ToLower(e.Text)
		e.Args = p.items(")")
		return e
	}

	if bare && e.Text == "table" && p.accept(".") {
		e.Table = true
		e.Text = p.name(false)
	}
	if p.accept("..") {
		e.Last = p.name(e.Table)
	}
	if p.at(".") {
		p.fail(`unexpected "."; put a name with dots in backquotes`)
	}
	return e
}

// name reads a column's name, after a repeated "table." if that is allowed.
func (p *parser) name(table bool) string {
	if t := p.tokens[0]; !t.isName() || t.text == "" {
		p.fail("expected a column's name, and found %s", t)
	}
	text := p.take(Name).Text
	if table && text == "table" && p.accept(".") {
		return p.name(false)
	}
	return text
}

func (p *parser) list() *Expr {
	e := p.take(List)
	if p.at("]") {
		p.fail("a list cannot be empty")
	}
	e.Args = p.items("]")
	return e
}

// items reads expressions with commas between them, and then the closing bracket.
func (p *parser) items(closing string) []*Expr {
	if p.accept(closing) {
		return nil
	}
	items := []*Expr{p.expression()}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	if p.at("=") {
		p.expectEnd()
	}
	p.expect(closing)
	return items
}
