package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/fhedata"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/table"
)

type computeRequest struct {
	Expr        []string          `json:"expr"`
	Circuit     json.RawMessage   `json:"circuit"`
	Ranges      map[string]string `json:"ranges"`
	Table       string            `json:"table"`
	Precision   *float64          `json:"precision"`
	Inputs      json.RawMessage   `json:"inputs"`
	CSV         string            `json:"csv"`
	SkipMissing bool              `json:"skip_missing"`

	RequireRanges bool   `json:"require_ranges"`
	DateOrder     string `json:"date_order"`
}

// A computed result goes out as the command prints it in JSON, with its notes beside it.
type computed struct {
	result *fhe.Result
	notes  []string
}

func (c computed) MarshalJSON() ([]byte, error) { return c.result.MarshalJSON() }
func (c computed) Notes() []string              { return c.notes }

// compute is the proxy's route.
func compute(ctx context.Context, c *client.Client, _ string, request computeRequest) (computed, error) {
	circuit, err := request.circuit()
	if err != nil {
		return computed{}, err
	}
	data, notes, err := request.data(circuit)
	if err != nil {
		return computed{}, cmdenv.WithAdvice(err, requestAdvice)
	}
	result, err := fhe.Run(ctx, c, circuit, data)
	if err != nil {
		return computed{}, err
	}

	notes = append(notes, result.Notes...)
	if len(result.Inferred) > 0 {
		const advice = `; declare "ranges", and enforce that with "require_ranges"`
		notes = append(notes, inferredNote(result.Inferred)+advice)
	}
	return computed{result, notes}, nil
}

// requestAdvice names the request's field where the command would name its flag.
func requestAdvice(err error) string {
	switch {
	case errors.Is(err, table.ErrMissing):
		return `"skip_missing": true leaves such rows out`
	case errors.Is(err, table.ErrAmbiguousDate):
		return `write the year first or, with "csv", give "date_order": "dmy" or "mdy"`
	}
	return ""
}

var errInputsOrCSV = errors.New(`give either "inputs", such as {"x": [1, 2.5]}, or "csv", the text of a file`)

func given(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func (r computeRequest) circuit() (fhe.Circuit, error) {
	circuit, err := parseCircuit(r.Circuit)
	if err != nil {
		return fhe.Circuit{}, err
	}
	circuit.Outputs = append(circuit.Outputs, r.Expr...)
	if len(circuit.Outputs) == 0 {
		return fhe.Circuit{}, errors.New(`give "expr", a list such as ["total=sum(x)"], or "circuit"`)
	}

	for _, name := range slices.Sorted(maps.Keys(r.Ranges)) {
		findOrAddInput(&circuit, name).Range = r.Ranges[name]
	}
	circuit.RequireRanges = r.RequireRanges
	if r.Table != "" {
		circuit.Table = r.Table
	}
	if r.Precision != nil {
		if *r.Precision <= 0 {
			return fhe.Circuit{}, errors.New(`"precision" takes a positive number, such as 1e-6`)
		}
		circuit.Precision = *r.Precision
	}
	return circuit, nil
}

// parseCircuit takes a string with the text of a circuit's file, or an object,
// which is YAML as it stands. Without either, the circuit is empty.
func parseCircuit(value json.RawMessage) (fhe.Circuit, error) {
	if len(value) > maxCircuit {
		return fhe.Circuit{}, errors.New(`"circuit" is over 1 MiB`)
	}
	if !given(value) {
		return fhe.Circuit{}, nil
	}

	text := string(value)
	if text[0] == '"' {
		_ = json.Unmarshal(value, &text) // the request's decoder has found it valid
	}
	circuit, err := fhe.ParseCircuit([]byte(text))
	if err != nil {
		return fhe.Circuit{}, fmt.Errorf("circuit: %w", err)
	}
	return circuit, nil
}

func (r computeRequest) data(circuit fhe.Circuit) (data fhe.Data, notes []string, err error) {
	hasCSV := r.CSV != ""
	switch {
	case given(r.Inputs) == hasCSV:
		return data, nil, errInputsOrCSV
	case hasCSV:
		return r.dataFromCSV(circuit)
	case r.DateOrder != "":
		return data, nil, errors.New(`"date_order" is for "csv"; in "inputs", write the year first`)
	}
	data, err = r.dataFromInputs(circuit)
	return data, nil, err
}

// csvWarnings refuses a file that deserves a warning, since a program may not look at notes.
// Only a row that equals the others' total is a note, as that also happens by chance.
type csvWarnings struct {
	notes   []string
	refusal error
}

func (w *csvWarnings) reader(text, dateOrder string) (*table.Reader, error) {
	options := table.Options{Warn: func(string) {}, Advice: w.add, DateOrder: dateOrder}
	return table.NewReader(strings.NewReader(text), "csv", options)
}

func (w *csvWarnings) add(warning error) (advice string) {
	if errors.Is(warning, table.ErrTotalRow) || errors.Is(warning, table.ErrBorrowedComma) {
		w.notes = append(w.notes, warning.Error())
	} else {
		w.refusal = warning
	}
	return ""
}

func (r computeRequest) dataFromCSV(circuit fhe.Circuit) (data fhe.Data, notes []string, err error) {
	var warnings csvWarnings
	rows, err := warnings.reader(r.CSV, r.DateOrder)
	if err != nil {
		return data, nil, err
	}
	if data, err = fhedata.Read(rows, circuit, r.SkipMissing); err != nil {
		return data, nil, err
	}
	return data, warnings.notes, warnings.refusal
}

func (r computeRequest) dataFromInputs(circuit fhe.Circuit) (fhe.Data, error) {
	rows, err := readInputs(r.Inputs)
	if err != nil {
		return fhe.Data{}, err
	}
	data, err := fhedata.Read(rows, circuit, r.SkipMissing)
	if err != nil {
		return fhe.Data{}, err
	}
	data.Lines = nil // there is no file, so errors name rows alone
	return data, nil
}
