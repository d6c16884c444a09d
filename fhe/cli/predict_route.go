package cli

import (
	"context"
	"encoding/json"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/table"
)

type predictRequest struct {
	Inputs json.RawMessage `json:"inputs"`
	CSV    string          `json:"csv"`
	Clip   bool            `json:"clip"`
}

// A predicted result goes out as the command prints it in JSON, with its notes beside it.
type predicted struct {
	rows  []fhe.Prediction
	notes []string
}

func (p predicted) MarshalJSON() ([]byte, error) { return json.Marshal(p.rows) }
func (p predicted) Notes() []string              { return p.notes }

// predict is the proxy's route.
func predict(ctx context.Context, c *client.Client, name string, request predictRequest) (predicted, error) {
	var warnings csvWarnings
	reader, err := request.reader(&warnings)
	if err != nil {
		return predicted{}, err
	}
	rows := &modelRows{reader: reader, clip: request.Clip}
	result, err := rows.predict(ctx, c, name)
	if err != nil {
		return predicted{}, cmdenv.WithAdvice(err, clipAdvice(`"clip": true`))
	}
	return predicted{result.Rows, append(warnings.notes, rows.notes(result)...)}, warnings.refusal
}

func (r predictRequest) reader(warnings *csvWarnings) (*table.Reader, error) {
	hasCSV := r.CSV != ""
	switch {
	case given(r.Inputs) == hasCSV:
		return nil, errInputsOrCSV
	case hasCSV:
		return warnings.reader(r.CSV, "")
	}
	return readInputs(r.Inputs)
}
