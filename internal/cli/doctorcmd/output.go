package doctorcmd

import (
	"fmt"
	"io"

	"github.com/argos/argos/internal/audit/doctor"
	"github.com/argos/argos/internal/base/safetext"
)

// An output is a report as the user reads it, in text or in JSON.
type output struct {
	Checks  []finding `json:"checks"`
	Level   string    `json:"level"`
	Summary string    `json:"summary"`
}

type finding struct {
	Name   string        `json:"name"`
	Status doctor.Status `json:"status"`
	Detail string        `json:"detail"`
	Advice string        `json:"advice,omitempty"`
}

func withAdvice(report *doctor.Report) output {
	o := output{Level: report.Level, Summary: summary(report.Level)}
	for _, c := range report.Checks {
		o.Checks = append(o.Checks, finding{Name: c.Name, Status: c.Status, Detail: c.Detail, Advice: advice[c.Cause]})
	}
	return o
}

func (o output) write(w io.Writer) {
	for _, check := range o.Checks {
		fmt.Fprintf(w, "%-8s %-15s %s\n", check.Status, check.Name, safetext.Line(check.Detail))
		if check.Advice != "" {
			fmt.Fprintf(w, "%24s %s\n", "", check.Advice)
		}
	}
	fmt.Fprintf(w, "\nHighest level: %s. %s\n", o.Level, o.Summary)
}
