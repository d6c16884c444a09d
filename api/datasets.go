package api

import (
	"cmp"
	"encoding/base64"
	"strconv"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

func (s *server) publications(x *request) error {
	name := x.name("name")
	if x.err != nil {
		return x.err
	}
	chain, err := s.backend.Publications(x.Context(), name)
	if err != nil {
		return err
	}
	return x.send(httpwire.TypeText, chain)
}

func (s *server) publish(x *request) (err error) {
	p := httpwire.Publish{Name: x.name("name"), Mode: cmp.Or(httpwire.Mode(x.query.Get("mode")), httpwire.ModeFull)}
	p.Commitment, p.Base = x.digest("commitment", true), x.digest("base", p.Mode == httpwire.ModeDelta)
	if x.err != nil {
		return x.err
	}
	if p.Publication, err = base64.StdEncoding.DecodeString(x.Header.Get(httpwire.HeaderPublication)); err != nil {
		return wire.Refuse(wire.Invalid, "the %s header must be base64", httpwire.HeaderPublication)
	}
	shards, err := strconv.ParseUint(cmp.Or(x.query.Get("shards"), "0"), 10, 32)
	if p.Shards = uint32(shards); err != nil {
		return wire.Refuse(wire.Invalid, "the parameter shards must be a whole number")
	}
	limit := s.maxDataset
	switch p.Mode {
	case httpwire.ModeFull, httpwire.ModeDelta:
	case httpwire.ModeRenew:
		limit = 0
	default:
		return wire.Refuse(wire.Invalid, "the parameter mode must be full, delta or renew")
	}
	body, err := x.body(limit)
	if err != nil {
		return err
	}
	return x.sendDone(s.backend.Publish(x.Context(), p, body))
}

func (s *server) unpublish(x *request) error {
	name := x.name("name")
	if x.err != nil {
		return x.err
	}
	return x.sendDone(s.backend.Unpublish(x.Context(), name))
}
