package transport

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// callTimeout is above the server's own limits on queueing, work and quoting.
const callTimeout = 15 * time.Minute

// Services lists what the server offers.
func (c *Client) Services(ctx context.Context) ([]httpwire.Service, error) {
	listing, err := getJSON[httpwire.Listing](ctx, c, "v1/services")
	return listing.Services, err
}

// Service describes one service.
func (c *Client) Service(ctx context.Context, name string) (httpwire.Service, error) {
	if err := httpwire.CheckName(name); err != nil {
		return httpwire.Service{}, err
	}
	service, err := getJSON[httpwire.Service](ctx, c, "v1/services/"+name)
	return service, ifNotFound(err, ErrUnknownDataset)
}

// Workers lists the machines behind the server.
func (c *Client) Workers(ctx context.Context) ([]httpwire.Worker, error) {
	list, err := getJSON[httpwire.Workers](ctx, c, "v1/workers")
	return list.Workers, err
}

// Status returns the state of each machine and service.
func (c *Client) Status(ctx context.Context) (httpwire.Status, error) {
	return getJSON[httpwire.Status](ctx, c, "v1/status")
}

func (c *Client) workerQuery() url.Values {
	if c.Worker == "" {
		return url.Values{}
	}
	return url.Values{"worker": {c.Worker}}
}

// Identity returns the TPM's keys and certificates.
func (c *Client) Identity(ctx context.Context) ([]byte, error) {
	return c.document(ctx, Request{Method: http.MethodGet, Path: "v1/identity", Query: c.workerQuery()})
}

// Activate has the TPM answer a credential activation challenge.
func (c *Client) Activate(ctx context.Context, challenge []byte) ([]byte, error) {
	return c.document(ctx, Request{
		Method: http.MethodPost,
		Path:   "v1/identity/activate",
		Query:  c.workerQuery(),
		Body:   bytes.NewReader(challenge),
	})
}

// EventLog returns the firmware's event log, or a [wire.NotFound] refusal.
func (c *Client) EventLog(ctx context.Context) ([]byte, error) {
	return c.document(ctx, Request{Method: http.MethodGet, Path: "v1/identity/event-log", Query: c.workerQuery()})
}

// Policy returns the auditor's signed policy, or [ErrNoPolicy].
func (c *Client) Policy(ctx context.Context) ([]byte, error) {
	policy, err := c.document(ctx, Request{Method: http.MethodGet, Path: "v1/policy"})
	return policy, ifNotFound(err, ErrNoPolicy)
}

// Publications returns a dataset's chain of signed notes, oldest first.
func (c *Client) Publications(ctx context.Context, name string) ([]byte, error) {
	if err := httpwire.CheckName(name); err != nil {
		return nil, err
	}
	return c.document(ctx, Request{Method: http.MethodGet, Path: "v1/datasets/" + name + "/publications"})
}

// Probe runs an exchange of no calls with a service, and returns its receipt,
// which holds the caller's nonce and is not yet verified.
func (c *Client) Probe(ctx context.Context, service string, nonce transcript.Nonce) (*transcript.Receipt, error) {
	s, err := c.Service(ctx, service)
	if err != nil {
		return nil, err
	}
	if len(s.Statements) == 0 {
		return nil, Refused(wire.Refuse(wire.Busy, "%s is still loading", service))
	}
	r := &transcript.Receipt{Nonce: nonce}
	if err := r.Statement.UnmarshalBinary(s.Statements[0]); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}

	call := httpwire.Call{Service: service, Statement: r.Statement.Digest(), Nonce: nonce, Probe: true}
	reply, err := c.Call(ctx, call)
	if err != nil {
		return nil, err
	}
	if err := r.Evidence.UnmarshalBinary(reply.Evidence); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return r, nil
}

// Call makes one step of an exchange.
func (c *Client) Call(ctx context.Context, call httpwire.Call) (httpwire.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.Do(ctx, c.callRequest(call))
	if err != nil {
		return httpwire.Reply{}, ifNotFound(err, ErrUnknownDataset)
	}
	defer resp.Body.Close()

	reply, err := readReply(resp)
	if err != nil {
		return httpwire.Reply{}, err
	}
	if call.More && (httpwire.CheckName(reply.Exchange) != nil || len(reply.Evidence) > 0) {
		return httpwire.Reply{}, fmt.Errorf("%w: the server did not keep the exchange open", ErrMalformed)
	}
	return reply, nil
}

