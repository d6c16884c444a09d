package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/verifier"
)

//go:embed report.html
var pageSource string

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"count":    count[int],
	"total":    count[uint64],
	"number":   number[uint64],
	"safe":     safetext.Line,
	"runs":     newest[Run],
	"versions": newest[Version],
	"date":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"percent":  func(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) },
}).Parse(pageSource))

// A timeline lays the log out from left to right. Lengths are shares of its width.
type timeline struct {
	Bars  []bar
	Peak  uint64 // the exchanges of the tallest bar
	Bin   string // how much of the log one bar stands for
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
	headline, tone := r.headline()
	return page.Execute(w, struct {
		*Report
		Headline, Tone string
		Timeline       timeline
	}{r, headline, tone, r.timeline()})
}

// headline gives the verdict and its class. Only evidence that the operator cannot forge is green.
func (r *Report) headline() (text, tone string) {
	switch {
	case !r.Passed:
		return "failed", "failure"
	case r.Level != verifier.Measured:
		return fmt.Sprintf("consistent, but only at level %v", r.Level), "notice"
	case len(r.Exceptions) > 0:
		return "passed at level measured, with exceptions", "notice"
	}
	return "passed at level measured", "good"
}

// blank reports whether a PCR was never extended, and nothing is expected of it.
func (p PCRComparison) blank() bool {
	return p.Reference == "" && p.Value != "" && strings.Trim(p.Value, "0") == ""
}

// Informative returns the PCRs that are worth a row of a table.
func (m *Measurement) Informative() []PCRComparison {
	return slices.DeleteFunc(slices.Clone(m.PCRs), PCRComparison.blank)
}

// Blank names the other PCRs, if there are any.
func (m *Measurement) Blank() string {
	var indexes []string
	for _, pcr := range m.PCRs {
		if pcr.blank() {
			indexes = append(indexes, fmt.Sprint(pcr.Index))
		}
	}
	if len(indexes) == 0 {
		return ""
	}
	return english.PluralWord(len(indexes), "PCR", "PCRs") + " " + english.WordSeries(indexes, "and")
}

func (r *Report) timeline() timeline {
	if len(r.Machines) == 0 {
		return timeline{}
	}
	t := timeline{Peak: max(1, slices.Max(r.activity)), Bin: r.bin()}
	width := 1 / float64(len(r.activity))
	for i, exchanges := range r.activity {
		t.Bars = append(t.Bars, bar{
			Left:      float64(i) * width,
			Width:     width,
			Height:    float64(exchanges) / float64(t.Peak),
			Exchanges: exchanges,
		})
	}
	for _, m := range r.Machines {
		t.Lanes = append(t.Lanes, lane{Name: m.Name, Runs: r.stretches(m), Marks: r.marks(m)})
	}
	return t
}

func (r *Report) bin() string {
	least := r.Batches / len(r.activity)
	switch {
	case r.Batches%len(r.activity) != 0:
		return fmt.Sprintf("%s or %s", number(least), count(least+1, "batch"))
	case least == 1:
		return "each batch"
	}
	return count(least, "batch")
}

// share turns a number of entries into a share of the timeline's width.
func (r *Report) share(entries float64) float64 { return entries / float64(r.Batches) }

func (r *Report) stretches(m *Machine) []stretch {
	var stretches []stretch
	for _, run := range m.Runs[max(0, len(m.Runs)-maxFindings):] {
		from, to := min(run.First.Entry, run.Last.Entry), max(run.First.Entry, run.Last.Entry)
		stretches = append(stretches, stretch{
			Left:  r.share(float64(from - 1)),
			Width: r.share(float64(to - from + 1)),
			Title: fmt.Sprintf("run %.8s: %s", run.Start, span(run.First.Sequence, run.Last.Sequence)),
		})
	}
	return stretches
}

// marks returns a machine's receipts, notices and failures. Later ones are drawn on top.
func (r *Report) marks(m *Machine) []mark {
	var marks []mark
	for _, p := range r.Receipts {
		if p.Machine == m.Name && p.Entry > 0 {
			marks = append(marks, mark{Left: r.share(float64(p.Entry) - 0.5), Class: "receipt", Title: p.File})
		}
	}
	for _, f := range slices.Backward(r.Findings) {
		if f.Entry == 0 || (f.Machine != m.Name && f.Machine != "") {
			continue
		}
		class := "notice"
		if f.Failure {
			class = "failure"
		}
		title := fmt.Sprintf("%s: %s", f.Kind, f.Text)
		marks = append(marks, mark{Left: r.share(float64(f.Entry - 1)), Class: class, Title: title})
	}
	return marks
}
