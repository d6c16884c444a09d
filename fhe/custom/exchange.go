package custom

import (
	"context"
	"errors"
	"fmt"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/fhe/internal/budget"
	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
)

// An exchange is an upload of keys or a request, as its first message says.
type exchange struct {
	*version
	lease   *budget.Lease
	upload  *keyupload.Upload
	request *request
}

// A request collects its inputs.
type request struct {
	header
	missing int
	inputs  []*rlwe.Ciphertext
	memory  int64 // of the inputs
}

func (x *exchange) Call(_ context.Context, message []byte) ([]byte, error) {
	if err := x.lease.Resume(); err != nil {
		return nil, err
	}
	defer x.lease.Pause()

	switch {
	case x.upload != nil:
		return nil, x.upload.Add(message)
	case x.request != nil:
		return x.addInputs(message)
	case keyupload.Begins(message):
		x.upload = x.keys.Receive(x.codec, x.checkKeys, x.lease.Reserve)
		return nil, x.upload.Add(message)
	}

	h, rest, err := parseHeader(message)
	if err != nil {
		return nil, err
	}
	x.request = &request{header: h, missing: h.count}
	return x.addInputs(rest)
}

func (s *server) checkKeys(specs []lattigocodec.KeySpec) error {
	var memory int64
	for _, k := range specs {
		if k.Kind != lattigocodec.Relinearization && k.Kind != lattigocodec.Galois {
			return fmt.Errorf("%v is neither a relinearisation key nor a Galois key", k)
		}
		memory += s.codec.KeyMemory(k)
	}
	return checkMemory("keys", memory, s.limit)
}

// addInputs takes a message's ciphertexts and, if they are the last, evaluates the request.
func (x *exchange) addInputs(message []byte) ([]byte, error) {
	r := x.request
	// Keys are looked up for each call, so an idle exchange keeps none alive.
	keys, err := x.findKeys(r.keys)
	if err != nil {
		return nil, err
	}
	if len(message) == 0 {
		return nil, errors.New("the message holds no ciphertext")
	}
	inputs, err := readCiphertexts(x.codec, message, r.missing)
	if err != nil {
		return nil, err
	}
	r.inputs = append(r.inputs, inputs...)
	r.missing -= len(inputs)
	r.memory += memory(inputs)
	if err := checkMemory("inputs", r.memory, x.limit); err != nil {
		return nil, err
	}
	if r.missing > 0 {
		peak := r.memory + int64(r.missing)*x.codec.MaxCiphertextMemory()
		return nil, x.lease.Reserve(r.memory, min(peak, x.limit))
	}

	// The last inputs were never reserved, so the exchange must not keep them past this call.
	inputs = r.inputs
	r.inputs = nil
	outputs, err := x.compute(keys, inputs)
	if err != nil {
		return nil, err
	}
	return encodeReply(x.codec, outputs)
}

func (s *server) findKeys(digest transcript.Digest) (rlwe.EvaluationKeySet, error) {
	if digest == (transcript.Digest{}) {
		return rlwe.NewMemEvaluationKeySet(nil), nil
	}
	set, err := s.keys.Find(digest, s.codec)
	if err != nil {
		return nil, err
	}
	return set.Evaluation, nil
}

func (x *exchange) Close() error {
	x.lease.End()
	return nil
}
