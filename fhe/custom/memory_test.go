package custom

import (
	"errors"
	"testing"
	"time"

	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// limited serves the identity, and takes inputs of that many ciphertexts.
func limited(count int64) *version {
	eval := ckks.NewEvaluator(reals, nil)
	limit := MemoryLimit(count * memory(ciphertexts{counting(0)}))
	return must(newServer("test", eval, limit)).newVersion(bind(eval, identity))
}

func TestTheAuthorBoundsKeysAndInputs(t *testing.T) {
	t.Parallel()
	v := limited(2)
	var keys []lattigocodec.KeySpec
	for i := range uint64(4) {
		keys = append(keys, v.codec.GaloisKey(2*i+1, 0))
	}
	must(v.store(keys[0]))
	_, err := v.store(keys...)
	expectError(t, err, "the keys take more than")

	x := counting(0)
	must(v.call(must(encodeRequest(v.codec, noKeys, ciphertexts{x, x}))...))
	_, err = v.call(must(encodeRequest(v.codec, noKeys, ciphertexts{x, x, x}))...)
	expectError(t, err, "the inputs take more than")
}

func TestUploadsAndStalledRequestsShareOneBudget(t *testing.T) {
	t.Parallel()
	v := limited(2)
	ct := must(v.codec.AppendCiphertext(nil, counting(0)))
	first := append(header{count: 2}.encode(), ct...)
	v.held.Size = memory(ciphertexts{counting(0)}) * 2

	stalled := v.Open().(*exchange)
	must(stalled.Call(t.Context(), first))
	v.held.Now = func() time.Time { return time.Now().Add(time.Minute) }
	must(v.store(v.codec.GaloisKey(5, 0)))
	if _, err := stalled.Call(t.Context(), ct); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("a request that lost its memory goes on: %v", err)
	}

	finished := v.Open().(*exchange)
	must(finished.Call(t.Context(), first))
	must(finished.Call(t.Context(), ct))
	if finished.request.inputs != nil {
		t.Error("a finished request keeps its inputs")
	}
}

func TestOnlyAWholeLattigoProgramIsCalled(t *testing.T) {
	t.Parallel()
	s := must(NewSession(nil, Program{Parameters: reals}, nil))
	for _, statement := range []transcript.Statement{{Scheme: "lattigo/2", Shards: 1}, {Scheme: scheme, Shards: 2}} {
		statement.Layout = s.codec.Description()
		if err := s.checkOffer(statement); !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("%s in %d shards: %v", statement.Scheme, statement.Shards, err)
		}
	}
}
