package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/modelbuild"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/data/dataset"
)

// modelDetails is what "dataset inspect --json" prints of a model's header.
type modelDetails struct {
	Family   string        `json:"family"`
	Inputs   []modelInput  `json:"inputs"`
	Widths   []int         `json:"widths"`
	Degrees  []int         `json:"degrees,omitempty"`
	Labels   []model.Label `json:"labels,omitempty"`
	MaxError float64       `json:"max_score_error"`
}

type modelInput struct {
	Name  string    `json:"name"`
	Range []float64 `json:"range,omitempty"`
	Cuts  []float64 `json:"cut_points,omitempty"`
}

func describeModel(h dataset.Header) (datasetcmd.Description, error) {
	spec, err := model.ParseSpec(h)
	if err != nil {
		return datasetcmd.Description{}, err
	}
	details := modelDetails{
		Family:   spec.Family.String(),
		Widths:   spec.Widths(),
		Labels:   spec.Labels,
		MaxError: spec.MaxError,
	}
	for _, shape := range spec.Hidden {
		details.Degrees = append(details.Degrees, shape.Degree)
	}

	lines := []string{fmt.Sprintf("Error of a score, for any row: at most %g", spec.MaxError)}
	if len(spec.Labels) > 0 {
		lines = append(lines, "Labels: "+joinValues(spec.Labels, ", "))
	}
	for _, input := range spec.Inputs {
		shown := showInput(input, spec.Family)
		details.Inputs = append(details.Inputs, shown)
		lines = append(lines, shown.line())
	}
	encoded, err := json.Marshal(details)
	return datasetcmd.Description{Summary: summarizeModel(spec, details.Degrees), Lines: lines, JSON: encoded}, err
}

func showInput(input model.Input, family model.Family) modelInput {
	shown := modelInput{Name: input.Name}
	if family != model.Trees {
		shown.Range = []float64{input.Range.Low, input.Range.High}
	}
	for _, cut := range input.Cuts {
		shown.Cuts = append(shown.Cuts, cut.Threshold)
	}
	return shown
}

func (in modelInput) line() string {
	if in.Range != nil {
		return fmt.Sprintf("Input %s: from %s", in.Name, joinValues(in.Range, " to "))
	}
	if len(in.Cuts) == 0 {
		return fmt.Sprintf("Input %s: never tested", in.Name)
	}
	cuts := make([]string, len(in.Cuts))
	for i, cut := range in.Cuts {
		cuts[i] = strconv.FormatFloat(cut, 'g', 7, 64) // the digits of a float32
	}
	return fmt.Sprintf("Input %s: cut at %s", in.Name, strings.Join(cuts, ", "))
}

func joinValues[T int | float64 | model.Label](values []T, separator string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, separator)
}

func counted(n int, noun, plural string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, plural)
}

func summarizeModel(spec *model.Spec, degrees []int) string {
	form := "a linear model"
	switch spec.Family {
	case model.Network:
		form = fmt.Sprintf("a %s network, with polynomials of degree %s",
			joinValues(spec.Widths(), "-"), joinValues(degrees, " and "))
	case model.Trees:
		form = fmt.Sprintf("%s of depth %d, with %s",
			counted(spec.Trees, "tree", ""), degrees[0], counted(spec.Hidden[0].Width, "leaf", "leaves"))
	}
	answer := counted(len(spec.Scores), "value", "")
	if len(spec.Labels) > 0 {
		answer = counted(len(spec.Labels), "class", "")
	}
	return fmt.Sprintf("%s, from %s to %s", form, counted(len(spec.Inputs), "input", ""), answer)
}

// A modelReport is what "dataset build model --json" prints of the sample and of a query.
type modelReport struct {
	Rows       int     `json:"rows"`
	SameLabels *int    `json:"same_labels,omitempty"`
	WorstError float64 `json:"worst_error"`
	MeanError  float64 `json:"mean_error"`
	Query      int     `json:"query_bytes"`
	Reply      int     `json:"reply_bytes"`
	Keys       int     `json:"key_bytes"`
}

