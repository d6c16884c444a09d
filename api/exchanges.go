package api

import (
	"encoding/binary"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

func (s *server) listServices(x *request) error {
	services, err := s.backend.Services(x.Context())
	if err != nil {
		return err
	}
	return sendJSON(x, httpwire.Listing{Services: services})
}

func (s *server) getService(x *request) error {
	name := x.name("name")
	if x.err != nil {
		return x.err
	}
	services, err := s.backend.Services(x.Context())
	if err != nil {
		return err
	}
	var names []string
	for _, service := range services {
		if service.Name == name {
			return sendJSON(x, service)
		}
		names = append(names, service.Name)
	}
	return wire.Refuse(wire.NotFound, "the server has no dataset or application named %q; it has %q", name, names)
}

func (x *request) opening() httpwire.Call {
	return httpwire.Call{
		Service: x.name("name"), Worker: x.query.Get("worker"),
		Statement: x.digest("statement", true), Nonce: transcript.Nonce(x.digest("nonce", true)),
	}
}

func (s *server) open(x *request) error {
	call := x.opening()
	call.More, call.Keys, call.Upload = x.flag("more"), x.digest("keys", false), x.flag("upload")
	return s.call(x, call, wire.MaxMessage)
}

func (s *server) probe(x *request) error {
	call := x.opening()
	call.Probe = true
	return s.call(x, call, 0)
}

func (s *server) resume(x *request) error {
	return s.call(x, httpwire.Call{Exchange: x.name("exchange"), More: x.flag("more")}, wire.MaxMessage)
}

func (s *server) call(x *request, call httpwire.Call, limit int64) (err error) {
	if x.err != nil {
		return x.err
	}
	if call.Input, err = x.readAll(limit); err != nil {
		return err
	}
	reply, err := s.backend.Call(x.Context(), x.client, call)
	if err != nil {
		return err
	}
	if reply.Exchange != "" {
		x.w.Header().Set(httpwire.HeaderExchange, reply.Exchange)
	}
	return x.send(httpwire.TypeBinary, binary.BigEndian.AppendUint32(nil, uint32(len(reply.Evidence))), reply.Evidence, reply.Output)
}

func (s *server) abandon(x *request) error {
	name := x.name("exchange")
	if x.err != nil {
		return x.err
	}
	return x.sendDone(s.backend.Abandon(x.Context(), name))
}
