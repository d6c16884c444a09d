package fleet

import (
	"context"
	"io"

	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

// ownPort is what a worker serves over HTTP: its own services, which only the fleet changes.
type ownPort struct {
	*server.Machine
	worker *worker
}

var errNotGateway = wire.Refuse(wire.Forbidden, "this is a worker of a fleet: change datasets at one of its gateways")

func (ownPort) Publish(context.Context, httpwire.Publish, io.Reader) error { return errNotGateway }

func (ownPort) Unpublish(context.Context, string) error { return errNotGateway }

func (p ownPort) Publications(ctx context.Context, name string) ([]byte, error) {
	published, err := p.worker.conn.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	if e := published[name]; e.served() {
		return p.worker.conn.readChain(ctx, e)
	}
	return p.Machine.Publications(ctx, name)
}

// Status is ready only once the worker has its shard of each published dataset.
func (p ownPort) Status(ctx context.Context) (httpwire.Status, error) {
	status, err := p.Machine.Status(ctx)
	status.Workers = []httpwire.WorkerStatus{p.worker.describe().Status}
	status.Degraded = false // a worker fetches a damaged dataset again
	status.Ready = status.Ready && p.worker.joined.Load() && p.worker.conn.nc.IsConnected()
	for _, s := range status.Workers[0].Services {
		status.Ready = status.Ready && s.Ready
	}
	return status, err
}
