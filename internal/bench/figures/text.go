package figures

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// String gives at least three significant digits, and no unit.
func (m Millis) String() string { return digits(float64(m)) }

func digits(x float64) string {
	if x == 0 {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(2-int(math.Floor(math.Log10(math.Abs(x)))), 0), x)
}

func (o Overhead) cells() string {
	percent := func(p float64) string {
		if p >= 100 {
			return fmt.Sprintf("%+.0f%%", p)
		}
		return fmt.Sprintf("%+.1f%%", p)
	}
	return fmt.Sprintf("%v\t%v\t%s\t%s to %s\t%s\t%d",
		o.Baseline, o.Argos, percent(o.Percent), percent(o.Low), percent(o.High), percent(o.Fastest), o.Rounds)
}

func (f Fit) String() string { return fmt.Sprintf("%v + %v·n", f.A, f.B) }

func (l Load) title() string { return l.Workload + ", HTTP " + l.HTTP + " the monitor's process" }

func size(bytes int) string { return humanize.Bytes(uint64(bytes)) }

func power(records int) string { return fmt.Sprint("2^", bits.Len(uint(records))-1) }

// A page is lines of text, in which tabs separate the cells of a table.
type page struct{ strings.Builder }

func (p *page) line(format string, cells ...any) { fmt.Fprintf(p, format+"\n", cells...) }

// WriteText writes the report as tables.
func (r *Report) WriteText(w io.Writer) error {
	p := new(page)
	p.machine(r.Machine)
	if r.Quote != nil {
		p.line("\nSigning (the paper's Table 2)")
		p.line("  ECDSA P-256 in software\t%v", r.Quote.Software)
		p.line("  TPM quote\t%v", r.Quote.TPM)
	}
	p.enclaves(r.Enclaves)
	if r.Circuits != nil {
		p.line("\nCircuits (Table 4)")
		p.comparisons(r.Circuits)
	}
	p.breakdown("PIR (Table 5), %s records of 128 B", r.PIR)
	p.breakdown("PSI (Table 6), a set of %s items", r.PSI)
	p.livePIR(r.LivePIR)
	p.livePSI(r.LivePSI)
	for _, l := range r.Clients {
		p.load(l)
	}
	p.growth(r.Growth)
	for _, note := range r.Notes {
		p.line("\nNote: %s", note)
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, p.String()); err != nil {
		return err
	}
	return table.Flush()
}

func (p *page) machine(m Machine) {
	processor := cmp.Or(m.Processor, "An unnamed processor")
	p.line("%s, %s, %s kernels, %s", processor, english.Plural(m.Cores, "core", ""), m.Kernels, m.Go)
	if m.TPMDelay > 0 {
		p.line("TPM: %s, slowed to %v ms a quote", m.TPM, m.TPMDelay)
	} else {
		p.line("TPM: %s", m.TPM)
	}
	p.line("Times are in ms. The baseline is the same program with no monitor.")
}

func (p *page) enclaves(rows []Enclave) {
	if rows != nil {
		p.line("\nAn enclave's fixed costs (Table 3)\n  memory\t\tsetup\tattest\tstop")
	}
	for _, e := range rows {
		p.line("  %s\tbaseline\t%v\t-\t%v", humanize.IBytes(e.Memory), e.Setup.Baseline, e.Stop.Baseline)
		p.line("  \tArgos\t%v\t%v\t%v", e.Setup.Argos, e.Attest, e.Stop.Argos)
	}
}

func (p *page) comparisons(rows []Comparison) {
	p.line("  \t\tbaseline\tArgos\toverhead\t95%% interval\tfastest\trounds")
	for _, c := range rows {
		p.line("  %s\tevaluation\t%s", c.Name, c.Evaluation.cells())
		p.line("  \tend to end\t%s", c.EndToEnd.cells())
	}
	for _, c := range rows {
		p.line("  %s: %s up, %s down; hashing and crossing take %v ms, %.1f%% of the time in monitor and enclave",
			c.Name, size(c.Up), size(c.Down), c.Crossing, c.CrossingShare)
	}
}