// readReply reads the framing that [httpwire.Reply] describes.
func readReply(resp *http.Response) (httpwire.Reply, error) {
	const lengthSize = 4
	body, err := readBody(resp, lengthSize+httpwire.MaxEvidence+wire.MaxMessage)
	if err != nil {
		return httpwire.Reply{}, err
	}
	if len(body) < lengthSize || uint64(binary.BigEndian.Uint32(body)) > uint64(len(body)-lengthSize) {
		return httpwire.Reply{}, fmt.Errorf("%w: the evidence is longer than the reply", ErrMalformed)
	}
	end := lengthSize + int(binary.BigEndian.Uint32(body))
	return httpwire.Reply{
		Exchange: resp.Header.Get(httpwire.HeaderExchange),
		Evidence: body[lengthSize:end],
		Output:   body[end:],
	}, nil
}

func (c *Client) callRequest(call httpwire.Call) Request {
	r := Request{Method: http.MethodPost, Body: bytes.NewReader(call.Input)}
	switch {
	case call.Exchange != "":
		r.Path = "v1/exchanges/" + call.Exchange
		r.Query = url.Values{}
	case call.Probe:
		r.Path = "v1/services/" + call.Service + "/probe"
		r.Query = c.openingQuery(call)
		r.Body = nil
	default:
		r.Path = "v1/services/" + call.Service + "/exchanges"
		r.Query = c.openingQuery(call)
	}
	if call.More {
		r.Query.Set("more", "true")
	}
	return r
}

// openingQuery returns the parameters of an exchange's first call.
func (c *Client) openingQuery(call httpwire.Call) url.Values {
	query := c.workerQuery()
	query.Set("statement", call.Statement.String())
	query.Set("nonce", hex.EncodeToString(call.Nonce[:]))
	if call.Keys != (transcript.Digest{}) {
		query.Set("keys", call.Keys.String())
	}
	if call.Upload {
		query.Set("upload", "true")
	}
	return query
}

// Abandon ends an open exchange without a receipt.
func (c *Client) Abandon(ctx context.Context, exchange string) error {
	_, err := c.document(ctx, Request{Method: http.MethodDelete, Path: "v1/exchanges/" + exchange})
	return err
}

// CheckAdmin fails if the server refuses the client's token for publishing. It asks
// with a request that names no commitment, which no server can carry out.
func (c *Client) CheckAdmin(ctx context.Context) error {
	_, err := c.document(ctx, Request{Method: http.MethodPut, Path: "v1/admin/datasets/-"})
	if errors.Is(err, ErrUnauthorized) {
		return err
	}
	return nil
}

// Publish changes a dataset, and returns once the change is durable and served.
// The body is sent only after the server has accepted the token.
func (c *Client) Publish(ctx context.Context, p httpwire.Publish, body io.Reader) error {
	if err := httpwire.CheckName(p.Name); err != nil {
		return err
	}
	r := Request{
		Method: http.MethodPut,
		Path:   "v1/admin/datasets/" + p.Name,
		Body:   body,
		Query:  url.Values{"mode": {string(p.Mode)}, "commitment": {p.Commitment.String()}},
		Header: http.Header{"Expect": {"100-continue"}},
	}
	if p.Mode == httpwire.ModeDelta {
		r.Query.Set("base", p.Base.String())
	}
	if p.Shards > 0 {
		r.Query.Set("shards", fmt.Sprint(p.Shards))
	}
	if len(p.Publication) > 0 {
		r.Header.Set(httpwire.HeaderPublication, base64.StdEncoding.EncodeToString(p.Publication))
	}
	resp, err := c.Do(ctx, r)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// Unpublish stops serving a published dataset and deletes the server's copy.
func (c *Client) Unpublish(ctx context.Context, name string) error {
	if err := httpwire.CheckName(name); err != nil {
		return err
	}
	_, err := c.document(ctx, Request{Method: http.MethodDelete, Path: "v1/admin/datasets/" + name})
	return ifNotFound(err, ErrUnknownDataset)
}

// Batches returns a page of the server's batch log, from the given number.
func (c *Client) Batches(ctx context.Context, from uint64) ([]byte, error) {
	query := url.Values{"from": {strconv.FormatUint(from, 10)}}
	return c.document(ctx, Request{Method: http.MethodGet, Path: "v1/batches", Query: query})
}
