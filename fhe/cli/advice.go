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
	switch {
	case errors.Is(err, plan.ErrTooWide):
		return "use --range"
	case errors.As(err, new(*compile.ComparisonError)):
		return "use --range and --decimals"
	case errors.Is(err, compile.ErrNoTable):
		return "name it with --table"
	case errors.As(err, new(*job.TableFileError)):
		return "give it with --table-file"
	case errors.As(err, new(*fhedata.UndeclaredError)):
		return "give --range or --input"
	}
	return ""
}
