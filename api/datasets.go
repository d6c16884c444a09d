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

func (s *server) publish(x *request) error {
	p, err := x.publishParameters()
	if err != nil {
		return err
	}
	limit := s.maxDataset
	if p.Mode == httpwire.ModeRenew {
		limit = 0
	}
	body, err := x.body(limit)
	if err != nil {
		return err
	}
	return x.sendDone(s.backend.Publish(x.Context(), p, body))
}

func (x *request) publishParameters() (httpwire.Publish, error) {
	p := httpwire.Publish{
		Name:       x.name("name"),
		Mode:       cmp.Or(httpwire.Mode(x.query.Get("mode")), httpwire.ModeFull),
		Commitment: x.digest("commitment"),
	}
	if p.Mode == httpwire.ModeDelta {
		p.Base = x.digest("base")
	} else {
		p.Base = x.optionalDigest("base")
	}
	if x.err != nil {
		return p, x.err
	}

	notes, err := base64.StdEncoding.DecodeString(x.Header.Get(httpwire.HeaderPublication))
	if err != nil {
		return p, wire.Refuse(wire.Invalid, "the %s header must be base64", httpwire.HeaderPublication)
	}
	p.Publication = notes

	shards, err := strconv.ParseUint(cmp.Or(x.query.Get("shards"), "0"), 10, 32)
	if err != nil {
		return p, wire.Refuse(wire.Invalid, "the parameter shards must be a whole number")
	}
	p.Shards = uint32(shards)

	switch p.Mode {
	case httpwire.ModeFull, httpwire.ModeDelta, httpwire.ModeRenew:
		return p, nil
	}
	return p, wire.Refuse(wire.Invalid, "the parameter mode must be full, delta or renew")
}

func (s *server) unpublish(x *request) error {
	name := x.name("name")
	if x.err != nil {
		return x.err
	}
	return x.sendDone(s.backend.Unpublish(x.Context(), name))
}
