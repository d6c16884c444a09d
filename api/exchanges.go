package api

import (
	"encoding/binary"
	"slices"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// visibleServices keeps the others' statements from a caller who may use only the public services.
func (s *server) visibleServices(x *request) ([]httpwire.Service, error) {
	services, err := s.backend.Services(x.Context())
	if err != nil || !x.onlyPublic {
		return services, err
	}
	private := func(service httpwire.Service) bool { return !slices.Contains(s.public, service.Name) }
	return slices.DeleteFunc(slices.Clone(services), private), nil
}

func (s *server) listServices(x *request) error {
	services, err := s.visibleServices(x)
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
	services, err := s.visibleServices(x)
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

// opening reads the parameters that every first call has.
func (x *request) opening() httpwire.Call {
	return httpwire.Call{
		Service:   x.name("name"),
		Worker:    x.query.Get("worker"),
		Statement: x.digest("statement"),
		Nonce:     transcript.Nonce(x.digest("nonce")),
	}
}

func (s *server) open(x *request) error {
	call := x.opening()
	call.More = x.flag("more")
	call.Keys = x.optionalDigest("keys")
	call.Upload = x.flag("upload")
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

// call takes the body, of at most limit bytes, as the call's input. It answers with
// the evidence's length in four bytes, the evidence and the output.
func (s *server) call(x *request, call httpwire.Call, limit int64) error {
	if x.err != nil {
		return x.err
	}
	input, err := x.readAll(limit)
	if err != nil {
		return err
	}
	call.Input = input

	reply, err := s.backend.Call(x.Context(), x.client, call)
	if err != nil {
		return err
	}
	if reply.Exchange != "" {
		x.w.Header().Set(httpwire.HeaderExchange, reply.Exchange)
	}
	evidenceLength := binary.BigEndian.AppendUint32(nil, uint32(len(reply.Evidence)))
	return x.send(httpwire.TypeBinary, evidenceLength, reply.Evidence, reply.Output)
}

func (s *server) abandon(x *request) error {
	name := x.name("exchange")
	if x.err != nil {
		return x.err
	}
	return x.sendDone(s.backend.Abandon(x.Context(), name))
}
