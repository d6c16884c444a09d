package pir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

func init() { evidence.Register(request.Application, openEvidence) }

// openEvidence believes a saved request only if it makes the attested inputs again, byte for byte.
func openEvidence(run []evidence.Exchange) (evidence.Account, error) {
	statements := make([]transcript.Statement, len(run))
	outputs := make([][][]byte, len(run))
	for i, x := range run {
		statements[i] = x.Statement
		outputs[i] = x.Outputs
	}
	source, err := request.NewSource(statements, schemes)
	if err != nil {
		return evidence.Account{}, err
	}
	r, err := source.ParseRequest(run[0].Secret)
	if err != nil {
		return evidence.Account{}, err
	}
	if !wasSent(r, run) {
		return evidence.Account{}, errors.New("the saved question is not the one that was sent")
	}

	values, err := r.Decrypt(outputs)
	if err != nil {
		return evidence.Account{}, err
	}
	if match.IsList(r.Header) {
		return describeList(r, values)
	}
	return describe(r, values)
}

// wasSent reports whether the request makes exactly the inputs of each shard's exchange.
func wasSent(r *request.Request, run []evidence.Exchange) bool {
	var keys transcript.Digest
	if uploader, ok := r.KeyUploader(); ok {
		keys = request.KeysDigest(uploader.KeysInput())
	}
	for shard, x := range run {
		if len(x.Inputs) != r.Calls() {
			return false
		}
		for call, input := range x.Inputs {
			if !bytes.Equal(input, r.Input(keys, shard, call)) {
				return false
			}
		}
	}
	return true
}

func describe(r *request.Request, values [][]byte) (evidence.Account, error) {
	var asked, answered []string
	for i, value := range values {
		question := describeQuestion(r.Header, r.Questions[i])
		answer, err := describeAnswer(r.Header, question, value)
		if err != nil {
			return evidence.Account{}, err
		}
		asked = append(asked, question)
		answered = append(answered, answer)
	}
	return evidence.Account{Asked: strings.Join(asked, "\n"), Answered: strings.Join(answered, "\n")}, nil
}

func describeQuestion(h dataset.Header, question []byte) string {
	if h.Kind == dataset.Indexed {
		return fmt.Sprint("index ", binary.BigEndian.Uint64(question))
	}
	if h.Kind == dataset.Hashes {
		return fmt.Sprintf("password hash %X", question)
	}
	return fmt.Sprintf("key %q", question)
}

// describeAnswer returns a line for each row of the value, each starting with the question.
func describeAnswer(h dataset.Header, question string, value []byte) (string, error) {
	if value == nil {
		return question + ": not found", nil
	}
	if h.Kind == dataset.Indexed {
		return fmt.Sprintf("%s: %x", question, value), nil
	}
	if h.Kind == dataset.Hashes {
		return question + ": breached", nil
	}
	rows, err := h.Rows(value)
	if err != nil {
		return "", err
	}
	return describeRows(h, question+": found", rows), nil
}

func describeRows(h dataset.Header, start string, rows [][]string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = start
		for j, cell := range row {
			lines[i] += fmt.Sprintf(", %s=%q", h.Columns[j].Name, cell)
		}
	}
	return strings.Join(lines, "\n")
}
