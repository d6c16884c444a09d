package fhe

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/transcript"
)

func init() { evidence.Register(program.Application, openByScheme) }

// openers reads the evidence of each scheme.
var openers = map[string]evidence.Opener{
	program.Scheme:   openEvidence,
	inference.Scheme: openPrediction,
	vectors.Scheme:   openSearch,
}

func openByScheme(exchanges []evidence.Exchange) (evidence.Account, error) {
	name := exchanges[0].Statement.Scheme
	open, ok := openers[name]
	if !ok {
		return evidence.Account{}, fmt.Errorf("the evidence is of the scheme %.40q, which needs a newer Argos", name)
	}
	return open(exchanges)
}

// languages has the language that each version of a witness is read in.
var languages = map[int]syntax.Version{1: syntax.Version1, 2: syntax.Latest}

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
	return json.Marshal(witness{Version: t.witnessVersion(), Seeds: seeds, Circuit: t.circuit, Data: data})
}

// witnessVersion is 1 if that can describe the run, so that earlier releases open it.
func (t *task) witnessVersion() int {
	if len(t.Conditions) > 0 || t.LargeAngles || t.circuit.hasDates() {
		return 2
	}
	return 1
}

// hasDates reports whether a circuit has anything that the latest language takes for a date.
func (c Circuit) hasDates() bool {
	parsed, err := c.parse(syntax.Latest)
	found := err != nil
	if err == nil {
		for _, d := range parsed.Definitions {
			d.Expr.Walk(func(e *syntax.Expr) { found = found || e.Kind == syntax.Date })
		}
	}
	return found
}

// bind returns the seeds to encrypt with. Of a comparison that the client evaluates, only the
// bits are sent, and many questions have the same. So the coins then depend on the whole
// circuit and data, and no other gives the messages that the receipt covers.
func (t *task) bind(s seeds) (seeds, error) {
	if len(t.Conditions) == 0 {
		return s, nil
	}
	w, err := t.witness(s)
	if err != nil {
		return seeds{}, err
	}
	// Decoding would change bytes that are not UTF-8, so hash what a reader will have.
	if bytes.Contains(w, []byte(`\ufffd`)) {
		var read witness
		_ = json.Unmarshal(w, &read) // it has just been encoded
		w, _ = json.Marshal(read)
	}
	return seeds{Key: s.Key, Coins: sha256.Sum256(append([]byte("fhe/coins/"), w...))}, nil
}

// readWitness returns the witness of the one exchange that an FHE run has.
func readWitness(exchanges []evidence.Exchange) (witness, error) {
	errForeign := errors.New("the evidence is not that of one FHE run, in version 1 or 2")
	if len(exchanges) != 1 || len(exchanges[0].Inputs) == 0 {
		return witness{}, errForeign
	}
	var w witness
	if err := json.Unmarshal(exchanges[0].Secret, &w); err != nil {
		return witness{}, errForeign
	}
	if _, known := languages[w.Version]; !known {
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
	t, err := newTaskIn(languages[w.Version], w.Circuit, w.Data, table)
	if err != nil {
		return evidence.Account{}, err
	}
	if w.Version > t.witnessVersion() || w.Version == 1 && len(t.Conditions) > 0 {
		return evidence.Account{}, errNotSent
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
	if seeds, err = t.bind(seeds); err != nil {
		return err
	}
	// The request names the evaluation keys, and wrong ones would spoil the result.
	secret := t.Secret(seeds.Key)
	if request.Keys != keysDigest(t.KeyMessages(secret)) {
		return errNotSent
	}
	if !sameInputs(t.Messages(secret, request.Keys, seeds.Coins), inputs) {
		return errNotSent
	}
	return nil
}

func sameInputs(messages iter.Seq[program.Message], inputs [][]byte) bool {
	for m := range messages {
		if len(inputs) == 0 || !bytes.Equal(m.Input, inputs[0]) {
			return false
		}
		inputs = inputs[1:]
	}
	return len(inputs) == 0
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
	if t.version == syntax.Version1 && t.circuit.hasDates() {
		lines = append(lines, "what looks like a date here was evaluated as arithmetic")
	}
	for _, in := range t.Columns() {
		column := in.Column
		if len(t.Conditions) > 0 { // those were evaluated before any rounding
			column = in.Given
		}
		lines = append(lines, fmt.Sprintf("column %s: %s", syntax.Quote(in.Name), strings.Join(cells(column), ", ")))
	}
	for _, condition := range t.Conditions {
		lines = append(lines, "evaluated by the client: "+condition.Text)
	}
	return strings.Join(lines, "\n")
}

// cells writes a column's values.
func cells(c compile.Column) (values []string) {
	unit := graph.Pow10(-c.Decimals)
	for _, x := range c.Values {
		values = append(values, finish.Decimal(graph.Mul(graph.Int(x), unit)))
	}
	for _, text := range c.Texts {
		values = append(values, strconv.Quote(text))
	}
	for _, date := range c.Dates {
		values = append(values, date.UTC().Format(time.RFC3339Nano))
	}
	return values
}
