// Package advice tells the user of "argos fhe" which flag mends an error. Give [For] to
// cmdenv.Advise. The errors themselves name no flag, since Go programs and the proxy get
// them too.
package advice

import (
	"errors"
	"fmt"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/job"
	"github.com/argos/argos/fhe/internal/plan"
	"github.com/argos/argos/internal/cli/fhedata"
)

// For returns what to do about err, or "" if it does not know the error.
func For(err error) string {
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