func reportModel(result *modelbuild.Result, hasRanges bool) (datasetcmd.Report, error) {
	spec, a := &result.Plan.Spec, result.Agreement
	cost, err := inference.Estimate(spec)
	if err != nil {
		return datasetcmd.Report{}, err
	}
	report := modelReport{
		Rows:       a.Rows,
		WorstError: a.WorstError,
		MeanError:  a.MeanError,
		Query:      cost.Query,
		Reply:      cost.Reply,
		Keys:       cost.Keys,
	}
	if len(spec.Labels) > 0 {
		report.SameLabels = &a.SameLabels
	}

	lines := []string{inputsLine(spec.Inputs), agreementLine(spec, a), costLine(cost)}
	lines = append(lines, modelNotes(result, hasRanges)...)
	encoded, err := json.Marshal(report)
	return datasetcmd.Report{Lines: lines, JSON: encoded}, err
}

// inputsLine lets the user see that the sample's columns are in the model's order, which nothing can check.
func inputsLine(inputs []model.Input) string {
	const most = 12
	names := model.Names(inputs)
	if len(names) > most {
		names = slices.Replace(names, most-2, len(names)-1, "...")
	}
	return "Inputs, in the model's order: " + strings.Join(names, ", ")
}

func agreementLine(spec *model.Spec, a modelbuild.Agreement) string {
	var labels string
	if len(spec.Labels) > 0 {
		labels = fmt.Sprintf("%s of %s agree; ", humanize.Comma(int64(a.SameLabels)), counted(a.Rows, "label", ""))
	}
	measure := "a probability"
	if spec.Link == model.Identity {
		measure = fmt.Sprintf("values that span %.3g", a.Spread)
	}
	return fmt.Sprintf("Run in the clear beside the exact model, on %s: %sthe worst error is %.2g, in %s.",
		counted(a.Rows, "row", ""), labels, a.WorstError, measure)
}

func costLine(cost inference.Cost) string {
	keys := "It needs no keys."
	if cost.Keys > 0 {
		again := "with every query"
		if cost.KeyRows > 1 {
			again = "first, and again after at most " + counted(cost.KeyRows, "row", "")
		}
		keys = fmt.Sprintf("A client sends %s of keys %s.", humanize.IBytes(uint64(cost.Keys)), again)
	}
	return fmt.Sprintf("A query of up to %s will send %s, get %s back, and take roughly %.1g s of one core. %s",
		counted(cost.Rows, "row", ""), humanize.IBytes(uint64(cost.Query)), humanize.IBytes(uint64(cost.Reply)),
		cost.Time.Seconds(), keys)
}

func modelNotes(result *modelbuild.Result, hasRanges bool) []string {
	spec, a := &result.Plan.Spec, result.Agreement
	var notes []string
	if !a.Close {
		notes = append(notes, "warning: no polynomial that fits follows this network closely; narrow the inputs with "+
			"--range, or train it with smaller weights, one hidden layer or tanh")
	}
	if a.Outside > 0 {
		notes = append(notes, fmt.Sprintf("note: %s of the sample had a value missing or outside its range, "+
			"and would be refused in a prediction", counted(a.Outside, "row", "")))
	}
	if result.DropsImputer {
		notes = append(notes,
			"note: the model's filling in of missing values is not compiled; clients must send every value")
	}
	if spec.Family == model.Network && len(spec.Labels) == 0 && len(spec.Scores) > 1 && spec.Link == model.Identity {
		notes = append(notes, "note: predictions will be plain values; for labels and probabilities, "+
			"export the network with a Softmax at its end")
	}
	if spec.Family != model.Trees {
		return notes
	}

	if hasRanges {
		notes = append(notes, "note: trees take any value, so --range has no effect")
	}
	return append(notes, fmt.Sprintf("warning: every client is told the trees' %s, which can be values from the "+
		"training data; argos dataset inspect lists them", counted(spec.Widths()[0], "cut point", "")))
}
