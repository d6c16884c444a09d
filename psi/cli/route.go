package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/psi"
)

type matchRequest struct {
	Items []*string `json:"items"`
	// Hashes are SHA-1 hashes of passwords, so that those need not reach the proxy.
	Hashes []*string `json:"hashes"`
}

// A matchedItem is an item of the request that is in the set.
type matchedItem struct {
	Item   string              `json:"item"`
	Index  int                 `json:"index"`
	Labels []map[string]string `json:"labels,omitempty"`
}

// match is the proxy's route.
func match(ctx context.Context, c *client.Client, name string, request matchRequest) ([]matchedItem, error) {
	if (request.Items == nil) == (request.Hashes == nil) {
		return nil, errors.New(`give either "items" or "hashes", a list of strings`)
	}
	field, given, ask := "items", request.Items, psi.Match
	if request.Hashes != nil {
		field, given, ask = "hashes", request.Hashes, psi.MatchHashes
	}
	items, err := proxy.Values(field, given)
	if err != nil {
		return nil, err
	}

	result, err := ask(ctx, c, name, items)
	if bad, ok := errors.AsType[*psi.ItemError](err); ok {
		return nil, fmt.Errorf("%s[%d]: %w", field, bad.Index, bad.Err)
	}
	if err != nil {
		return nil, err
	}
	return matchedItems(items, result), nil
}

// matchedItems lists the matches in the request's order, with each repeat of an item.
func matchedItems(items []string, result *psi.Result) []matchedItem {
	matched := []matchedItem{}
	for _, member := range result.Matches {
		var labels []map[string]string
		for _, row := range member.Labels {
			labels = append(labels, cmdenv.ByColumn(result.Columns, row))
		}
		for _, index := range append(member.Repeats, member.Index) {
			matched = append(matched, matchedItem{Item: items[index], Index: index, Labels: labels})
		}
	}
	slices.SortFunc(matched, func(a, b matchedItem) int { return a.Index - b.Index })
	return matched
}