func (p *page) breakdown(title string, b *Breakdown) {
	if b == nil {
		return
	}
	p.line("\n"+title+"\n  \tsetup\tpreprocessing\tof which hash\tattest", power(b.Records))
	p.line("  baseline\t%v\t%v\t%v\t-", b.Setup.Baseline, b.Preprocessing.Baseline, b.Hash)
	p.line("  Argos\t%v\t%v\t%v\t%v\n", b.Setup.Argos, b.Preprocessing.Argos, b.Hash, b.Attest)
	p.comparisons(b.Queries)
}

const liveColumns = "records\tload\tone query\tin the enclave\tup\tdown\tkeys\tenclave's peak\tothers' peak"

func (l Live) cells() string {
	return fmt.Sprintf("%s\t%v\t%v\t%v\t%s\t%s\t%s\t%s\t%s", power(l.Records), l.Load, l.One, l.Enclave,
		size(l.Up), size(l.Down), size(l.Keys), humanize.IBytes(l.Memory), humanize.IBytes(l.OtherMemory))
}

func (p *page) livePIR(rows []LiveLookup) {
	if rows == nil {
		return
	}
	p.line("\nLive PIR, in processor time of all server processes\n  \t%s", liveColumns)
	for _, l := range rows {
		p.line("  %s %s\t%s", l.Scheme, l.Query, l.cells())
	}
	p.line("\n  \tdata\tplain read\tone query\tfour keys\tfour clients\tenclave's peak")
	for _, l := range rows {
		p.line("  %s %s\t%s\t%v\t%.1f reads\t%.1f reads\t%.1f reads\t%.2f × the data",
			l.Scheme, l.Query, humanize.IBytes(uint64(l.Data)), l.Read,
			l.One/l.Read, l.FourKeys/l.Read, l.FourClients/l.Read, float64(l.Memory)/float64(l.Data))
	}
}

func (p *page) livePSI(rows []Live) {
	if rows != nil {
		p.line("\nLive PSI, in processor time of all server processes\n  \t%s", liveColumns)
	}
	for _, l := range rows {
		p.line("  %s\t%s", l.Query, l.cells())
	}
}

func (p *page) load(l Load) {
	p.line("\nClients: %s (* is processor time)", l.title())
	p.line("  n\tbatch\tper second\tlatency p50\tp99\tI/O*\tprocessing*\tclient side*")
	for _, b := range l.Batches {
		p.line("  %d\t%v\t%s\t%v\t%v\t%v\t%v\t%v",
			b.Clients, b.Time, digits(b.Throughput), b.Median, b.P99, b.IO, b.Processing, b.ClientSide)
	}
	p.line("")
	p.fit("batch", l.Time)
	p.fit("I/O*", l.IO)
	p.fit("processing*", l.Processing)
	p.fit("client side*", l.ClientSide)
	if a := l.Advice; a.PerSecond == 0 {
		p.line("  The batches are too noisy for advice: run again on an idle machine, or with more --clients.")
	} else {
		p.line("  This machine can serve about %s exchanges a second, or %s if the clients share its cores.",
			digits(a.PerSecond), digits(a.PerSecondHere))
		p.line("  It answers up to %d clients that come at once within a second.", a.WithinASecond)
	}
	p.check("  Check, a batch of %d that was not fitted: predicted %s ms, measured %s (error %+.0f%%).", l.HeldOut)
	p.check("  Check, %d clients that never pause: predicted %s a second, measured %s (error %+.0f%%).", l.Steady)
}

func (p *page) fit(name string, f Fit) { p.line("  %s\t%v\tR² %.3f", name, f, f.R2) }

func (p *page) check(format string, c Check) {
	p.line(format, c.Clients, digits(c.Predicted), digits(c.Measured), c.Error)
}

func (p *page) growth(steps []Step) {
	if steps != nil {
		p.line("\nGrowth\n  \trecords\tload\tevaluation\twhole query\tup\tdown\tkeys\tpeak memory")
	}
	for _, s := range steps {
		p.line("  %s\t%s\t%v\t%v\t%v\t%s\t%s\t%s\t%s", s.Query, power(s.Records), s.Load, s.Evaluation, s.Whole,
			size(s.Up), size(s.Down), size(s.Keys), humanize.IBytes(s.Memory))
	}
}
