package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/argos/argos/internal/base/safetext"
)

//go:embed report.html
var pageSource string

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"count":    count[int],
	"total":    count[uint64],
	"safe":     safetext.Line,
	"runs":     newest[Run],
	"versions": newest[Version],
	"date":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"percent":  func(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) },
}).Parse(pageSource))

// A timeline lays the log out from left to right. Lengths are shares of its width.
type timeline struct {
	Bars  []bar
	Peak  uint64
	Lanes []lane
}

type bar struct {
	Left, Width, Height float64
	Exchanges           uint64
}

type lane struct {
	Name  string
	Runs  []stretch
	Marks []mark
}

type stretch struct {
	Left, Width float64
	Title       string
}

type mark struct {
	Left         float64
	Class, Title string
}

// WriteHTML writes one page that has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	return page.Execute(w, struct {
		*Report
		Timeline timeline
	}{r, r.timeline()})
}

func (r *Report) timeline() (t timeline) {
	if len(r.Machines) == 0 {
		return t
	}
	t.Peak = max(1, slices.Max(r.activity))
	for i, exchanges := range r.activity {
		width := 1 / float64(len(r.activity))
		t.Bars = append(t.Bars, bar{float64(i) * width, width, float64(exchanges) / float64(t.Peak), exchanges})
	}
	share := func(entries float64) float64 { return entries / float64(r.Batches) }
	for _, m := range r.Machines {
		l := lane{Name: m.Name}
		for _, run := range m.Runs[max(0, len(m.Runs)-maxFindings):] {
			from, to := min(run.First.Entry, run.Last.Entry), max(run.First.Entry, run.Last.Entry)
			l.Runs = append(l.Runs, stretch{share(float64(from - 1)), share(float64(to - from + 1)),
				fmt.Sprintf("run %.8s: %s", run.Start, span(run.First.Sequence, run.Last.Sequence))})
		}
		for _, p := range r.Receipts {
			if p.Machine == m.Name && p.Entry > 0 {
				l.Marks = append(l.Marks, mark{share(float64(p.Entry) - 0.5), "receipt", p.File})
			}
		}
		for _, f := range slices.Backward(r.Findings) { // failures are drawn last, on top
			if f.Entry > 0 && (f.Machine == m.Name || f.Machine == "") {
				class := "notice"
				if f.Failure {
					class = "failure"
				}
				l.Marks = append(l.Marks, mark{share(float64(f.Entry - 1)), class, fmt.Sprintf("%s: %s", f.Kind, f.Text)})
			}
		}
		t.Lanes = append(t.Lanes, l)
	}
	return t
}
