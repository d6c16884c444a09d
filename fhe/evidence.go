package fhe

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/transcript"
)

func init() { evidence.Register(program.Application, openEvidence) }

// A witness is all that it takes to make a run's messages again.
type witness struct {
	Version int
	Seeds   seeds
	Circuit Circuit
	Data    Data
}

func (t *task) witness(seeds seeds) ([]byte, error) {
	data := t.data
	if len(t.Inputs) > 0 { // otherwise only the lines tell how many rows there are
		data.Lines = nil
	}
	return json.Marshal(witness{Version: 1, Seeds: seeds, Circuit: t.circuit, Data: data})
}

// openEvidence trusts the witness only if it gives, byte for byte, the inputs that the
// receipt covers.
func openEvidence(run []evidence.Exchange) (account evidence.Account, err error) {
	var w witness
	if len(run) != 1 || len(run[0].Inputs) == 0 || json.Unmarshal(run[0].Secret, &w) != nil || w.Version != 1 {
		return account, errors.New("the evidence is not that of one FHE run, in version 1")
	}
	x := run[0]
	table, err := readStatement(x.Statement)
	if err != nil {
		return account, err
	}
	t, err := newTask(w.Circuit, w.Data, table)
	if err != nil {
		return account, err
	}
	request, _, err := program.ParseRequest(x.Inputs[0])
	if err != nil {
		return account, err
	}
	// The request names the evaluation keys, and wrong ones would spoil the result.
	secret := t.Secret(w.Seeds.Key)
	rest, fits := x.Inputs, request.Keys == keysDigest(t.KeyMessages(secret))
	for m := range t.Messages(secret, request.Keys, w.Seeds.Coins) {
		if fits = fits && len(rest) > 0 && bytes.Equal(m.Input, rest[0]); !fits {
			break
		}
		rest = rest[1:]
	}
	if !fits || len(rest) > 0 {
		return account, errors.New("the saved circuit and data are not those that were sent")
	}
	result, err := t.decrypt(w.Seeds, x.Outputs)
	if err != nil {
		return account, err
	}
	answer, err := result.MarshalJSON()
	return evidence.Account{Asked: t.question(), Answered: string(answer)}, err
}

func keysDigest(messages [][]byte) (digest transcript.Digest) {
	if len(messages) == 0 {
		return digest
	}
	digests := make([]transcript.Digest, len(messages))
	for i, m := range messages {
		digests[i] = sha256.Sum256(m)
	}
	return transcript.KeysDigest(digests)
}

func (t *task) question() string {
	var lines []string
	for _, in := range t.circuit.Inputs {
		if in.Name != "" && len(in.Columns) > 0 {
			lines = append(lines, fmt.Sprintf("%s = %s", syntax.Quote(in.Name), strings.Join(in.Columns, ", ")))
		}
	}
	lines = append(append(lines, t.circuit.Values...), t.circuit.Outputs...)
	for _, in := range t.Inputs {
		values, unit := make([]string, len(in.Values)), graph.Pow10(-in.Decimals)
		for i, x := range in.Values {
			values[i] = finish.Decimal(graph.Mul(graph.Int(x), unit))
		}
		lines = append(lines, fmt.Sprintf("column %s: %s", syntax.Quote(in.Name), strings.Join(values, ", ")))
	}
	return strings.Join(lines, "\n")
}
