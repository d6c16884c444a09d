package psi

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/protocol"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// shardsAtOnce bounds the client's working memory when a set has many shards.
const shardsAtOnce = 16

// A conversation is the exchange with one shard.
type conversation struct {
	layout   protocol.Layout
	receiver *protocol.Receiver
	verified [][]byte // the replies to the queries
}

func newConversations(targets []*client.Target) ([]*conversation, error) {
	statements := make([]transcript.Statement, len(targets))
	for i, target := range targets {
		statements[i] = target.Statement()
	}
	return parseLayouts(statements)
}

// parseLayouts checks each shard's layout, and that together they hold the whole set.
func parseLayouts(statements []transcript.Statement) ([]*conversation, error) {
	var shards []*conversation
	var items uint64
	for _, statement := range statements {
		layout, err := protocol.ParseLayout(statement)
		if err != nil {
			return nil, failed(err)
		}
		shards = append(shards, &conversation{layout: layout})
		items += layout.Items
	}
	if len(shards) == 0 || items != shards[0].layout.Header.Records {
		return nil, failed(errors.New("the layout does not have the header's number of items"))
	}
	return shards, nil
}

func failed(err error) error { return fmt.Errorf("%w: %w", verifier.ErrFailed, err) }

// askAll puts the whole question to every shard.
func askAll(ctx context.Context, targets []*client.Target, shards []*conversation, q *question) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(shardsAtOnce)
	for i, shard := range shards {
		group.Go(func() error { return shard.ask(ctx, targets[i].Open(), q) })
	}
	return group.Wait()
}

// ask runs both rounds as one exchange. Whatever the server's replies hold, it sends the same number
// of messages, of the same sizes. It stops early only at a reply that is too long, since all are kept
// until the quote.
func (c *conversation) ask(ctx context.Context, x *client.Exchange, q *question) error {
	seed := lattice.NewSeed()
	receiver, request := protocol.NewReceiver(c.layout, q.inputs, seed)
	evaluated, err := x.Call(ctx, request)
	if err != nil {
		return err
	}

	var result *client.Result
	for query, last := range receiver.Queries(evaluated) {
		var reply []byte
		if last {
			result, err = x.Finish(ctx, query)
		} else {
			reply, err = x.Call(ctx, query)
		}
		if err != nil {
			return err
		}
		if len(reply) > c.layout.ReplySize(c.layout.MaxGroups()) {
			return failed(errors.New("a reply is longer than the layout allows"))
		}
	}

	if result.Inputs != nil { // the client keeps evidence
		result.Secret = marshalSecret(seed, q)
	}
	c.receiver = receiver
	c.verified = result.Outputs[1:]
	return nil
}
