package api

import (
	"cmp"
	"context"
	"os"
	"strconv"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const maxChallenge = 4 << 10

// ready has no rate limit, so requests that meet share one question to the backend.
// A damaged dataset must not make a load balancer drop the others, nor the publish that mends it.
func (s *server) ready(x *request) error {
	ready, _, _ := s.readiness.Do("", func() (any, error) {
		status, err := s.backend.Status(context.WithoutCancel(x.Context()))
		return err == nil && (status.Ready || status.Degraded), nil
	})
	if !ready.(bool) {
		return wire.Refuse(wire.Busy, "the server is not ready; `argos status` says why")
	}
	return x.send(httpwire.TypeText, []byte("ready\n"))
}

func (s *server) status(x *request) error {
	status, err := s.backend.Status(x.Context())
	if err != nil {
		return err
	}
	return sendJSON(x, status)
}

func (s *server) workers(x *request) error {
	status, err := s.backend.Status(x.Context())
	if err != nil {
		return err
	}
	list := httpwire.Workers{Workers: []httpwire.Worker{}}
	for _, w := range status.Workers {
		list.Workers = append(list.Workers, w.Worker)
	}
	return sendJSON(x, list)
}

// policy reads the file each time, so that a newer one needs no restart.
func (s *server) policy(x *request) error {
	if s.signedPolicy == "" {
		return wire.Refuse(wire.NotFound,
			"this server hands out no signed policy: its operator can give one with --signed-policy")
	}
	policy, err := os.ReadFile(s.signedPolicy)
	if err != nil {
		s.log.Error("cannot read the signed policy", "error", err)
		return wire.Refuse(wire.NotFound, "this server cannot read its signed policy")
	}
	return x.send(httpwire.TypeText, policy)
}

func (s *server) identity(x *request) error {
	return x.sendBytes(s.backend.Identity(x.Context(), x.query.Get("worker")))
}

func (s *server) eventLog(x *request) error {
	return x.sendBytes(s.backend.EventLog(x.Context(), x.query.Get("worker")))
}

func (s *server) activate(x *request) error {
	challenge, err := x.readAll(maxChallenge)
	if err != nil {
		return err
	}
	return x.sendBytes(s.backend.Activate(x.Context(), x.query.Get("worker"), challenge))
}

func (s *server) batches(x *request) error {
	from, err := strconv.ParseUint(cmp.Or(x.query.Get("from"), "0"), 10, 64)
	if err != nil {
		return wire.Refuse(wire.Invalid, "the parameter from must be a whole number, 0 or more")
	}
	return x.sendBytes(s.backend.Batches(x.Context(), from))
}
