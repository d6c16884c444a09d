// Package psi finds which of a client's items are in a server's private set.
//
// Call [Match]. The server learns only a padded number of items. The client learns which of them
// are members, their labels if the set has labels, and the set's public header. Nothing is
// decrypted until the evidence shows that the enclave named by the policy answered from the
// committed set.
//
// A member is missed, or a stranger taken for one, with probability at most 2^-40 an exchange.
package psi

import (
	"context"
	"fmt"

	"github.com/argos/argos/client"
	"github.com/argos/argos/psi/internal/protocol"
)

// MaxItems is the most distinct items in one match.
const MaxItems = protocol.MaxItems

// ErrUnplaced reports that an item could not be looked up, which happens by chance in fewer than
// one match in 2^46 for each shard. The server cannot tell, unless you ask again at once.
var ErrUnplaced = protocol.ErrUnplaced

// A Result is a verified intersection.
type Result struct {
	// Columns names the cells of a label. It is empty if the set has no labels.
	Columns []string
	// Matches are in the order of the client's items.
	Matches []Member
	// Skipped lists the items that [MatchValid] left out.
	Skipped []ItemError
}

// A Member is an item that is in the server's set.
type Member struct {
	// Item is the item as it was given, at position Index.
	Item  string
	Index int
	// Repeats are the later positions of items with the same normal form.
	Repeats []int
	// Labels has one row, with a cell for each column, or several if the set keeps duplicates. It is
	// empty if the set has no labels.
	Labels [][]string
}

// An ItemError reports an item that has no normal form under the set's rule. It does not quote the
// item, which may be a password.
type ItemError struct {
	Index int
	Err   error
}

func (e *ItemError) Error() string { return fmt.Sprintf("item %d: %v", e.Index, e.Err) }
func (e *ItemError) Unwrap() error { return e.Err }

// Match returns those of the items that are in the named dataset. It normalises them by the rule
// that the dataset commits to: for a list of password hashes, give the passwords themselves.
//
// An item that cannot be normalised gives an [*ItemError], before any item is sent. Other errors
// are those of [client.Client.Run], and [ErrUnplaced].
func Match(ctx context.Context, c *client.Client, dataset string, items []string) (*Result, error) {
	return match(ctx, c, dataset, &selection{items: items, normalizer: byRule})
}

// MatchValid is [Match] for items of which some may have no normal form, as in an address book. It
// leaves those out, and lists them in [Result.Skipped].
func MatchValid(ctx context.Context, c *client.Client, dataset string, items []string) (*Result, error) {
	return match(ctx, c, dataset, &selection{items: items, normalizer: byRule, skipInvalid: true})
}

// MatchHashes is [Match] against a list of password hashes, for a caller who has the passwords'
// SHA-1 hashes, in hexadecimal of either case. It refuses any other dataset.
func MatchHashes(ctx context.Context, c *client.Client, dataset string, hashes []string) (*Result, error) {
	return match(ctx, c, dataset, &selection{items: hashes, normalizer: asHashes})
}

func match(ctx context.Context, c *client.Client, dataset string, mine *selection) (*Result, error) {
	result, err := MatchNormalized(ctx, c, dataset, mine.keys)
	if err != nil {
		return nil, err
	}
	mine.restore(result)
	return result, nil
}

// A Rule says how a set's items were normalised.
type Rule struct {
	// Name is "" for none, "lower", "email", "phone", or "hibp" for SHA-1 in upper-case hexadecimal.
	Name string
	// Region is the country of a phone number that is written without one.
	Region string
}

// MatchNormalized is [Match] for items that are already in normal form, which it does not check.
// It calls items with the dataset's rule, and again only if the rule changes meanwhile.
func MatchNormalized(
	ctx context.Context, c *client.Client, dataset string, items func(Rule) ([]string, error),
) (*Result, error) {
	var (
		mine   *question
		shards []*conversation
	)
	err := c.Run(ctx, protocol.Application, dataset, func(targets []*client.Target) (err error) {
		shards, err = newConversations(targets)
		if err != nil {
			return err
		}
		header := shards[0].layout.Header
		rule := Rule{Name: header.Normalize, Region: header.Region}
		if mine == nil || mine.rule != rule {
			keys, err := items(rule)
			if err != nil {
				return err
			}
			mine, err = newQuestion(rule, keys)
			if err != nil {
				return err
			}
		}
		return askAll(ctx, targets, shards, mine)
	})
	if err != nil {
		return nil, err
	}
	// Outside Run, so that nothing which decryption finds can lead to another request.
	return mine.answer(shards)
}
