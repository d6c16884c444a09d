package compile

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
)

// A Column holds the numbers Values[i] / 10^Decimals, or Texts, or Dates.
type Column struct {
	Name     string
	Values   []int64
	Decimals int
	Rounded  bool // each value may be off by 1
	Texts    []string
	Dates    []time.Time
}

// An Input is a column as it will be encrypted.
type Input struct {
	Column
	Range    graph.Interval // of Values, as the program assumes it
	Declared bool
	Given    Column // before its decimals were changed

	err float64 // bounds what rounding has changed in a number

	// Real maps a value x to (x − offset − middle) / half.
	offset int64
	middle float64
	half   float64
}

func (in *Input) rounded() bool { return in.err != 0 }

// Real returns a row's value as an approximate graph takes it, in [-1, 1].
func (in *Input) Real(row int) float64 {
	return max(-1, min(1, (float64(in.Values[row]-in.offset)-in.middle)/in.half))
}

// MaxDecimals is the most that an input may have. An int64 holds that many digits.
const MaxDecimals = 18

// number returns what one of the column's values stands for.
func (c *Column) number(x int64) *big.Rat { return graph.Mul(graph.Int(x), graph.Pow10(-c.Decimals)) }

// CheckInputs holds the columns against their declarations, for which no table is needed.
func (c *Circuit) CheckInputs(columns []Column) error {
	_, _, err := c.inputs(columns, false)
	return err
}

// inputs binds the circuit's names, and prepares the columns that it uses, in order.
func (c *Circuit) inputs(columns []Column, approximate bool) (names *binding, inputs []*Input, err error) {
	if names, err = c.bind(headerOf(columns)); err != nil {
		return nil, nil, err
	}
	for _, column := range names.used {
		d := names.declared[column]
		if err := c.checkDeclared(&columns[column], d); err != nil {
			return nil, nil, err
		}
		in, err := newInput(columns[column], d, approximate)
		if err != nil {
			return nil, nil, err
		}
		inputs = append(inputs, in)
	}
	return names, inputs, nil
}

// Inferred names the columns of numbers in use that have no declared range.
func (c *Circuit) Inferred(columns []Column) (inferred []string, err error) {
	names, err := c.bind(headerOf(columns))
	if err != nil {
		return nil, err
	}
	for _, i := range names.used {
		if columns[i].Kind() == Numbers && names.declared[i].Range == nil {
			inferred = append(inferred, columns[i].Name)
		}
	}
	return inferred, nil
}

func headerOf(columns []Column) (header []string) {
	for _, column := range columns {
		header = append(header, column.Name)
	}
	return header
}

// An UndeclaredError says that the program would depend on a column's values, in a circuit
// that requires it not to.
type UndeclaredError struct {
	Column   string
	HasRange bool // it is the decimals that are not declared
}

func (e *UndeclaredError) Error() string {
	if e.HasRange {
		return fmt.Sprintf("column %.60q has fractions and no declared decimals, which the server could tell", e.Column)
	}
	return fmt.Sprintf("column %.60q has no declared range, and one is required", e.Column)
}

// checkDeclared enforces RequireRanges. A range of whole numbers with no type then means
// integers, so that the program does not show whether the values are.
func (c *Circuit) checkDeclared(column *Column, d Declaration) error {
	switch {
	case !c.RequireRanges || column.Kind() != Numbers:
		return nil
	case d.Range == nil:
		return &UndeclaredError{Column: column.Name}
	case d.decimalsFor(*column) != d.decimalsFor(Column{}):
		return &UndeclaredError{Column: column.Name, HasRange: true}
	}
	return nil
}

// newInput checks a column against its declaration, and gives it its decimals and range.
func newInput(c Column, d Declaration, approximate bool) (*Input, error) {
	in := &Input{Column: c, Given: c, Declared: d.Range != nil}
	if err := d.checkKind(&c); err != nil {
		return nil, err
	}
	if c.Kind() != Numbers {
		return in, nil
	}
	if c.Rounded {
		if c.Decimals == 0 {
			return nil, fmt.Errorf("column %.60q has numbers that do not fit in 64 bits", c.Name)
		}
		in.err = math.Pow10(-c.Decimals)
	}
	if d.Range != nil {
		if err := c.checkRange(*d.Range); err != nil {
			return nil, err
		}
	}
	if d.Type == Integer {
		if err := c.checkIntegers(); err != nil {
			return nil, err
		}
	}

	if err := in.setDecimals(d.decimalsFor(c)); err != nil {
		return nil, err
	}
	in.setRange(d.Range, approximate)
	return in, nil
}

