package fhe

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/attest/evidence"
)

// openSearch believes a saved question only if it makes the attested inputs again, byte for byte.
func openSearch(run []evidence.Exchange) (evidence.Account, error) {
	d, err := describeVectors(run[0].Statement)
	if err != nil {
		return evidence.Account{}, err
	}
	question, err := vectors.ParseQuestion(run[0].Secret, d.Dimension)
	if err != nil {
		return evidence.Account{}, err
	}
	search, err := vectors.NewSearch(d, len(run), question)
	if err != nil {
		return evidence.Account{}, err
	}

	var outputs [][][]byte
	for shard, x := range run {
		if int(x.Statement.Shard) != shard || int(x.Statement.Shards) != len(run) {
			return evidence.Account{}, errors.New("the exchanges are not one for each shard, in order")
		}
		if !searchWasSent(search, shard, x.Inputs) {
			return evidence.Account{}, errors.New("the saved search is not the one that was sent")
		}
		outputs = append(outputs, x.Outputs)
	}
	hits, err := search.Decrypt(outputs)
	if err != nil {
		return evidence.Account{}, err
	}
	return searchAccount(question, hits), nil
}

func searchWasSent(search *vectors.Search, shard int, inputs [][]byte) bool {
	for call := range search.Calls(shard) {
		if len(inputs) == 0 || !bytes.Equal(call.Input, inputs[0]) {
			return false
		}
		inputs = inputs[1:]
	}
	return len(inputs) == 0
}

func searchAccount(q vectors.Question, hits [][]vectors.Hit) evidence.Account {
	var asked, answered []string
	for i, query := range q.Queries {
		asked = append(asked, fmt.Sprintf("query %d: the top %d by %v for %v", i, q.Top, q.Metric, query))
		for _, hit := range hits[i] {
			answered = append(answered, fmt.Sprintf("query %d: index %d, score %g", i, hit.Index, hit.Score))
		}
	}
	return evidence.Account{Asked: strings.Join(asked, "\n"), Answered: strings.Join(answered, "\n")}
}
