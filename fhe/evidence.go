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

const witnessVersion = 1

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
	return json.Marshal(witness{Version: witnessVersion, Seeds: seeds, Circuit: t.circuit, Data: data})
}

// readWitness returns the witness of the one exchange that an FHE run has.
func readWitness(exchanges []evidence.Exchange) (witness, error) {
	errForeign := errors.New("the evidence is not that of one FHE run, in version 1")
	if len(exchanges) != 1 || len(exchanges[0].Inputs) == 0 {
		return witness{}, errForeign
	}
	var w witness
	if err := json.Unmarshal(exchanges[0].Secret, &w); err != nil || w.Version != witnessVersion {
		return witness{}, errForeign
	}
	return w, nil
}

// openEvidence trusts the witness only if it gives, byte for byte, the inputs that the
// receipt covers.
func openEvidence(exchanges []evidence.Exchange) (evidence.Account, error) {
	w, err := readWitness(exchanges)
	if err != nil {
		return evidence.Account{}, err
	}
	x := exchanges[0]
	table, err := readStatement(x.Statement)
	if err != nil {
		return evidence.Account{}, err
	}
	t, err := newTask(w.Circuit, w.Data, table)
	if err != nil {
		return evidence.Account{}, err
	}
	if err := t.checkSent(w.Seeds, x.Inputs); err != nil {
		return evidence.Account{}, err
	}

	result, err := t.decrypt(w.Seeds, x.Outputs)
	if err != nil {
		return evidence.Account{}, err
	}
	answer, err := result.MarshalJSON()
	return evidence.Account{Asked: t.question(), Answered: string(answer)}, err
}

var errNotSent = errors.New("the saved circuit and data are not those that were sent")

// checkSent encrypts the task again, and requires exactly the inputs that were sent, of
// which there is at least one.
func (t *task) checkSent(seeds seeds, inputs [][]byte) error {
	request, _, err := program.ParseRequest(inputs[0])
	if err != nil {
		return err
	}
	// The request names the evaluation keys, and wrong ones would spoil the result.
	secret := t.Secret(seeds.Key)
	if request.Keys != keysDigest(t.KeyMessages(secret)) {
		return errNotSent
	}

	for m := range t.Messages(secret, request.Keys, seeds.Coins) {
		if len(inputs) == 0 || !bytes.Equal(m.Input, inputs[0]) {
			return errNotSent
		}
		inputs = inputs[1:]
	}
	if len(inputs) > 0 {
		return errNotSent
	}
	return nil
}

// keysDigest returns what a request calls these key messages, which is zero for none.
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

// question writes the circuit and the values that were encrypted, for a person to read.
func (t *task) question() string {
	var lines []string
	for _, in := range t.circuit.Inputs {
		if in.Name != "" && len(in.Columns) > 0 {
			lines = append(lines, fmt.Sprintf("%s = %s", syntax.Quote(in.Name), strings.Join(in.Columns, ", ")))
		}
	}
	lines = append(lines, t.circuit.Values...)
	lines = append(lines, t.circuit.Outputs...)
	for _, in := range t.Inputs {
		unit := graph.Pow10(-in.Decimals)
		values := make([]string, len(in.Values))
		for i, x := range in.Values {
			values[i] = finish.Decimal(graph.Mul(graph.Int(x), unit))
		}
		lines = append(lines, fmt.Sprintf("column %s: %s", syntax.Quote(in.Name), strings.Join(values, ", ")))
	}
	return strings.Join(lines, "\n")
}
