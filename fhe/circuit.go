package fhe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// A Circuit says what to compute. Only Outputs is required.
type Circuit struct {
	// Inputs declare columns. One that is not declared has its range inferred.
	Inputs []Input
	// Values and Outputs are definitions such as "total=sum(price*count)". Each may use
	// the names of the inputs, and of the definitions before it.
	Values, Outputs []string
	// Table names a dataset on the server, whose columns are table.NAME. Each row of
	// the data is then a query of its own, and sums run over the table's rows.
	Table string
	// Precision, unless it is 0, is the largest absolute error that is acceptable.
	Precision float64
	// RequireRanges refuses a column of numbers that has no declared range, since the server
	// could tell something of its values. If a range's ends are whole numbers and the input has
	// no type, the values must then be whole numbers too.
	RequireRanges bool `json:",omitempty"`
}

// An Input declares one or more columns, so that the compiled circuit does not depend
// on their values. Where two declare one column, the later one's fields win.
type Input struct {
	// Name, if set, stands for the column in expressions, or for the list of them.
	Name string
	// Columns are names, or runs such as "p0..p63". Empty means the column called Name.
	Columns []string
	// Range is "LOW:HIGH". A value outside it is an error.
	Range string
	// Type is "integer", "decimal", "text", "date", or empty to go by the data.
	Type string
	// Decimals, unless it is 0, is the number of decimal places to round to.
	Decimals int
}

// Limits of a circuit.
const (
	maxDefinitions = 4096
	maxCircuitSize = 1 << 20
)

func (c Circuit) parse(version syntax.Version) (*compile.Circuit, error) {
	definitions := slices.Concat(c.Values, c.Outputs)
	switch {
	case len(c.Outputs) == 0:
		return nil, errors.New("the circuit has no outputs")
	case len(c.Inputs)+len(definitions) > maxDefinitions || len(strings.Join(definitions, "")) > maxCircuitSize:
		return nil, fmt.Errorf("a circuit can have %d definitions and %d bytes", maxDefinitions, maxCircuitSize)
	case c.Precision < 0 || !finish.Finite(c.Precision):
		return nil, errors.New("the precision must be a positive number, such as 1e-6")
	}

	out := &compile.Circuit{Precision: c.Precision, RequireRanges: c.RequireRanges, Version: version}
	for _, in := range c.Inputs {
		d, err := in.parse()
		if err != nil {
			return nil, fmt.Errorf("input %.60q: %w", in.Name+strings.Join(in.Columns, ","), err)
		}
		out.Declarations = append(out.Declarations, d)
		if in.Name != "" {
			out.Definitions = append(out.Definitions, compile.Definition{Name: in.Name, Expr: d.Columns, Input: true})
		}
	}
	for i, text := range definitions {
		name, e, err := version.ParseDefinition(text)
		if err != nil {
			return nil, err
		}
		out.Definitions = append(out.Definitions, compile.Definition{Name: name, Expr: e, Output: i >= len(c.Values)})
	}

	if err := checkNames(out.Definitions); err != nil {
		return nil, err
	}
	return out, nil
}

// checkNames refuses a name that is reserved or defined twice. An output may share its name
// with an input or a value.
func checkNames(definitions []compile.Definition) error {
	type key struct {
		name   string
		output bool
	}
	seen := map[key]bool{}
	for _, d := range definitions {
		k := key{d.Name, d.Output}
		if seen[k] || d.Name == boundsKey || d.Name == "" {
			return fmt.Errorf("the name %.60q is defined twice, or is reserved", d.Name)
		}
		seen[k] = true
	}
	return nil
}

func (in Input) parse() (d compile.Declaration, err error) {
	if d.Columns, err = syntax.Parse(in.expression()); err != nil {
		return d, err
	}
	if d.Type, err = in.parseType(); err != nil {
		return d, err
	}
	d.Decimals = in.Decimals
	if in.Range != "" {
		d.Range, err = parseRange(in.Range)
	}
	return d, err
}

