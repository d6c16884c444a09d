// Package server is the enclave half of private lookup. Pass [Load] to enclave.Serve.
//
// It holds no secrets: it sees only encrypted queries, and anyone may read the dataset through it.
package server

import (
	"fmt"
	"io"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/foldserver"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/scanserver"
)

// A scheme is the enclave's half of one way to look records up. Each function takes a dataset of
// which only the start has been read.
type scheme struct {
	load   func(*dataset.Reader) (enclave.Version, error)
	memory func(*dataset.Reader) (uint64, error)
}

// schemeFor picks the scheme that serves a dataset. The choice may depend on the header alone, so
// that all shards and replicas agree. Package pir lists the client's halves.
func schemeFor(h dataset.Header) scheme {
	if h.Scheme == dataset.Scan {
		return scheme{load: scanserver.Load, memory: scanserver.Memory}
	}
	return scheme{load: foldserver.Load, memory: foldserver.Memory}
}

// Load validates a dataset file and prepares it for queries. The version accepts deltas, and must be
// closed to release its memory.
func Load(file io.Reader) (enclave.Version, error) {
	r, err := open(file)
	if err != nil {
		return nil, err
	}
	return schemeFor(r.Header).load(r)
}

// Memory estimates the most bytes that an enclave needs to load a dataset file and answer a full pass
// of queries. Under rlwe-fold/1, each client's cached keys add 0.7 MB, up to 512 clients. It reads only
// the start of an indexed file and all of any other, and fails if one enclave cannot serve the dataset.
func Memory(file io.Reader) (uint64, error) {
	r, err := open(file)
	if err != nil {
		return 0, err
	}
	return schemeFor(r.Header).memory(r)
}

func open(file io.Reader) (*dataset.Reader, error) {
	r, err := dataset.NewReader(file)
	if err != nil {
		return nil, err
	}
	if apps.Serving(r.Header.Kind).Name != request.Application {
		return nil, fmt.Errorf("%w: its kind, %v, is not for private lookup", dataset.ErrInvalid, r.Header.Kind)
	}
	return r, nil
}
