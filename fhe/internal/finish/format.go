package finish

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe/internal/graph"
)

// An inexact result keeps this many digits of its largest value, and at least this
// many decimals, unless its error is larger or a precision asks for more.
const (
	significantDigits = 13
	leastDecimals     = 6
)

// A RowError is a failure at one of the client's rows.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// Format returns e's values as decimals, row by row, and a bound on their errors.
// The bound is zero only if they are exact.
func (e *Expr) Format(s Source, precision float64) (values []string, bound float64, err error) {
	size := Position{1, 1}
	if e.Shape&PerRow != 0 {
		size.Row = s.Size().Row
	}
	if e.Shape&PerTableRow != 0 {
		size.TableRow = s.Size().TableRow
	}

	count := size.Row * size.TableRow
	values = make([]string, 0, count)
	var inexact []Ball // their digits depend on the largest, so they wait
	for i := range count {
		at := Position{i / size.TableRow, i % size.TableRow}
		b, err := e.Value(s, at)
		switch {
		case err != nil && e.Shape&PerRow != 0:
			return nil, 0, &RowError{at.Row, err}
		case err != nil:
			return nil, 0, err
		case e.Inexact:
			inexact = append(inexact, b)
		default:
			values = append(values, Decimal(b.Mid))
		}
	}
	if e.Inexact {
		values, bound = appendRounded(values, inexact, precision)
	}
	return values, bound, nil
}

// Check returns the error that e has at some position, unless it has been computed from s already.
func (e *Expr) Check(s Source) error {
	if e.source == s {
		return nil
	}
	_, _, err := e.Format(s, 0)
	return err
}

// appendRounded appends inexact values as decimals, and returns a bound on their errors.
func appendRounded(values []string, balls []Ball, precision float64) ([]string, float64) {
	var largest, radius float64
	for _, b := range balls {
		largest = max(largest, b.size())
		radius = max(radius, b.Radius)
	}
	finest, bound := rounding(min(largest, math.MaxFloat64), radius, precision)
	for _, b := range balls {
		values = append(values, round(b.Mid, roundingPlace(finest, b.Radius)))
	}
	return values, bound
}

// roundingPlace returns the power of ten to round a value at. It is at least the value's
// radius, a worst case far above the real noise: the digits of a CKKS result's noise could
// give its key away.
func roundingPlace(finest int, radius float64) int {
	if radius == 0 {
		return finest
	}
	return max(finest, int(math.Ceil(math.Log10(radius))))
}

// rounding chooses the finest power of ten to round at, and bounds the error of values
// with up to that radius. The bound counts a whole unit for the rounding, and by default
// the error of reading the result into a float64.
func rounding(largest, radius, precision float64) (place int, bound float64) {
	place = -significantDigits
	if largest > 0 {
		place = min(leadingPlace(largest)+1-significantDigits, -leastDecimals)
	}
	reading := largest * 0x1p-50
	if precision > 0 {
		place = min(place, leadingPlace(precision)-1)
		reading = min(reading, precision/10)
	}
	place = max(place, -300) // so that the unit is a normal float64

	unit := math.Pow10(roundingPlace(place, radius))
	return place, roundUpToTwoDigits(max(unit, radius+unit/2, reading))
}

// leadingPlace returns the power of ten of the first digit of x, for x > 0.
func leadingPlace(x float64) int { return int(math.Floor(math.Log10(x))) }

// roundUpToTwoDigits rounds x > 0 up to two significant digits.
func roundUpToTwoDigits(x float64) float64 {
	exponent := leadingPlace(x) - 1
	digits := int(math.Ceil(x/math.Pow10(exponent) - 1e-9))
	rounded, _ := strconv.ParseFloat(strconv.Itoa(digits)+"e"+strconv.Itoa(exponent), 64)
	return rounded
}

// round writes the multiple of 10^place that is nearest to x, with no zeros at the end of
// its decimals.
func round(x *big.Rat, place int) string {
	if place > 0 {
		unit := graph.Pow10(place)
		units := graph.Mul(x, graph.Inv(unit))
		nearest := graph.Floor(graph.Add(units, big.NewRat(1, 2)))
		x = graph.Mul(new(big.Rat).SetInt(nearest), unit)
	}
	text := x.FloatString(max(-place, 0))
	if place < 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if text == "-0" {
		return "0"
	}
	return text
}

// Decimal writes a number whose decimals end.
func Decimal(x *big.Rat) string {
	if x.IsInt() {
		return x.Num().String()
	}
	places, _ := x.FloatPrec()
	return x.FloatString(places)
}
