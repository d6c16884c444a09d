package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/argos/argos/internal/web/httpwire"
)

// write sends a whole response, and gives up on a client that reads too slowly.
func (x *request) write(status int, mediaType string, parts ...[]byte) {
	x.w.Header().Set("Content-Type", mediaType)
	x.w.Header().Set("Content-Length", strconv.FormatInt(length(parts), 10))
	x.w.WriteHeader(status)
	for _, p := range parts {
		for chunk := range slices.Chunk(p, 4*stride) {
			_ = x.control.SetWriteDeadline(time.Now().Add(4 * x.server.slowClient))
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
	x.held = 0
	if size := length(parts); size > smallAnswer {
		if err := x.server.bytes.Take(x.client, size); err != nil {
			return err
		}
		x.held = size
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

// sendDone answers with no content, unless the backend returned an error.
func (x *request) sendDone(err error) error {
	if err != nil {
		return err
	}
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}

func sendJSON[T any](x *request, v T) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return x.send(httpwire.TypeJSON, body, []byte("\n"))
}
