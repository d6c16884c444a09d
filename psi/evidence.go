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
		keys = append(keys, string(cell))
		rest = next
	}

	q, err = newQuestion(Rule{}, keys)
	if err != nil || len(q.items) != len(keys) {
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
	asked, err := replayAll(shards, run)
	if err != nil {
		return evidence.Account{}, err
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

// replayAll returns the one question that every shard was asked.
func replayAll(shards []*conversation, run []evidence.Exchange) (*question, error) {
	var asked *question
	for i, x := range run {
		seed, q, err := parseSecret(x.Secret)
		if err != nil {
			return nil, err
		}
		if asked != nil && !slices.Equal(q.inputs, asked.inputs) {
			return nil, errSecret
		}
		if !shards[i].replay(x, q, seed) {
			return nil, errSecret
		}
		asked = q
	}
	return asked, nil
}

// replay reports whether a question and a seed make exactly an exchange's inputs. If they do, c is
// as it was after that exchange.
func (c *conversation) replay(x evidence.Exchange, q *question, seed lattice.Seed) bool {
	calls := 1 + protocol.Queries(protocol.Padded(len(q.inputs)))
	if len(x.Inputs) != calls || len(x.Outputs) != calls {
		return false
	}
	receiver, request := protocol.NewReceiver(c.layout, q.inputs, seed)
	if !bytes.Equal(request, x.Inputs[0]) {
		return false
	}
	sent := x.Inputs[1:]
	for query := range receiver.Queries(x.Outputs[0]) {
		if !bytes.Equal(query, sent[0]) {
			return false
		}
		sent = sent[1:]
	}

	c.receiver = receiver
	c.verified = x.Outputs[1:]
	return true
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
