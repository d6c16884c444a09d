package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

// A message has JSON in headerHead, and bytes. Those are its payload or, if they
// do not fit, the blob that headerBody names.
const (
	headerHead = "Argos-Head"
	headerBody = "Argos-Body"
	headerRoom = 256 // for the headers' names and framing
)

type operation string

const (
	opCall     operation = "call"
	opAbandon  operation = "abandon"
	opIdentity operation = "identity"
	opActivate operation = "activate"
	opEventLog operation = "event-log"
	opChain    operation = "chain"  // of a dataset that is not published
	opStage    operation = "stage"  // load Next beside the present version
	opSettle   operation = "settle" // the catalog has the last word on Dataset
)

// A request goes from a gateway to a worker.
type request struct {
	Op      operation     `json:"op"`
	Client  string        `json:"client,omitempty"`
	Call    httpwire.Call `json:"call,omitzero"` // without its input
	Dataset string        `json:"dataset,omitempty"`
	Next    entry         `json:"next,omitzero"`
}

// A response ends a request.
type response struct {
	Refusal  *wire.Refusal `json:"refusal,omitempty"`
	Exchange string        `json:"exchange,omitempty"`
	Evidence []byte        `json:"evidence,omitempty"`
}

// pack makes a message, and stores its body as a blob if that does not fit.
func pack[Head request | response](
	ctx context.Context, c *conn, subject string, head Head, body []byte,
) (*nats.Msg, error) {
	text, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	m := &nats.Msg{Subject: subject, Header: nats.Header{headerHead: {string(text)}}, Data: body}
	if int64(len(text)+len(body)+headerRoom) <= c.nc.MaxPayload() {
		return m, nil
	}

	name := rand.Text()
	m.Header.Set(headerBody, name)
	m.Data = nil
	if err := c.bodies.write(ctx, name, bytes.NewReader(body)); err != nil {
		c.dropBody(m)
		return nil, err
	}
	return m, nil
}

// unpack reads a message, and deletes its blob if it has one.
func unpack[Head request | response](ctx context.Context, c *conn, m *nats.Msg) (head Head, body []byte, err error) {
	if err := json.Unmarshal([]byte(m.Header.Get(headerHead)), &head); err != nil {
		return head, nil, wire.Refuse(wire.Failed, "a message on NATS is not the fleet's: %v", err)
	}
	name := m.Header.Get(headerBody)
	if name == "" {
		return head, m.Data, nil
	}
	if err := httpwire.CheckName(name); err != nil {
		return head, nil, err
	}

	defer c.dropBody(m)
	body, err = c.bodies.readAll(ctx, name)
	if err != nil {
		return head, nil, wire.AsRefusal(err, wire.Busy)
	}
	return head, body, nil
}

// dropBody deletes a message's blob, if it has one. Should that fail, the blob expires.
func (c *conn) dropBody(m *nats.Msg) {
	if name := m.Header.Get(headerBody); name != "" && httpwire.CheckName(name) == nil {
		go func() { _ = c.bodies.purge(context.Background(), name) }()
	}
}
