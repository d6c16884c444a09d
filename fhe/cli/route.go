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
}

// compute is the proxy's route.
func compute(ctx context.Context, c *client.Client, _ string, request computeRequest) (*fhe.Result, error) {
	circuit, err := request.circuit()
	if err != nil {
		return nil, err
	}
	data, err := request.data(circuit)
	if err != nil {
		return nil, cmdenv.WithAdvice(err, requestAdvice)
	}
	return fhe.Run(ctx, c, circuit, data)
}

// requestAdvice names the request's field where the command would name its flag.
func requestAdvice(err error) string {
	if errors.Is(err, table.ErrMissing) {
		return `"skip_missing": true leaves such rows out`
	}
	return ""
}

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

func (r computeRequest) data(circuit fhe.Circuit) (fhe.Data, error) {
	hasCSV := r.CSV != ""
	if given(r.Inputs) == hasCSV {
		return fhe.Data{}, errors.New(`give either "inputs", such as {"x": [1, 2.5]}, or "csv", the text of a file`)
	}
	if hasCSV {
		return r.dataFromCSV(circuit)
	}
	return r.dataFromInputs(circuit)
}

// dataFromCSV refuses a file that deserves a warning, since nobody would see one.
func (r computeRequest) dataFromCSV(circuit fhe.Circuit) (fhe.Data, error) {
	var warning error
	options := table.Options{Warn: func(message string) { warning = errors.New(message) }}
	rows, err := table.NewReader(strings.NewReader(r.CSV), "csv", options)
	if err != nil {
		return fhe.Data{}, err
	}
	data, err := fhedata.Read(rows, circuit, r.SkipMissing)
	if err != nil {
		return fhe.Data{}, err
	}
	return data, warning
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
