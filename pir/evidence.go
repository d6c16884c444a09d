package pir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/layout"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

func init() { evidence.Register(layout.Application, openEvidence) }

// openEvidence believes a saved request only if it makes the attested inputs again, byte for byte.
func openEvidence(run []evidence.Exchange) (evidence.Account, error) {
	statements, outputs := make([]transcript.Statement, len(run)), make([][][]byte, len(run))
	for i, x := range run {
		statements[i], outputs[i] = x.Statement, x.Outputs
	}
	source, err := request.NewSource(statements)
	if err != nil {
		return evidence.Account{}, err
	}
	r, err := source.ParseRequest(run[0].Secret)
	if err != nil {
		return evidence.Account{}, err
	}
	keys := layout.KeysDigest(r.KeysInput())
	for shard, x := range run {
		same := len(x.Inputs) == r.Calls()
		for call := 0; same && call < r.Calls(); call++ {
			same = bytes.Equal(x.Inputs[call], r.Input(keys, shard, call))
		}
		if !same {
			return evidence.Account{}, errors.New("the saved question is not the one that was sent")
		}
	}
	values, err := r.Decrypt(outputs)
	if err != nil {
		return evidence.Account{}, err
	}
	asked, answered := make([]string, len(values)), make([]string, len(values))
	for i, value := range values {
		if asked[i], answered[i], err = describe(source.Header, r.Questions[i], value); err != nil {
			return evidence.Account{}, err
		}
	}
	return evidence.Account{Asked: strings.Join(asked, "\n"), Answered: strings.Join(answered, "\n")}, nil
}

func describe(h dataset.Header, question, value []byte) (asked, answered string, err error) {
	asked = fmt.Sprintf("key %q", question)
	if h.Kind == dataset.Indexed {
		asked = fmt.Sprint("index ", binary.BigEndian.Uint64(question))
	}
	switch {
	case value == nil:
		return asked, asked + ": not found", nil
	case h.Kind == dataset.Indexed:
		return asked, fmt.Sprintf("%s: %x", asked, value), nil
	}
	rows, err := h.Rows(value)
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = asked + ": found"
		for j, cell := range row {
			lines[i] += fmt.Sprintf(", %s=%q", h.Columns[j].Name, cell)
		}
	}
	return asked, strings.Join(lines, "\n"), err
}