// checkRange returns an error for the first row that is outside a declared range.
func (c *Column) checkRange(r graph.Interval) error {
	outside := func(x int64) bool { return c.number(x).Cmp(r.Lo) < 0 || c.number(x).Cmp(r.Hi) > 0 }
	// Rationals are slow, so the rows are searched only if an extreme is outside.
	if !outside(slices.Min(c.Values)) && !outside(slices.Max(c.Values)) {
		return nil
	}
	row := slices.IndexFunc(c.Values, outside)
	return c.rowError(row, fmt.Sprintf("outside its declared range %s:%s", finish.Decimal(r.Lo), finish.Decimal(r.Hi)))
}

// A FractionError says that a column which is declared to hold integers has Decimals.
type FractionError struct {
	error
	Column   string
	Decimals int
}

func (e *FractionError) Unwrap() error { return e.error }

// checkIntegers returns an error for the first row that has a fraction.
func (c *Column) checkIntegers() error {
	unit := int64(math.Pow10(c.Decimals))
	if row := slices.IndexFunc(c.Values, func(x int64) bool { return x%unit != 0 }); row >= 0 {
		err := c.rowError(row, "and is declared an integer")
		return &FractionError{error: err, Column: c.Name, Decimals: c.Decimals}
	}
	return nil
}

func (c *Column) rowError(row int, fault string) error {
	number := finish.Decimal(c.number(c.Values[row]))
	return &finish.RowError{Row: row, Err: fmt.Errorf("column %.60q is %s, %s", c.Name, number, fault)}
}

// decimalsFor returns the decimals to encrypt a column with, in [0, MaxDecimals].
func (d Declaration) decimalsFor(c Column) int {
	switch {
	case d.Type == Integer:
		return 0
	case d.Type == Fixed:
		return d.Decimals
	case d.Range == nil:
		return c.Decimals
	}
	fractional := d.Type == Decimal || c.Decimals > 0 || !d.Range.Lo.IsInt() || !d.Range.Hi.IsInt()
	if !fractional {
		return 0
	}
	// The range alone decides, so the program does not show how the data were written.
	wholeDigits := len(graph.Floor(d.Range.Magnitude()).String())
	return max(0, MaxDecimals-wholeDigits)
}

// setRange takes the declared range, rounded outwards to the input's decimals, or infers
// one if that is nil.
func (in *Input) setRange(declared *graph.Interval, approximate bool) {
	least, most := slices.Min(in.Values), slices.Max(in.Values)
	if declared != nil {
		units := declared.Scale(graph.Pow10(in.Decimals))
		in.Range = graph.Interval{Lo: floor(units.Lo), Hi: ceil(units.Hi)}
	} else {
		in.Range = inferRange(least, most, approximate)
	}

	// Subtracting in integers first keeps a small spread about a large mean.
	in.offset = least>>1 + most>>1
	if least < 0 && most > 0 {
		in.offset = 0
	}
	in.middle = graph.Float(graph.Sub(in.Range.Middle(), graph.Int(in.offset)))
	in.half = graph.Float(in.halfWidth())
}

// halfWidth is never zero, since values are divided by it.
func (in *Input) halfWidth() *big.Rat {
	if in.Range.Width().Sign() == 0 {
		return graph.Int(1)
	}
	return graph.Mul(in.Range.Width(), big.NewRat(1, 2))
}

func floor(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(graph.Floor(x)) }
func ceil(x *big.Rat) *big.Rat  { return neg(floor(neg(x))) }
func neg(x *big.Rat) *big.Rat   { return new(big.Rat).Neg(x) }

// setDecimals rewrites the values with that many decimals. The caller's slice is left alone.
func (in *Input) setDecimals(decimals int) error {
	switch {
	case decimals > in.Decimals:
		return in.addDecimals(decimals)
	case decimals < in.Decimals:
		in.roundTo(decimals)
	}
	return nil
}

