package figures

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/argos/argos/internal/base/atomicfile"
)

// palette stays apart under the common kinds of colour blindness (Okabe and Ito).
var palette = []color.Color{
	color.RGBA{0, 114, 178, 255},
	color.RGBA{213, 94, 0, 255},
	color.RGBA{0, 158, 115, 255},
}

var shapes = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}

// WritePlots writes an SVG file into dir for each section that has a plot, and
// returns their paths.
func (r *Report) WritePlots(dir string) (paths []string, err error) {
	sheets := map[string][]*panel{"overhead": r.overheadPanels(), "growth": growthPanels(r.Growth)}
	for _, loads := range groups(r.Clients, func(l Load) string { return l.Workload }) {
		sheets["clients-"+loads[0].Workload] = loadPanels(loads)
	}
	for name, panels := range sheets {
		if len(panels) == 0 {
			continue
		}
		path := filepath.Join(dir, name+".svg")
		if err := atomicfile.Write(path, 0o644, func(w io.Writer) error { return drawSheet(w, panels) }); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths, nil
}

// groups splits rows into runs that share a key.
func groups[T Load | Step](rows []T, key func(T) string) (runs [][]T) {
	for i, row := range rows {
		if i == 0 || key(row) != key(rows[i-1]) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], row)
	}
	return runs
}

// A panel is a plot, and the first error in adding to it.
type panel struct {
	*plot.Plot
	logarithmic bool
	err         error
}

func newPanel(title, x, y string, logarithmic bool) *panel {
	p := &panel{Plot: plot.New(), logarithmic: logarithmic}
	p.Title.Text = title
	p.Title.Padding = 6
	p.X.Label.Text, p.Y.Label.Text = x, y
	p.Legend.Top, p.Legend.Left = true, true
	p.Legend.XOffs = 6
	p.Legend.Padding = 2
	p.Legend.TextStyle.Font.Size = 10
	p.Add(&plotter.Grid{Horizontal: draw.LineStyle{Color: color.Gray{Y: 225}, Width: 0.5}})
	return p
}

// series adds points in one of the palette's colours, joined or not.
func (p *panel) series(name string, style int, joined bool, points plotter.XYs) {
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		p.err = err
		return
	}
	line.Color = palette[style]
	marks.GlyphStyle = draw.GlyphStyle{Color: palette[style], Shape: shapes[style], Radius: 2.5}
	p.Add(marks)
	if joined {
		p.Add(line)
	}
	p.Legend.Add(name, marks)
}

func (p *panel) fit(f Fit, style, upTo int) {
	p.Add(&plotter.Line{
		XYs:       plotter.XYs{{Y: float64(f.A)}, {X: float64(upTo), Y: float64(f.At(upTo))}},
		LineStyle: draw.LineStyle{Color: palette[style], Width: 0.8, Dashes: []vg.Length{4, 3}},
	})
}

// frame sets the vertical axis, with room for the legend above the data.
func (p *panel) frame() {
	if !p.logarithmic {
		p.Y.Min = min(p.Y.Min, 0)
		p.Y.Max += (p.Y.Max - p.Y.Min) * 0.35
		p.Y.Tick.Marker = plot.TickerFunc(plainTicks)
		return
	}
	p.Y.Max *= max(math.Pow(p.Y.Max/p.Y.Min, 0.35), 3)
	p.Y.Min = math.Pow(10, math.Floor(math.Log10(p.Y.Min)))
	p.Y.Max = max(p.Y.Max, 10*p.Y.Min)
	p.Y.Scale = plot.LogScale{}
	p.Y.Tick.Marker = plot.LogTicks{Prec: -1}
}

// plainTicks are the default ones with no trailing zeros.
func plainTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = humanize.Ftoa(tick.Value)
		}
	}
	return ticks
}

func drawSheet(w io.Writer, panels []*panel) error {
	var grid [][]*plot.Plot
	for row := range slices.Chunk(panels, 2) {
		grid = append(grid, []*plot.Plot{row[0].Plot, row[1].Plot})
	}
	for _, p := range panels {
		if p.err != nil {
			return p.err
		}
		p.frame()
	}
	image := vgsvg.New(760, 260*vg.Length(len(grid)))
	sheet := draw.New(image)
	sheet.SetColor(color.White)
	sheet.Fill(sheet.Path())
	tiles := draw.Tiles{
		Rows: len(grid), Cols: 2,
		PadX: 24, PadY: 20,
		PadTop: 10, PadBottom: 10, PadLeft: 10, PadRight: 16,
	}
	for i, row := range plot.Align(grid, tiles, sheet) {
		for j, canvas := range row {
			grid[i][j].Draw(canvas)
		}
	}
	_, err := image.WriteTo(w)
	return err
}

func points[T Batch | Step](rows []T, point func(T) (x, y float64)) plotter.XYs {
	xys := make(plotter.XYs, len(rows))
	for i, row := range rows {
		xys[i].X, xys[i].Y = point(row)
	}
	return xys
}

