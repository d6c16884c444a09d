package custom

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Program is the client's description of an enclave.
type Program struct {
	// Name is the one that the enclave gives to [Serve], and under which the policy lists it.
	Name string
	// Dataset is the name that the policy pins and the server serves, for an enclave of [ServeDataset].
	Dataset string
	// Parameters must come from the client's own code, and never from the server.
	Parameters rlwe.ParameterProvider
}

// A Session calls one program with one set of keys. It is safe for concurrent use.
type Session struct {
	client  *client.Client
	program Program
	codec   *lattigocodec.Codec
	upload  [][]byte          // the packed keys
	keys    transcript.Digest // of upload, or zero for none
}

// NewSession checks the parameters, and packs a copy of the keys, which may be nil.
// It sends nothing. The keys go up with the first [Session.Evaluate], and again only if
// the enclave has dropped them. Their coefficients may take 1 GiB of memory.
func NewSession(c *client.Client, p Program, keys *rlwe.MemEvaluationKeySet) (*Session, error) {
	codec, err := lattigocodec.New(p.Parameters)
	if err != nil {
		return nil, err
	}
	s := &Session{client: c, program: p, codec: codec}
	if keys == nil || keys.RelinearizationKey == nil && len(keys.GaloisKeys) == 0 {
		return s, nil
	}
	s.upload, err = keyupload.Pack(codec, keys)
	if err != nil {
		return nil, err
	}
	s.keys = keyupload.Digest(s.upload)
	return s, nil
}

// A Result is what a verified program returned.
type Result struct {
	Outputs []*rlwe.Ciphertext
	Verdict *verifier.Verdict
}

// Evaluate has the program compute on the inputs, which it leaves as they are. They may take
// 1 GiB of memory, and the outputs 64 MiB once packed. An error that wraps [verifier.ErrFailed]
// means that the server is not to be trusted: stop, and do not ask again.
func (s *Session) Evaluate(ctx context.Context, inputs ...*rlwe.Ciphertext) (*Result, error) {
	request, err := encodeRequest(s.codec, s.keys, inputs)
	if err != nil {
		return nil, err
	}

	var verified *client.Result
	err = s.client.Run(ctx, s.program.Name, s.program.Dataset, func(shards []*client.Target) (err error) {
		if err := s.checkOffer(shards[0].Statement()); err != nil {
			return err
		}
		verified, err = s.send(ctx, shards[0], request)
		return err
	})
	if err != nil {
		return nil, err
	}

	outputs, err := parseReply(s.codec, verified.Outputs[len(request)-1])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	return &Result{Outputs: outputs, Verdict: verified.Verdict}, nil
}

// checkOffer makes sure that the enclave will read the ciphertexts as the client means them.
func (s *Session) checkOffer(statement transcript.Statement) error {
	if statement.Shards > 1 || statement.Scheme != scheme {
		return fmt.Errorf("%w: the server's %s is not a lattigo program that this client can call",
			verifier.ErrFailed, s.program.Name)
	}
	if !bytes.Equal(statement.Layout, s.codec.Description()) {
		return fmt.Errorf("%w: the server's %s has other parameters than this client",
			verifier.ErrFailed, s.program.Name)
	}
	return nil
}

func (s *Session) send(ctx context.Context, target *client.Target, request [][]byte) (*client.Result, error) {
	if s.upload != nil {
		_, err := target.UseKeys(ctx, s.keys.String(), func() ([][]byte, error) { return s.upload, nil })
		if err != nil {
			return nil, err
		}
	}
	x := target.Open()
	last := len(request) - 1
	for _, message := range request[:last] {
		reply, err := x.Call(ctx, message)
		if err != nil {
			return nil, err
		}
		if len(reply) > 0 { // it would be kept until the quote
			return nil, fmt.Errorf("%w: the server answered a request before its end", verifier.ErrFailed)
		}
	}
	return x.Finish(ctx, request[last])
}
