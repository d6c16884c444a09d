package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

// Call sends an exchange's first call to any worker that holds its statement, and
// the rest to that worker, whose name the exchange's begins with.
func (g *gateway) Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error) {
	subject, err := g.subjectFor(call)
	if err != nil {
		return httpwire.Reply{}, err
	}

	req := request{Op: opCall, Client: client, Call: call}
	req.Call.Input = nil // it travels as the body
	resp, output, err := g.caller.ask(ctx, subject, req, call.Input)
	if errors.Is(err, nats.ErrNoResponders) {
		return httpwire.Reply{}, g.explain(ctx, call)
	}
	if err != nil {
		return httpwire.Reply{}, err
	}
	return httpwire.Reply{Exchange: resp.Exchange, Evidence: resp.Evidence, Output: output}, nil
}

func (g *gateway) subjectFor(call httpwire.Call) (string, error) {
	if call.Exchange != "" {
		return exchangeSubject(call.Exchange), nil
	}
	if call.Worker == "" {
		return openSubject(call.Service, call.Statement), nil
	}
	if err := g.checkWorker(call.Worker); err != nil {
		return "", err
	}
	return workerSubject(call.Worker), nil
}

func exchangeSubject(exchange string) string {
	worker, _, _ := strings.Cut(exchange, ".")
	return workerSubject(worker)
}

var errWorkerGone = wire.Refuse(wire.Gone, "the worker that held the exchange has gone")

// explain says why no worker listened for a call.
func (g *gateway) explain(ctx context.Context, call httpwire.Call) error {
	if call.Exchange != "" {
		return errWorkerGone
	}
	published, err := g.lookUp(ctx)
	if err != nil {
		return err
	}

	e := published[call.Service]
	up, down := g.roster.list()
	all := slices.Concat(up, down)
	for _, m := range all {
		for _, s := range m.loaded {
			replaced := e.served() && e.commitment() != s.commitment
			if s.service == call.Service && s.digest == call.Statement && !replaced {
				return wire.Refuse(wire.Busy, "no worker serves %s", describeShard(s.service, s.shard, s.shards))
			}
		}
	}
	if len(up) > 0 && !slices.Contains(serviceNames(published, all), call.Service) {
		return errUnknown(call.Service)
	}
	return wire.Refuse(wire.Gone, "%s has no version with that statement; fetch the present one", call.Service)
}

func (g *gateway) Abandon(ctx context.Context, exchange string) error {
	req := request{Op: opAbandon, Call: httpwire.Call{Exchange: exchange}}
	_, _, err := g.caller.ask(ctx, exchangeSubject(exchange), req, nil)
	if errors.Is(err, nats.ErrNoResponders) {
		return errWorkerGone
	}
	return err
}

// checkWorker also keeps a client's text out of subjects.
func (g *gateway) checkWorker(id string) error {
	up, _ := g.roster.list()
	if !slices.ContainsFunc(up, func(m member) bool { return m.Status.ID == id }) {
		return wire.Refuse(wire.NotFound, "the fleet has no worker named %.80q that is up", id)
	}
	return nil
}

// askWorker makes a request of one worker. An empty id means the only one.
func (g *gateway) askWorker(ctx context.Context, id string, req request, body []byte) ([]byte, error) {
	id, err := g.resolveWorker(id)
	if err != nil {
		return nil, err
	}
	_, result, err := g.caller.ask(ctx, workerSubject(id), req, body)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, wire.Refuse(wire.Busy, "worker %s has gone", id)
	}
	return result, err
}

func (g *gateway) resolveWorker(id string) (string, error) {
	if id != "" {
		return id, g.checkWorker(id)
	}
	up, _ := g.roster.list()
	switch len(up) {
	case 0:
		return "", errNoWorkers
	case 1:
		return up[0].Status.ID, nil
	}
	return "", wire.Refuse(wire.Invalid,
		"the fleet has %d workers: name one of those that `argos status` lists", len(up))
}
