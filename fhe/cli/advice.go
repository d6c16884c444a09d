package cli

import (
	"errors"
	"fmt"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/fhedata"
	"github.com/argos/argos/fhe/internal/job"
	"github.com/argos/argos/fhe/internal/plan"
)

// advice says what to do about err, and is "" for an error that it does not know.
func advice(err error) string {
	if rows, ok := errors.AsType[*fhedata.RowsError](err); ok {
		return fmt.Sprintf("--rows takes 1 to %d for this circuit", rows.Max)
	}
	if declare := declarationAdvice(err); declare != "" {
		return declare
	}
	switch {
	case errors.Is(err, plan.ErrTooWide):
		return "use --range"
	case errors.Is(err, compile.ErrAlphabetical):
		return "use --type COLUMN=text"
	case errors.Is(err, compile.ErrNoTable):
		return "name it with --table"
	case errors.As(err, new(*job.TableFileError)):
		return "give it with --table-file"
	case errors.As(err, new(*fhedata.UndeclaredError)):
		return "give --range or --input"
	}
	return ""
}

// declarationAdvice names the one declaration that settles err. It never asks for fewer
// decimals than a column has, as the comparison would then be refused for its rounding.
func declarationAdvice(err error) string {
	if wide, ok := errors.AsType[*compile.ComparisonError](err); ok {
		if wide.Column == "" {
			return "declare a narrower --range, or build the table with fewer digits"
		}
		return useDecimals(wide.Column, wide.Decimals)
	}
	if rounded, ok := errors.AsType[*compile.RoundedError](err); ok && rounded.Column != "" {
		return useDecimals(rounded.Column, rounded.Decimals)
	}
	if fraction, ok := errors.AsType[*compile.FractionError](err); ok {
		return useDecimals(fraction.Column, fraction.Decimals)
	}
	if undeclared, ok := errors.AsType[*compile.UndeclaredError](err); ok {
		if undeclared.HasRange {
			return "declare them with --decimals COLUMN=PLACES"
		}
		return "declare it with --range COLUMN=LOW:HIGH"
	}
	return ""
}

func useDecimals(column string, decimals int) string {
	return fmt.Sprintf("use --decimals %.70q", fmt.Sprint(column, "=", decimals))
}
