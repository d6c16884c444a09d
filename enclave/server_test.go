package enclave

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// text is a dataset to which a delta appends, and which every call returns.
type text struct {
	content string
	live    *atomic.Int64 // versions and exchanges not yet closed
}

func (v *text) Statement() transcript.Statement {
	return transcript.Statement{Application: "text", Scheme: "1", Header: []byte(v.content)}
}

func (v *text) Open() Exchange {
	v.live.Add(1)
	return &text{v.content, v.live}
}

func (v *text) Close() error {
	v.content = "closed"
	v.live.Add(-1)
	return nil
}

func (v *text) Update(delta io.Reader) (Version, error) {
	more, err := io.ReadAll(io.LimitReader(delta, 8))
	switch {
	case err != nil:
		return nil, err
	case string(more) == "bad":
		return nil, errors.New("ill formed")
	case string(more) == "panic":
		panic("in loading")
	}
	v.live.Add(1)
	return &text{v.content + string(more), v.live}, nil
}

func (v *text) Call(_ context.Context, input []byte) ([]byte, error) {
	switch string(input) {
	case "panic":
		panic("secret input")
	case "keys":
		return nil, ErrKeysMissing
	case "bad":
		return nil, errors.New("too short")
	}
	return []byte(v.content), nil
}

type driver struct {
	*testing.T
	server *server
	live   atomic.Int64
}

func newDriver(t *testing.T) *driver {
	d := &driver{T: t}
	d.server = newServer((&text{live: &d.live}).Update)
	return d
}

func (d *driver) try(op wire.Op, handle, parent uint64, body string) (string, error) {
	reply, err := d.server.handle(d.Context(), wire.Request{Op: op, Handle: handle, Parent: parent, Body: []byte(body)})
	return string(reply), err
}

func (d *driver) do(op wire.Op, handle, parent uint64, body string) string {
	d.Helper()
	reply, err := d.try(op, handle, parent, body)
	if err != nil {
		d.Fatal(err)
	}
	return reply
}

func (d *driver) load(handle, parent uint64, content string) error {
	d.do(wire.OpLoad, handle, parent, "")
	if _, err := d.try(wire.OpWrite, handle, 0, content); err != nil {
		return err
	}
	_, err := d.try(wire.OpCommit, handle, 0, "")
	return err
}

func TestAnOpenExchangeKeepsItsVersion(t *testing.T) {
	d := newDriver(t)
	if err := d.load(1, 0, "old"); err != nil {
		t.Fatal(err)
	}
	if err := d.load(2, 1, "+new"); err != nil {
		t.Fatal(err)
	}
	d.do(wire.OpOpen, 3, 1, "")
	d.do(wire.OpDrop, 1, 0, "")
	d.do(wire.OpOpen, 4, 2, "")
	before := d.do(wire.OpCall, 3, 0, "")
	after := d.do(wire.OpCall, 4, 0, "")
	if before != "old" || after != "old+new" {
		t.Errorf("got %q and %q", before, after)
	}
	if _, err := d.try(wire.OpOpen, 5, 1, ""); wire.CodeOf(err) != wire.Gone {
		t.Errorf("a dropped version opens: %v", err)
	}
	for _, handle := range []uint64{2, 3, 4, 4} {
		d.do(wire.OpDrop, handle, 0, "")
	}
	if n := d.live.Load(); n != 0 {
		t.Errorf("%d things are left open", n)
	}
}

func TestFailedLoadsLeaveNothing(t *testing.T) {
	for content, code := range map[string]wire.Code{
		"bad":                wire.Invalid,
		"panic":              wire.Failed,
		"more than it reads": wire.Invalid,
	} {
		d := newDriver(t)
		if err := d.load(1, 0, content); wire.CodeOf(err) != code {
			t.Errorf("%s: %v", content, err)
		}
		if content != "more than it reads" {
			continue
		}
		if _, err := d.try(wire.OpCommit, 1, 0, ""); err == nil {
			t.Error("a load commits after a refused write")
		}
		d.do(wire.OpDrop, 1, 0, "")
		if d.live.Load() != 0 {
			t.Error("the version was not closed")
		}
	}
}

func TestErrorsBecomeRefusals(t *testing.T) {
	d := newDriver(t)
	if err := d.load(1, 0, "data"); err != nil {
		t.Fatal(err)
	}
	d.do(wire.OpOpen, 2, 1, "")
	for input, code := range map[string]wire.Code{"panic": wire.Failed, "keys": wire.KeysMissing, "bad": wire.Invalid} {
		_, err := d.try(wire.OpCall, 2, 0, input)
		if wire.CodeOf(err) != code || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", input, err)
		}
	}
}
