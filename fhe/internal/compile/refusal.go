package compile

import (
	"fmt"

	"github.com/argos/argos/fhe/internal/graph"
)

// A ComparisonError says that the difference of a comparison's sides can take more values
// than a polynomial can tell apart, and that the client cannot evaluate it as it reads the table.
type ComparisonError struct {
	Values float64
	// Column, if set, is encrypted with more decimals than its values have, which is Decimals.
	Column   string
	Decimals int
}

func (e *ComparisonError) Error() string {
	text := fmt.Sprintf("the two sides can differ in %.4g ways, and a comparison that reads the table allows %d, "+
		"which is enough for integers with 256 values each", e.Values, maxValues)
	if e.Column != "" {
		text += fmt.Sprintf("; column %.60q is encrypted with more decimals than the %d that it has",
			e.Column, e.Decimals)
	}
	return text
}

// A RoundedError says that the server was to compare values that are not exact.
type RoundedError struct {
	// Column, if set, is declared with fewer decimals than its values have, which is Decimals.
	Column   string
	Decimals int
}

func (e *RoundedError) Error() string {
	const text = "a comparison needs exact values, and these are rounded"
	if e.Column == "" {
		return text
	}
	return fmt.Sprintf("%s: column %.60q has %d decimals, which is more than declared", text, e.Column, e.Decimals)
}

func (c *compiler) comparisonError(v value) error {
	e := &ComparisonError{Values: graph.Float(c.countValues(v))}
	for _, index := range v.form.Inputs() {
		if in := c.out.Inputs[index]; in.Decimals > in.Given.Decimals {
			e.Column, e.Decimals = in.Name, in.Given.Decimals
		}
	}
	return e
}

func (c *compiler) roundedError(v value) error {
	for _, index := range v.form.Inputs() {
		if in := c.out.Inputs[index]; in.rounded() && !in.Given.Rounded {
			return &RoundedError{Column: in.Name, Decimals: in.Given.Decimals}
		}
	}
	return &RoundedError{}
}
