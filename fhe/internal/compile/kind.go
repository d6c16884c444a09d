package compile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/base/dates"
)

// A Kind says what a column holds. Text and dates can only be compared.
type Kind uint8

const (
	Numbers Kind = iota
	Texts
	Dates
)

func (k Kind) String() string { return [...]string{"numbers", "text", "dates"}[k] }

// Kind returns what the column holds.
func (c *Column) Kind() Kind {
	switch {
	case len(c.Texts) > 0:
		return Texts
	case len(c.Dates) > 0:
		return Dates
	}
	return Numbers
}

// Len returns the number of rows.
func (c *Column) Len() int { return max(len(c.Values), len(c.Texts), len(c.Dates)) }

// A term is a value that is not a number: a column of text or dates, or else a literal.
type term struct {
	column   *Column
	declared bool // the column has a declared type
	literal  *syntax.Expr
}

// literalKind takes quoted text for a date if it spells one with signs, as "2015-01-01"
// does and the code "20150101" does not.
func literalKind(e *syntax.Expr) Kind {
	if _, err := dates.Parse(e.Text); err == nil && strings.Trim(e.Text, "0123456789") != "" {
		return Dates
	}
	return Texts
}

// can reports whether t may be read as that kind.
func (t *term) can(kind Kind) bool {
	switch {
	case t == nil:
		return kind == Numbers
	case t.column != nil:
		return t.column.Kind() == kind
	}
	return literalKind(t.literal) == kind || kind == Texts && t.literal.Kind == syntax.Text
}

func (t *term) String() string {
	switch {
	case t == nil:
		return "a number"
	case t.column != nil:
		return fmt.Sprintf("the %s in column %.60q", t.column.Kind(), t.column.Name)
	case t.literal.Kind == syntax.Date:
		return "the date " + t.literal.Text
	}
	return fmt.Sprintf("the text %.60q", t.literal.Text)
}

// texts returns a reader of t's text in each row.
func (t *term) texts() func(row int) string {
	if t.column != nil {
		return func(row int) string { return syntax.CleanText(t.column.Texts[row]) }
	}
	text := syntax.CleanText(t.literal.Text)
	return func(int) string { return text }
}

// times returns a reader of t's time in each row, or of the start of its day in UTC.
func (t *term) times(wholeDays bool) func(row int) time.Time {
	switch {
	case t.column != nil && wholeDays:
		return func(row int) time.Time { return t.column.Dates[row].Truncate(24 * time.Hour) }
	case t.column != nil:
		return func(row int) time.Time { return t.column.Dates[row] }
	}
	at, _ := dates.Parse(t.literal.Text) // literalKind has tried it
	return func(int) time.Time { return at }
}

// isDay reports whether t is a literal with no time of day, which stands for its whole day.
func (t *term) isDay() bool { return t.literal != nil && !strings.Contains(t.literal.Text, ":") }

// order returns a function that gives the sign of a − b in a row.
func order(a, b *term) (func(row int) int, error) {
	switch {
	case a.can(Dates) && b.can(Dates):
		wholeDays := a.isDay() || b.isDay()
		left, right := a.times(wholeDays), b.times(wholeDays)
		return func(row int) int { return left(row).Compare(right(row)) }, nil
	case a.can(Texts) && b.can(Texts):
		left, right := a.texts(), b.texts()
		return func(row int) int { return cmp.Compare(left(row), right(row)) }, nil
	}
	return nil, fmt.Errorf("%s cannot be compared with %s", a, b)
}

// ErrAlphabetical says that what was only taken for text was to be put in order, where "900"
// comes after "5200".
var ErrAlphabetical = errors.New("text is ordered by its characters")

// checkOrdered refuses to order a column that was only taken for text, unless other is surely text.
func (t *term) checkOrdered(other *term) error {
	switch {
	case t.column == nil || t.declared || !t.can(Texts) || other.declared:
		return nil
	case other.column != nil:
		return fmt.Errorf("%w, and neither column holds plain numbers or dates; "+
			"take out any units, or declare one to be text", ErrAlphabetical)
	case strings.IndexAny(strings.TrimLeft(other.literal.Text, " +-."), "0123456789") == 0:
		return fmt.Errorf("%w, and this looks like a number or a date; write a number without quotes "+
			"and a date as 2027-03-01, or declare the column to be text", ErrAlphabetical)
	}
	return nil
}

// compareTerms compiles a comparison in which a side is not a number.
func (c *compiler) compareTerms(q comparison) (value, error) {
	a, b := q.left.term, q.right.term
	sign, err := order(a, b)
	if err != nil {
		return value{}, err
	}
	if err := cmp.Or(a.checkOrdered(b), b.checkOrdered(a)); err != nil && q.results.negative != q.results.positive {
		return value{}, err
	}
	result := func(row int) finish.Ball { return finish.Ball{Mid: graph.Int(q.results.of(sign(row)))} }
	switch {
	case a.column == nil && b.column == nil:
		return fromBall(result(0), 0), nil
	case c.isPlain:
		return known(finish.Each(result)), nil
	}
	c.noteAbsentText(q.where, a, b)
	c.noteAbsentText(q.where, b, a)
	return c.condition(q, notNumbers, finish.Each(result))
}

// noteAbsentText remarks on a test for text that no row has, which is often a slip in
// spelling or in letter case.
func (c *compiler) noteAbsentText(where *syntax.Expr, column, literal *term) {
	if where.Text != "==" && where.Text != "!=" || literal.literal == nil || !column.can(Texts) {
		return
	}
	wanted := syntax.CleanText(literal.literal.Text)
	note := fmt.Sprintf("no row has %.60q in column %.60q", wanted, column.column.Name)
	var similar string
	for _, cell := range column.column.Texts {
		text := syntax.CleanText(cell)
		if text == wanted {
			return
		}
		if strings.EqualFold(text, wanted) {
			similar = fmt.Sprintf("; letter case counts, and one has %.60q", text)
		}
	}
	if !slices.Contains(c.out.Notes, note+similar) {
		c.out.Notes = append(c.out.Notes, note+similar)
	}
}

// checkNumbers refuses values that are text or dates, or lists that hold some.
func checkNumbers(values []value) error {
	for _, v := range values {
		if v.term != nil {
			return fmt.Errorf("%s can only be compared, as in x == \"text\" or x >= 2027-03-01", v.term)
		}
		if err := checkNumbers(v.items); err != nil {
			return err
		}
	}
	return nil
}

// checkKind holds a column against its declaration.
func (d Declaration) checkKind(c *Column) error {
	if kind, declared := d.kind(); declared && kind != c.Kind() {
		return fmt.Errorf("column %.60q holds %s, and is declared to hold %s", c.Name, c.Kind(), kind)
	}
	if c.Kind() != Numbers && d.Range != nil {
		return errors.New("only a column of numbers has a range")
	}
	return nil
}

// kind returns what a declaration says that its columns hold, if it does.
func (d Declaration) kind() (kind Kind, declared bool) {
	switch d.Type {
	case Text:
		return Texts, true
	case Date:
		return Dates, true
	}
	return Numbers, d.Type != Inferred || d.Range != nil
}
