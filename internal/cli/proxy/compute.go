package proxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/cli/fhedata"
	"github.com/argos/argos/internal/data/table"
)

const (
	maxCircuit = 1 << 20
	maxInputs  = 4096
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

func compute(ctx context.Context, c *client.Client, _ string, request computeRequest) (*fhe.Result, error) {
	circuit, err := request.circuit()
	if err != nil {
		return nil, err
	}
	data, err := request.data(circuit)
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "--skip-missing", `"skip_missing": true`, 1))
	}
	return fhe.Run(ctx, c, circuit, data)
}

func given(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func (r computeRequest) circuit() (c fhe.Circuit, err error) {
	if len(r.Circuit) > maxCircuit {
		return c, errors.New(`"circuit" is over 1 MiB`)
	}
	if given(r.Circuit) {
		file := string(r.Circuit)
		if file[0] == '"' {
			_ = json.Unmarshal(r.Circuit, &file) // it is a valid string
		}
		if c, err = fhe.ParseCircuit([]byte(file)); err != nil {
			return c, fmt.Errorf("circuit: %w", err)
		}
	}
	if c.Outputs = append(c.Outputs, r.Expr...); len(c.Outputs) == 0 {
		return c, errors.New(`give "expr", a list such as ["total=sum(x)"], or "circuit"`)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Ranges)) {
		if i := slices.IndexFunc(c.Inputs, func(in fhe.Input) bool { return in.Name == name }); i >= 0 {
			c.Inputs[i].Range = r.Ranges[name]
		} else {
			c.Inputs = append(c.Inputs, fhe.Input{Columns: []string{name}, Range: r.Ranges[name]})
		}
	}
	if r.Table != "" {
		c.Table = r.Table
	}
	if r.Precision != nil {
		if c.Precision = *r.Precision; c.Precision <= 0 {
			return c, errors.New(`"precision" takes a positive number, such as 1e-6`)
		}
	}
	return c, nil
}

func (r computeRequest) data(circuit fhe.Circuit) (data fhe.Data, err error) {
	var rows *table.Reader
	var doubt error
	switch {
	case given(r.Inputs) == (r.CSV != ""):
		err = errors.New(`give either "inputs", such as {"x": [1, 2.5]}, or "csv", the text of a file`)
	case r.CSV != "":
		// Nobody would see a warning, so a doubtful file is refused.
		rows, err = table.NewReader(strings.NewReader(r.CSV), "csv", table.Options{Warn: func(message string) { doubt = errors.New(message) }})
	default:
		rows, err = readInputs(r.Inputs)
	}
	if err != nil {
		return data, err
	}
	if data, err = fhedata.Read(rows, circuit, r.SkipMissing); r.CSV == "" {
		data.Lines = nil
	}
	return data, cmp.Or(err, doubt)
}

// readInputs reads a valid JSON value as an object of columns. It keeps their
// order, on which runs such as p0..p63 depend, and every digit of a number.
func readInputs(object json.RawMessage) (*table.Reader, error) {
	errShape := errors.New(`"inputs" must map each column's name to a list of numbers`)
	members := json.NewDecoder(bytes.NewReader(object))
	if open, _ := members.Token(); open != json.Delim('{') || !members.More() {
		return nil, errShape
	}
	var names []string
	var columns []*json.Decoder
	for members.More() {
		if len(names) == maxInputs {
			return nil, fmt.Errorf(`"inputs" has more than %d columns`, maxInputs)
		}
		token, _ := members.Token()
		var list json.RawMessage
		if err := members.Decode(&list); err != nil || list[0] != '[' {
			return nil, errShape
		}
		column := json.NewDecoder(bytes.NewReader(list))
		column.UseNumber()
		_, _ = column.Token() // the opening bracket
		names, columns = append(names, fmt.Sprint(token)), append(columns, column)
	}
	row := make([]string, len(names))
	return table.FromRows("inputs", names, func() ([]string, error) {
		more := columns[0].More()
		for i, column := range columns {
			if column.More() != more {
				return nil, fmt.Errorf("inputs: columns %q and %q differ in length", names[0], names[i])
			}
		}
		if !more {
			return nil, io.EOF
		}
		for i, column := range columns {
			token, _ := column.Token()
			switch value := token.(type) {
			case json.Delim:
				return nil, errShape
			case nil:
				row[i] = ""
			default:
				row[i] = fmt.Sprint(value)
			}
		}
		return row, nil
	}), nil
}
