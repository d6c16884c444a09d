package pir

import (
	"fmt"
	"strings"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/pir/internal/request"
)

// listStandIn is looked up in place of an invalid key. Every kind of list takes it.
const listStandIn = "0.0.0.0"

// newListLookup asks a list of networks or domains about keys. Each costs one lookup by index, of the
// page that the header's directory gives it.
func newListLookup(h dataset.Header, keys []string) (*keyLookup, error) {
	list, err := match.Open(h)
	if err != nil {
		return nil, failed(err)
	}
	standIn, err := list.Question(listStandIn)
	if err != nil {
		return nil, err
	}
	l := newQuestions(keys, list.Question, standIn)
	l.list = list
	return l, nil
}

// readPages cannot fail, whatever the pages hold.
func (l *keyLookup) readPages(answer *Answer, pages [][]byte) {
	answer.KeyColumn = l.list.KeyName()
	answer.Matches = make([]string, len(pages))
	for i, page := range pages {
		hit := l.list.Find(l.questions[i], page)
		answer.Entries[i].Rows = hit.Rows
		answer.Matches[i] = hit.Match
	}
	for _, skipped := range l.invalid {
		answer.Matches[skipped.Position] = ""
	}
}

// describeList is [describe] for a list, whose values are pages.
func describeList(r *request.Request, pages [][]byte) (evidence.Account, error) {
	list, err := match.Open(r.Header)
	if err != nil {
		return evidence.Account{}, err
	}
	var asked, answered []string
	for i, page := range pages {
		key, err := list.Key(r.Questions[i])
		if err != nil {
			return evidence.Account{}, err
		}
		question := fmt.Sprintf("key %q", key)
		asked = append(asked, question)

		hit := list.Find(r.Questions[i], page)
		if hit.Rows == nil {
			answered = append(answered, question+": not found")
			continue
		}
		found := fmt.Sprintf("%s: found in %q", question, hit.Match)
		answered = append(answered, describeRows(r.Header, found, hit.Rows))
	}
	return evidence.Account{Asked: strings.Join(asked, "\n"), Answered: strings.Join(answered, "\n")}, nil
}