func (r *Report) overheadPanels() []*panel {
	rows := slices.Clone(r.Circuits)
	for _, b := range []*Breakdown{r.PIR, r.PSI} {
		if b != nil {
			rows = append(rows, b.Queries...)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	alone := newPanel("Evaluation alone", "", "overhead (%)", false)
	whole := newPanel("End to end, one client", "", "ms", true)
	var names []string
	var overhead, baseline, argos plotter.XYs
	var intervals plotter.YErrors
	for i, c := range rows {
		x := float64(i)
		e := c.Evaluation
		names = append(names, c.Name)
		overhead = append(overhead, plotter.XY{X: x, Y: e.Percent})
		intervals = append(intervals, struct{ Low, High float64 }{e.Percent - e.Low, e.High - e.Percent})
		baseline = append(baseline, plotter.XY{X: x, Y: float64(c.EndToEnd.Baseline)})
		argos = append(argos, plotter.XY{X: x, Y: float64(c.EndToEnd.Argos)})
	}
	alone.Add(&plotter.YErrorBars{
		XYs:       overhead,
		YErrors:   intervals,
		LineStyle: draw.LineStyle{Color: palette[0], Width: 1},
		CapWidth:  8,
	})
	alone.series("median, with its 95% interval", 0, false, overhead)
	alone.Y.Max = max(alone.Y.Max, 0)
	whole.series("Argos", 0, false, argos)
	whole.series("no monitor", 1, false, baseline)
	for _, p := range []*panel{alone, whole} {
		p.NominalX(names...)
		p.X.Min, p.X.Max = -0.5, float64(len(rows))-0.5
		p.X.Tick.Label.Font.Size = 9
	}
	return []*panel{alone, whole}
}

func loadPanels(loads []Load) []*panel {
	const x = "clients at once"
	name := loads[0].Workload
	throughput := newPanel(name+": throughput", x, "exchanges a second", false)
	latency := newPanel(name+": median latency", x, "ms", false)
	elapsed := newPanel(name+": batch time and its fit", x, "ms", false)
	io := newPanel(name+": I/O and its fit", x, "processor ms", false)
	processing := newPanel(name+": processing and its fit", x, "processor ms", false)
	client := newPanel(name+": client side and its fit", x, "processor ms", false)
	cross := draw.GlyphStyle{Color: color.Black, Radius: 4, Shape: draw.CrossGlyph{}}
	for style, l := range loads {
		label := "HTTP " + l.HTTP + " the monitor"
		column := func(y func(Batch) Millis) plotter.XYs {
			return points(l.Batches, func(b Batch) (float64, float64) { return float64(b.Clients), float64(y(b)) })
		}
		fitted := func(p *panel, f Fit, upTo int, y func(Batch) Millis) {
			p.series(fmt.Sprint(label, ": ", f), style, false, column(y))
			p.fit(f, style, upTo)
		}
		most := l.Batches[len(l.Batches)-1].Clients
		rates := points(l.Batches, func(b Batch) (float64, float64) { return float64(b.Clients), b.Throughput })
		throughput.series(label, style, true, rates)
		latency.series(label, style, true, column(func(b Batch) Millis { return b.Median }))
		fitted(elapsed, l.Time, l.HeldOut.Clients, func(b Batch) Millis { return b.Time })
		fitted(io, l.IO, most, func(b Batch) Millis { return b.IO })
		fitted(processing, l.Processing, most, func(b Batch) Millis { return b.Processing })
		fitted(client, l.ClientSide, most, func(b Batch) Millis { return b.ClientSide })
		heldOut := &plotter.Scatter{
			XYs:        plotter.XYs{{X: float64(l.HeldOut.Clients), Y: l.HeldOut.Measured}},
			GlyphStyle: cross,
		}
		heldOut.Color = palette[style]
		elapsed.Add(heldOut)
	}
	elapsed.Legend.Add("not fitted", &plotter.Scatter{GlyphStyle: cross})
	panels := []*panel{throughput, latency, elapsed, io, processing, client}
	for _, p := range panels {
		p.X.Min = 0
	}
	return panels
}

func growthPanels(steps []Step) (panels []*panel) {
	if len(steps) == 0 {
		return nil
	}
	var ticks plot.ConstantTicks
	for _, s := range steps {
		tick := plot.Tick{Value: math.Log2(float64(s.Records)), Label: power(s.Records)}
		if !slices.Contains(ticks, tick) {
			ticks = append(ticks, tick)
		}
	}
	for _, figure := range []struct {
		title, unit string
		y           func(Step) float64
	}{
		{"Evaluating a query", "ms", func(s Step) float64 { return float64(s.Evaluation) }},
		{"Loading the dataset", "ms", func(s Step) float64 { return float64(s.Load) }},
		{"Traffic of a query, up and down", "kB", func(s Step) float64 { return float64(s.Up+s.Down) / 1000 }},
		{"The enclave's peak memory", "MiB", func(s Step) float64 { return float64(s.Memory) / (1 << 20) }},
	} {
		p := newPanel(figure.title, "records", figure.unit, true)
		p.X.Tick.Marker = ticks
		for style, run := range groups(steps, func(s Step) string { return s.Query }) {
			curve := points(run, func(s Step) (float64, float64) { return math.Log2(float64(s.Records)), figure.y(s) })
			p.series(run[0].Query, style, true, curve)
		}
		panels = append(panels, p)
	}
	return panels
}
