package fhe

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/lattice"
)

// A prediction's witness is its version, the seeds of the key and of the coins, and then
// each row's values as big-endian doubles.
const (
	predictionVersion = 1
	predictionHeader  = 1 + 2*lattice.SeedSize
)

func (q *modelQuery) witness() []byte {
	w := slices.Concat([]byte{predictionVersion}, q.seeds.Key[:], q.seeds.Coins[:])
	for _, row := range q.rows {
		for _, x := range row {
			w = binary.BigEndian.AppendUint64(w, math.Float64bits(x))
		}
	}
	return w
}

// coins returns the seed to encrypt with. Many rows give the same features, when they are
// clipped or compared with cut points. So the coins depend on the whole witness, and no other
// gives the messages that the receipt covers.
func (q *modelQuery) coins() lattice.Seed {
	return sha256.Sum256(append([]byte("fhe/predict/coins/"), q.witness()...))
}

func (q *modelQuery) parseWitness(w []byte) error {
	rowSize := 8 * len(q.spec.Inputs)
	if len(w) < predictionHeader || w[0] != predictionVersion || (len(w)-predictionHeader)%rowSize != 0 {
		return errors.New("the evidence is not that of a prediction, in version 1")
	}
	q.seeds = seeds{Key: lattice.Seed(w[1:]), Coins: lattice.Seed(w[1+lattice.SeedSize:])}
	for encoded := range slices.Chunk(w[predictionHeader:], rowSize) {
		var row []float64
		for x := range slices.Chunk(encoded, 8) {
			row = append(row, math.Float64frombits(binary.BigEndian.Uint64(x)))
		}
		q.rows = append(q.rows, row)
	}
	return q.checkRows()
}

var errRowsNotSent = errors.New("the saved rows are not those that were sent")

// openPrediction trusts the witness only if it gives, byte for byte, the inputs that the
// receipt covers.
func openPrediction(exchanges []evidence.Exchange) (evidence.Account, error) {
	if len(exchanges) != 1 {
		return evidence.Account{}, errors.New("the evidence is not that of one prediction")
	}
	x := exchanges[0]
	spec, shape, err := readModelStatement(x.Statement)
	if err != nil {
		return evidence.Account{}, err
	}
	q := &modelQuery{spec: spec, shape: shape}
	if err := q.parseWitness(x.Secret); err != nil {
		return evidence.Account{}, err
	}

	// The request names the evaluation keys, and wrong ones would spoil the result.
	cipher := q.cipher()
	keys, err := cipher.KeyMessages()
	if err != nil {
		return evidence.Account{}, err
	}
	if !sameInputs(cipher.Messages(keysDigest(keys), q.coins()), x.Inputs) {
		return evidence.Account{}, errRowsNotSent
	}

	result, err := q.decrypt(x.Outputs)
	if err != nil {
		return evidence.Account{}, err
	}
	answer, err := json.Marshal(result.Rows)
	return evidence.Account{Asked: q.question(result.Clipped), Answered: string(answer)}, err
}

// question writes the rows, for a person to read.
func (q *modelQuery) question(clipped []RangeError) string {
	var lines []string
	for k, row := range q.rows {
		cells := make([]string, len(row))
		for i, x := range row {
			cells[i] = fmt.Sprintf("%q = %v", q.spec.Inputs[i].Name, x)
		}
		lines = append(lines, fmt.Sprintf("row %d: %s", k+1, strings.Join(cells, ", ")))
	}
	for _, outside := range clipped {
		lines = append(lines, "changed before it was sent: "+outside.Error())
	}
	return strings.Join(lines, "\n")
}