// expression spells the input's columns in the language of expressions.
func (in Input) expression() string {
	switch len(in.Columns) {
	case 0:
		return syntax.Quote(in.Name)
	case 1:
		return quoteColumns(in.Columns[0])
	}
	var items []string
	for _, name := range in.Columns {
		items = append(items, quoteColumns(name))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// quoteColumns quotes a name, or the two ends of a run, unless the user has.
func quoteColumns(text string) string {
	if strings.HasPrefix(text, "`") {
		return text
	}
	if first, last, isRun := strings.Cut(text, ".."); isRun {
		return syntax.Quote(strings.TrimSpace(first)) + ".." + syntax.Quote(strings.TrimSpace(last))
	}
	return syntax.Quote(text)
}

var types = map[string]compile.Type{
	"":        compile.Inferred,
	"integer": compile.Integer,
	"decimal": compile.Decimal,
	"text":    compile.Text,
	"date":    compile.Date,
}

func (in Input) parseType() (compile.Type, error) {
	t, known := types[in.Type]
	switch {
	case !known:
		return 0, fmt.Errorf("the type is text, date, integer or decimal, not %.40q", in.Type)
	case in.Decimals < 0 || in.Decimals > compile.MaxDecimals:
		return 0, fmt.Errorf("it can have up to %d decimals", compile.MaxDecimals)
	case (t == compile.Text || t == compile.Date) && (in.Decimals > 0 || in.Range != ""):
		return 0, errors.New("only numbers have a range or decimals; text and dates need none")
	case in.Decimals == 0:
		return t, nil
	case t == compile.Integer:
		return 0, errors.New("an integer has no decimals")
	}
	return compile.Fixed, nil
}

func parseRange(text string) (*graph.Interval, error) {
	low, high, _ := strings.Cut(text, ":")
	lo, errLo := syntax.ParseNumber(strings.TrimSpace(low))
	hi, errHi := syntax.ParseNumber(strings.TrimSpace(high))
	if errLo != nil || errHi != nil || lo.Cmp(hi) > 0 {
		return nil, fmt.Errorf("a range is two numbers with the lower first, such as 0:100, not %.60q", text)
	}
	return &graph.Interval{Lo: lo, Hi: hi}, nil
}

// A ColumnError says that the data lack a column that the circuit names.
type ColumnError struct {
	Name  string
	Place string // shows where in an expression, as the end of a message
	err   error
}

func (e *ColumnError) Error() string { return e.err.Error() }

// Columns returns the positions, in a file's header, of the columns that the outputs
// depend on. Only those need values in the [Data].
func (c Circuit) Columns(header []string) ([]int, error) {
	parsed, err := c.parse(syntax.Latest)
	if err != nil {
		return nil, err
	}
	return usedColumns(parsed, header)
}

// Kinds says how to read the columns that [Circuit.Columns] returns. It maps their positions to
// "numbers", "text" or "dates", from the declarations and from what each is compared with. It
// leaves out columns that are only compared with each other, which may hold any of the three.
func (c Circuit) Kinds(header []string) (map[int]string, error) {
	parsed, err := c.parse(syntax.Latest)
	if err != nil {
		return nil, err
	}
	used, err := usedColumns(parsed, header)
	if err != nil {
		return nil, err
	}
	kinds, err := parsed.Kinds(header)
	if err != nil {
		return nil, err
	}
	names := map[int]string{}
	for _, column := range used {
		if kind, ok := kinds[column]; ok {
			names[column] = kind.String()
		}
	}
	return names, nil
}

// Inferred returns what [Result.Inferred] will be, so that a user can be told before anything is sent.
func (c Circuit) Inferred(data Data) ([]string, error) {
	checked, err := c.check(syntax.Latest, data)
	if err != nil {
		return nil, err
	}
	return checked.Inferred(checked.columns)
}

func usedColumns(c *compile.Circuit, header []string) ([]int, error) {
	used, err := c.Columns(header)
	if missing, ok := errors.AsType[*compile.ColumnError](err); ok {
		place := strings.TrimPrefix(err.Error(), missing.Error())
		return nil, &ColumnError{Name: missing.Name, Place: place, err: err}
	}
	return used, err
}
