package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	// stride is how much of a body a client must send, or take, within the server's
	// patience: by default 6.4 KiB a second.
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
	held    int64 // of the budget of bytes in flight
	err     error // the first malformed parameter
}

// digest returns a parameter of 64 hexadecimal digits.
func (x *request) digest(name string, required bool) transcript.Digest {
	if !required && !x.query.Has(name) {
		return transcript.Digest{}
	}
	d, err := transcript.ParseDigest(x.query.Get(name))
	if err != nil && x.err == nil {
		x.err = wire.Refuse(wire.Invalid, "the parameter %s must be 64 hexadecimal digits", name)
	}
	return d
}

func (x *request) flag(name string) bool {
	value := x.query.Get(name)
	if x.query.Has(name) && value != "true" && value != "false" && x.err == nil {
		x.err = wire.Refuse(wire.Invalid, "the parameter %s must be true or false", name)
	}
	return value == "true"
}

// name returns a part of the path.
func (x *request) name(key string) string {
	name := x.PathValue(key)
	if x.err == nil {
		x.err = httpwire.CheckName(name)
	}
	return name
}

// A bodyReader refuses a body that is too long, too slow or cut short.
type bodyReader struct {
	x                 *request
	limit, read, mark int64 // reaching mark earns a new deadline
}

func (x *request) body(limit int64) (*bodyReader, error) {
	if x.ContentLength > limit {
		return nil, wire.Refuse(wire.TooLarge, "a body of %d bytes is over this route's limit of %d", x.ContentLength, limit)
	}
	return &bodyReader{x: x, limit: limit}, nil
}

func (b *bodyReader) Read(p []byte) (int, error) {
	x := b.x
	if b.read >= b.mark {
		b.mark = b.read + stride
		_ = x.control.SetReadDeadline(time.Now().Add(x.server.patience))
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
		return n, wire.Refuse(wire.TooSlow, "the body is too slow: each %d bytes must arrive within %v", stride, x.server.patience)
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
			more := min(max(firstBuffer, growth*int64(len(data))), size+1) - int64(len(data)) // one more, to meet the end
			if err := x.server.bytes.Take(x.client, more); err != nil {
				return nil, err
			}
			x.held += more
			data = slices.Grow(data, int(more))
		}
		n, err := body.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// write sends a whole response, and gives up on a client that reads too slowly.
func (x *request) write(status int, mediaType string, parts ...[]byte) {
	x.w.Header().Set("Content-Type", mediaType)
	x.w.Header().Set("Content-Length", strconv.FormatInt(length(parts), 10))
	x.w.WriteHeader(status)
	for _, p := range parts {
		for chunk := range slices.Chunk(p, 4*stride) {
			_ = x.control.SetWriteDeadline(time.Now().Add(4 * x.server.patience))
			if _, err := x.w.Write(chunk); err != nil {
				return
			}
		}
	}
}

func length(parts [][]byte) (size int64) {
	for _, p := range parts {
		size += int64(len(p))
	}
	return size
}

// send counts the answer against the client's budget, in place of the body,
// since a slow reader keeps it in memory.
func (x *request) send(mediaType string, parts ...[]byte) error {
	x.server.bytes.Add(x.client, -x.held)
	if x.held = 0; length(parts) > smallAnswer {
		if err := x.server.bytes.Take(x.client, length(parts)); err != nil {
			return err
		}
		x.held = length(parts)
	}
	x.write(http.StatusOK, mediaType, parts...)
	return nil
}

// sendBytes answers with what a backend returned.
func (x *request) sendBytes(data []byte, err error) error {
	if err != nil {
		return err
	}
	return x.send(httpwire.TypeBinary, data)
}

func (x *request) sendDone(err error) error {
	if err == nil {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func sendJSON[T any](x *request, v T) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return x.send(httpwire.TypeJSON, body, []byte("\n"))
}
