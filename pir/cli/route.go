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

type lookupRequest struct {
	Keys      []*string `json:"keys"`
	Indexes   []*uint64 `json:"indexes"`
	ShowMatch bool      `json:"show_match"`
}

// lookUp is the proxy's route. Its result is what "argos pir get --json" prints.
func lookUp(ctx context.Context, c *client.Client, name string, request lookupRequest) (json.RawMessage, error) {
	hasKeys := len(request.Keys) > 0
	hasIndexes := len(request.Indexes) > 0
	if hasKeys == hasIndexes {
		return nil, errors.New(`give either "keys", a list of strings, or "indexes", a list of numbers`)
	}
	if hasIndexes {
		return lookUpIndexes(ctx, c, name, request.Indexes)
	}
	return lookUpKeys(ctx, c, name, request)
}

func lookUpKeys(ctx context.Context, c *client.Client, name string, request lookupRequest) (json.RawMessage, error) {
	keys, err := proxy.Values("keys", request.Keys)
	if err != nil {
		return nil, err
	}
	answer, err := pir.Get(ctx, c, name, keys...)
	if bad, ok := errors.AsType[*pir.KeyError](err); ok {
		return nil, fmt.Errorf("keys[%d]: %w", bad.Position, bad.Err)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(jsonEntries(answer, request.ShowMatch))
}

func lookUpIndexes(ctx context.Context, c *client.Client, name string, list []*uint64) (json.RawMessage, error) {
	indexes, err := proxy.Values("indexes", list)
	if err != nil {
		return nil, err
	}
	answer, err := pir.GetIndex(ctx, c, name, indexes...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(jsonRecords(indexes, answer))
}
