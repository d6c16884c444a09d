package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/argos/argos/internal/trusted/wire"
)

// A Baseline is a workload as an ordinary process behind a plain HTTP handler on
// loopback: no monitor, sandbox, hashing or quote. It takes one exchange at a time.
type Baseline struct {
	child             *child
	front             *httptest.Server
	version, exchange uint64
}

// StartBaseline returns once the dataset is loaded.
func (r Rig) StartBaseline(ctx context.Context, w Workload) (*Baseline, error) {
	c, err := startChild(r.BenchEnclave, w.Args...)
	if err != nil {
		return nil, err
	}
	b := &Baseline{child: c}
	if b.version, err = c.load(ctx, 0, w); err != nil {
		c.Stop()
		return nil, err
	}
	b.front = httptest.NewServer(http.HandlerFunc(b.serve))
	return b, nil
}

// Stop ends the process.
func (b *Baseline) Stop() {
	b.child.Stop()
	b.front.Close()
}

func (b *Baseline) serve(w http.ResponseWriter, r *http.Request) {
	input, err := readBody(r.Body, r.ContentLength)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	output, err := b.child.ask(r.Context(), wire.OpCall, b.exchange, input)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(output)))
	_, _ = w.Write(output) // the client reports a short body
}

func readBody(body io.Reader, length int64) ([]byte, error) {
	if length < 0 || length > wire.MaxMessage {
		return nil, fmt.Errorf("a message of %d bytes is out of range", length)
	}
	data := make([]byte, length)
	_, err := io.ReadFull(body, data)
	return data, err
}

// Exchange implements [Side].
func (b *Baseline) Exchange(ctx context.Context, inputs [][]byte) (outputs [][]byte, err error) {
	if b.exchange, err = b.child.create(ctx, wire.OpOpen, b.version, nil); err != nil {
		return nil, err
	}
	outputs = make([][]byte, len(inputs))
	for i, input := range inputs {
		if outputs[i], err = b.post(ctx, input); err != nil {
			return nil, err
		}
	}
	_, err = b.child.ask(ctx, wire.OpDrop, b.exchange, nil)
	return outputs, err
}

// Rehearse implements [Side].
func (b *Baseline) Rehearse(ctx context.Context, inputs [][]byte) ([][]byte, error) {
	return b.Exchange(ctx, inputs)
}

func (b *Baseline) post(ctx context.Context, input []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.front.URL, bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	response, err := b.front.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	output, err := readBody(response.Body, response.ContentLength)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the baseline refused a call: %s", output)
	}
	return output, nil
}
