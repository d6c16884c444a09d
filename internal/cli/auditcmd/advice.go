package auditcmd

import (
	"errors"

	"github.com/argos/argos/internal/audit/report"
)

// adviseFindings follows the text of each finding with what to do about its cause.
func adviseFindings(r *report.Report) {
	for i := range r.Findings {
		f := &r.Findings[i]
		switch {
		case errors.Is(f.Cause, report.ErrPolicyExpired):
			f.Text += "; to audit as of an earlier date, give --at"
		case errors.Is(f.Cause, report.ErrNoneInForce):
			f.Text += "; to audit as of another, give --at"
		}
	}
}
