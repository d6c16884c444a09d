package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/psi/internal/protocol"
)

type exchange struct {
	version *version
	// allowed is the number of queries, and zero before the OPRF round.
	allowed, answered int
}

func (x *exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	if x.allowed == 0 {
		return x.evaluate(ctx, input)
	}
	if x.answered == x.allowed {
		return nil, errors.New("more queries than the OPRF round allows")
	}
	table := x.answered % cuckoo.Tables
	x.answered++
	return x.version.tables.answer(table, input)
}

// evaluate is the only use of the key on a client's behalf, so a quota can charge by the size of
// an exchange's first input. No query has the size of a request.
func (x *exchange) evaluate(ctx context.Context, request []byte) ([]byte, error) {
	items := len(request) / oprf.ElementSize
	if items > protocol.MaxItems || items != protocol.Padded(items) {
		return nil, fmt.Errorf("an exchange starts with an OPRF request of a padded size, not with %d bytes",
			len(request))
	}

	// The largest request is 64 MB and many seconds of work, so it is answered in place and in parts.
	for part := range slices.Chunk(request, batchSize*oprf.ElementSize) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		evaluated, err := x.version.key.BlindEvaluate(part)
		if err != nil {
			return nil, err
		}
		copy(part, evaluated)
	}
	x.allowed = protocol.Queries(items)
	return request, nil
}
