package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/pir"
)

type checkRequest struct {
	Passwords []*string `json:"passwords"`
	Hashes    []*string `json:"hashes"`
}

// A checkResult has an element for each password, in order, and repeats none of them.
type checkResult struct{ answer *pir.PasswordAnswer }

func (r checkResult) Notes() []string { return notesOnMisses(r.answer) }

func (r checkResult) MarshalJSON() ([]byte, error) {
	results := make([]jsonCheck, len(r.answer.Breached))
	for i, breached := range r.answer.Breached {
		results[i].Breached = breached
	}
	return json.Marshal(results)
}

// checkRoute is "argos pir check" for the proxy.
func checkRoute(ctx context.Context, c *client.Client, name string, request checkRequest) (checkResult, error) {
	hasHashes := len(request.Hashes) > 0
	if hasPasswords := len(request.Passwords) > 0; hasPasswords == hasHashes {
		return checkResult{}, errors.New(`give either "passwords" or "hashes", a list of strings`)
	}
	field, list, check := "passwords", request.Passwords, pir.CheckPasswords
	if hasHashes {
		field, list, check = "hashes", request.Hashes, pir.CheckHashes
	}
	texts, err := proxy.Values(field, list)
	if err != nil {
		return checkResult{}, err
	}
	answer, err := check(ctx, c, name, texts...)
	if bad, ok := errors.AsType[*pir.KeyError](err); ok {
		return checkResult{}, fmt.Errorf("%s[%d]: %w", field, bad.Position, bad.Err)
	}
	return checkResult{answer}, err
}