func (in *Input) addDecimals(decimals int) error {
	factor := graph.Pow10(decimals - in.Decimals).Num().Int64()
	if slices.Max(in.Values) > math.MaxInt64/factor || slices.Min(in.Values) < math.MinInt64/factor {
		return fmt.Errorf("column %.60q does not fit in 64 bits with %d decimals", in.Name, decimals)
	}
	values := make([]int64, len(in.Values))
	for i, x := range in.Values {
		values[i] = x * factor
	}
	in.Values, in.Decimals = values, decimals
	return nil
}

// roundTo rounds to the nearest, with halves away from zero.
func (in *Input) roundTo(decimals int) {
	factor := graph.Pow10(in.Decimals - decimals).Num().Int64() // at most 10^18
	values := make([]int64, len(in.Values))
	rounded := false
	for i, x := range in.Values {
		remainder := x % factor // in (-factor, factor), so twice it fits in an int64
		values[i] = x/factor + remainder*2/factor
		rounded = rounded || remainder != 0
	}
	if rounded {
		in.err += math.Pow10(-decimals) / 2 * finish.Slack
	}
	in.Values, in.Decimals = values, decimals
}

// inferRange returns a coarse range around the data, since the program reflects it: up to
// a power of two for small values, and otherwise between multiples of a step. The
// step is at least 128 and about half the spread or, in an approximate circuit, a
// quarter of the magnitude. There a positive column stays positive, for log and sqrt.
func inferRange(least, most int64, approximate bool) graph.Interval {
	lo, hi := big.NewInt(least), big.NewInt(most)
	magnitudeBits := max(lo.BitLen(), hi.BitLen())
	spreadBits := new(big.Int).Sub(hi, lo).BitLen()
	stepBits := max(spreadBits-1, 7) // at most 63
	switch {
	case magnitudeBits <= 7:
		stepBits = max(magnitudeBits, 4)
	case approximate:
		stepBits = max(stepBits, magnitudeBits-2)
	}

	// lo goes down to a multiple of the step, and hi up to just below one.
	lowBits := new(big.Int).SetUint64(1<<stepBits - 1)
	lo.AndNot(lo, lowBits)
	hi.Or(hi, lowBits)
	if approximate && least > 0 && lo.Sign() == 0 {
		lo.SetBit(lo, big.NewInt(least).BitLen()-1, 1)
	}
	return graph.Interval{Lo: new(big.Rat).SetInt(lo), Hi: new(big.Rat).SetInt(hi)}
}

// input returns the value of one of the client's columns.
func (c *compiler) input(column int) value {
	given := &c.given[column]
	switch {
	case given.Kind() != Numbers:
		return value{term: &term{column: given, declared: c.names.declared[column].Type != Inferred}}
	case c.isPlain:
		return plainColumn(given)
	}
	return c.leaf(slices.Index(c.names.used, column))
}

// leaf returns the value of an input. An exact leaf holds the input's integers, and an
// approximate one holds them mapped to [-1, 1].
func (c *compiler) leaf(index int) value {
	in := c.out.Inputs[index]
	if in.Decimals > 0 {
		c.out.Fractional = true
	}

	var form graph.Form
	if c.g.Approximate {
		leaf := c.g.Leaf(graph.Input, index, graph.Interval{Lo: minusOne, Hi: one})
		form = graph.Of(leaf).Scale(in.halfWidth()).Shift(in.Range.Middle())
	} else {
		form = graph.Of(c.g.Leaf(graph.Input, index, in.Range))
	}
	scaled := part{form: form.Scale(graph.Pow10(-in.Decimals)), err: in.err}
	return value{part: scaled, shape: finish.PerRow | finish.Unsummed}
}

func (c *compiler) tableColumn(index int) value {
	column := c.table.Columns[index]
	node := c.g.Leaf(graph.Column, index, graph.Interval{Lo: graph.Int(column.Min), Hi: graph.Int(column.Max)})
	form := graph.Of(node).Scale(graph.Pow10(-int(column.Scale)))
	return value{part: part{form: form}, shape: finish.PerTableRow}
}
