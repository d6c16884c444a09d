// Package job is the client's half of one computation, apart from the network. [New]
// compiles and plans a circuit, [Job.Messages] encrypts the inputs, and [Job.Decrypt] reads
// the outputs, which the caller must have verified. Every size depends on the plan alone.
package job

import (
	"errors"
	"fmt"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/plan"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/data/dataset"
)

// A TableFileError says that a circuit which names a table was to be run with no server,
// and with no file of that table.
type TableFileError struct{ Table string }

func (e *TableFileError) Error() string {
	return fmt.Sprintf("without a server, the table %q must come from its file", e.Table)
}

// A Job is a circuit, ready to run on its data. It is not safe for concurrent use.
type Job struct {
	*compile.Compiled
	*plan.Plan
	Rows  int // with values
	Table program.Table
}

// New prepares a job on columns of that many rows. Skipped rows count as padding, so
// that the server cannot tell how many there were.
//
// A circuit is exact if it can be. It is approximate if the server must evaluate a
// smooth function, or if it has decimals and its exact results are too wide. If the
// polynomials of its comparisons are what does not fit, the client evaluates those.
func New(c *compile.Circuit, columns []compile.Column, rows, skipped int, table *dataset.Header) (*Job, error) {
	j := &Job{Rows: rows}
	if table != nil {
		j.Table = program.Table{Rows: int(table.Records), Columns: len(table.Columns)}
	}
	prepare := func(mode compile.Mode) (err error) {
		if j.Compiled, err = c.Compile(columns, table, mode); err != nil {
			return err
		}
		j.Plan, err = plan.New(j.Compiled, rows+skipped, j.Table)
		return err
	}

	// If the other modes fail too, the exact circuit's error is the one to report.
	err := prepare(compile.Exact)
	switch {
	case errors.Is(err, compile.ErrApproximate):
		err = prepare(compile.Approximate)
	case errors.Is(err, plan.ErrNoFit) || errors.Is(err, compile.ErrTooLarge):
		fractional := j.Compiled != nil && j.Fractional
		if prepare(compile.ExactWithConditions) == nil {
			return j, nil
		}
		if fractional && table == nil && prepare(compile.Approximate) == nil {
			return j, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}
