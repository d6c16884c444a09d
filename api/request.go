package api

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	// stride is how much of a body a client must send, or take, within the
	// slow-client timeout: by default 6.4 KiB a second.
	stride = 64 << 10
	// A body's buffer starts at firstBuffer and grows by growth, so that a client
	// holds memory in proportion to what it has really sent.
	firstBuffer = 256 << 10
	growth      = 16
	// smallAnswer fits a socket's buffer, so a slow reader does not hold it.
	smallAnswer = 4 << 10
)

// A request is one request on its way through a route.
type request struct {
	*http.Request
	w       http.ResponseWriter
	control *http.ResponseController
	server  *server
	query   url.Values
	client  string
	// onlyPublic means that the client lacks the token that other services need.
	onlyPublic bool
	held       int64 // of the budget of bytes in flight
	err        error // the first malformed parameter
}

// digest returns a parameter of 64 hexadecimal digits. Like the other readers of
// parameters, it leaves its error in x.err, which the handler checks once.
func (x *request) digest(name string) transcript.Digest {
	d, err := transcript.ParseDigest(x.query.Get(name))
	if err != nil {
		x.malformed(wire.Refuse(wire.Invalid, "the parameter %s must be 64 hexadecimal digits", name))
	}
	return d
}

// optionalDigest returns zero for a parameter that is absent.
func (x *request) optionalDigest(name string) transcript.Digest {
	if !x.query.Has(name) {
		return transcript.Digest{}
	}
	return x.digest(name)
}

func (x *request) flag(name string) bool {
	value := x.query.Get(name)
	if x.query.Has(name) && value != "true" && value != "false" {
		x.malformed(wire.Refuse(wire.Invalid, "the parameter %s must be true or false", name))
	}
	return value == "true"
}

// name returns a part of the path.
func (x *request) name(key string) string {
	name := x.PathValue(key)
	if err := httpwire.CheckName(name); err != nil {
		x.malformed(err)
	}
	return name
}

func (x *request) malformed(err error) {
	if x.err == nil {
		x.err = err
	}
}

// A bodyReader refuses a body that is too long, too slow or cut short.
type bodyReader struct {
	x            *request
	limit        int64
	read         int64
	nextDeadline int64 // reading this much earns a new deadline
}

func (x *request) body(limit int64) (*bodyReader, error) {
	if x.ContentLength > limit {
		return nil, wire.Refuse(wire.TooLarge,
			"a body of %d bytes is over this route's limit of %d", x.ContentLength, limit)
	}
	return &bodyReader{x: x, limit: limit}, nil
}

func (b *bodyReader) Read(p []byte) (int, error) {
	x := b.x
	if b.read >= b.nextDeadline {
		b.nextDeadline = b.read + stride
		_ = x.control.SetReadDeadline(time.Now().Add(x.server.slowClient))
	}
	n, err := x.Body.Read(p)
	b.read += int64(n)
	switch {
	case b.read > b.limit:
		return 0, wire.Refuse(wire.TooLarge, "the body is over this route's limit of %d bytes", b.limit)
	case err == nil:
		return n, nil
	case err == io.EOF:
		_ = x.control.SetReadDeadline(time.Time{}) // or it would cancel the request
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, wire.Refuse(wire.TooSlow,
			"the body is too slow: each %d bytes must arrive within %v", stride, x.server.slowClient)
	}
	return n, wire.Refuse(wire.Invalid, "the body is truncated after %d bytes", b.read)
}

// readAll reads the body into memory that counts against the client's budget.
func (x *request) readAll(limit int64) ([]byte, error) {
	body, err := x.body(limit)
	if err != nil {
		return nil, err
	}
	size := limit
	if x.ContentLength >= 0 {
		size = x.ContentLength
	}

	var data []byte
	for {
		if len(data) == cap(data) {
			data, err = x.grow(data, size+1) // one byte more, to meet the end
			if err != nil {
				return nil, err
			}
		}
		n, err := body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// grow enlarges a full buffer, to at most limit bytes, if the client's budget allows.
func (x *request) grow(data []byte, limit int64) ([]byte, error) {
	have := int64(len(data))
	want := min(max(firstBuffer, growth*have), limit)
	more := want - have
	if err := x.server.bytes.Take(x.client, more); err != nil {
		return nil, err
	}
	x.held += more
	return slices.Grow(data, int(more)), nil
}
