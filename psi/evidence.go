package psi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/protocol"
	"github.com/argos/argos/transcript"
)

func init() { evidence.Register(protocol.Application, openEvidence) }

// An exchange's secret is secretVersion, the receiver's seed, and then each distinct item as a cell.
const secretVersion = 1

var errSecret = errors.New("the saved items and secret do not give the messages that were sent")

func marshalSecret(seed lattice.Seed, q *question) []byte {
	secret := append([]byte{secretVersion}, seed[:]...)
	for _, member := range q.items {
		secret = dataset.AppendCell(secret, member.Item)
	}
	return secret
}

func parseSecret(secret []byte) (seed lattice.Seed, q *question, err error) {
	if len(secret) < 1+len(seed) || secret[0] != secretVersion {
		return seed, nil, errSecret
	}
	var keys []string
	for rest := secret[1+len(seed):]; len(rest) > 0; {
		cell, next, ok := dataset.CutCell(rest)
		if !ok || len(keys) == MaxItems {
			return seed, nil, errSecret
		}
		keys, rest = append(keys, string(cell)), next
	}
	if q, err = newQuestion(Rule{}, keys); err != nil || len(q.items) != len(keys) {
		return seed, nil, errSecret
	}
	return lattice.Seed(secret[1:]), q, nil
}

// openEvidence believes the saved items only if, with the seed, they give every input again.
func openEvidence(run []evidence.Exchange) (evidence.Account, error) {
	statements := make([]transcript.Statement, len(run))
	for i, x := range run {
		statements[i] = x.Statement
	}
	shards, err := parseLayouts(statements)
	if err != nil {
		return evidence.Account{}, err
	}
	var asked *question
	for i, x := range run {
		seed, q, err := parseSecret(x.Secret)
		if err != nil || asked != nil && !slices.Equal(q.inputs, asked.inputs) || !shards[i].replay(x, q, seed) {
			return evidence.Account{}, errSecret
		}
		asked = q
	}
	result, err := asked.answer(shards)
	if err != nil {
		return evidence.Account{}, err
	}
	return evidence.Account{
		Asked:    describe(fmt.Sprintf("which of these %d items are in the set", len(asked.items)), asked.items),
		Answered: describe(fmt.Sprintf("%d of them", len(result.Matches)), result.Matches),
	}, nil
}

func (c *conversation) replay(x evidence.Exchange, q *question, seed lattice.Seed) (same bool) {
	calls := 1 + protocol.Queries(protocol.Padded(len(q.inputs)))
	if len(x.Inputs) != calls || len(x.Outputs) != calls {
		return false
	}
	receiver, request := protocol.NewReceiver(c.layout, q.inputs, seed)
	same, sent := bytes.Equal(request, x.Inputs[0]), x.Inputs[1:]
	for query := range receiver.Queries(x.Outputs[0]) {
		same, sent = same && bytes.Equal(query, sent[0]), sent[1:]
	}
	c.receiver, c.verified = receiver, x.Outputs[1:]
	return same
}

func describe(title string, members []Member) string {
	var b strings.Builder
	b.WriteString(title)
	for _, member := range members {
		b.WriteString("\n" + safetext.Line(member.Item))
		for _, row := range member.Labels {
			fmt.Fprintf(&b, "\t%q", row)
		}
	}
	return b.String()
}
