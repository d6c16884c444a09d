package custom

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/custom/testdata/parameters"
	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

type ciphertexts = []*rlwe.Ciphertext

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

var (
	reals  = parameters.Real()
	noKeys transcript.Digest
)

// local serves f in this process.
func local[E Evaluator[E]](eval E, f Func[E]) *version {
	return must(newServer("test", eval)).newVersion(bind(eval, f))
}

func identity(_ *ckks.Evaluator, inputs ciphertexts) (ciphertexts, error) { return inputs, nil }

// call runs one exchange, and returns its last reply.
func (v *version) call(messages ...[]byte) (reply []byte, err error) {
	x := v.Open().(*exchange)
	defer x.Close()
	for _, m := range messages {
		reply, err = x.Call(context.Background(), m)
		if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// store uploads seeded keys, and returns their digest.
func (v *version) store(specs ...lattigocodec.KeySpec) (transcript.Digest, error) {
	upload := must(keyupload.Generate(v.codec.NewSecret(lattice.Seed{}), specs))
	_, err := v.call(upload...)
	return keyupload.Digest(upload), err
}

// counting returns a ciphertext whose coefficients count up from first.
func counting(first uint64) *rlwe.Ciphertext {
	ct := ckks.NewCiphertext(reals, 1, 1)
	for _, p := range ct.Value {
		for _, limb := range p.Coeffs {
			for i := range limb {
				limb[i] = first
				first++
			}
		}
	}
	return ct
}

// Clients and enclaves are built apart, and a fleet stores uploads. Never change these digests.
func TestTheWireStaysAsItIs(t *testing.T) {
	t.Parallel()
	v := local(ckks.NewEvaluator(reals, nil), identity)
	keys := must(v.store(v.codec.RelinearizationKey(1), v.codec.GaloisKey(5, 0)))
	request := must(encodeRequest(v.codec, keys, ciphertexts{counting(1)}))
	got := fmt.Sprintf("%.8x %.8x", sha256.Sum256(request[0]), sha256.Sum256(must(v.call(request...))))
	if want := "1d9a328d0af334d6 51bcc04368315f99"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	v := local(ckks.NewEvaluator(reals, nil), identity)
	ct := must(v.codec.AppendCiphertext(nil, counting(0)))
	start := func(count int, rest ...[]byte) []byte {
		return append(header{count: count}.encode(), slices.Concat(rest...)...)
	}
	for _, test := range []struct {
		messages [][]byte
		want     string
	}{
		{[][]byte{nil}, "neither a request nor"},
		{[][]byte{start(1)[:len(magic)+35]}, "neither a request nor"},
		{[][]byte{must(counting(0).MarshalBinary())}, "neither a request nor"},
		{[][]byte{start(0)}, "0 inputs"},
		{[][]byte{start(maxInputs+1, ct)}, "65537 inputs"},
		{[][]byte{start(1)}, "no ciphertext"},
		{[][]byte{start(2, ct), nil}, "no ciphertext"},
		{[][]byte{start(1, ct[:len(ct)-1])}, "are needed"},
		{[][]byte{start(1, ct, []byte{0})}, "bytes follow"},
		{[][]byte{start(1, ct), ct}, "bytes follow"},
		{[][]byte{append(header{transcript.Digest{1}, 2}.encode(), ct...)}, "does not hold these"},
	} {
		_, err := v.call(test.messages...)
		expectError(t, err, test.want)
	}
	_, err := v.store(v.codec.PublicKey(1))
	expectError(t, err, "neither a relinearisation key nor")
	if v.held.Used() != 0 {
		t.Error("refused exchanges kept memory")
	}
}

func TestMalformedRepliesAreRefused(t *testing.T) {
	t.Parallel()
	codec := must(lattigocodec.New(reals))
	reply := must(encodeReply(codec, ciphertexts{counting(0), counting(1)}))
	size := codec.CiphertextSize(1, 1)
	for want, bad := range map[string][]byte{
		"cut short":    nil,
		"1 of its 2":   reply[:len(reply)-size],
		"bytes follow": slices.Concat(reply, reply[len(reply)-size:]),
	} {
		_, err := parseReply(codec, bad)
		expectError(t, err, want)
	}
}

func TestInputsAreBounded(t *testing.T) {
	t.Parallel()
	v := local(ckks.NewEvaluator(reals, nil), identity)
	one := ciphertexts{counting(0)}
	_, err := encodeRequest(v.codec, noKeys, slices.Repeat(one, int(maxInputMemory/memory(one))+1))
	expectError(t, err, "1024 MiB")
	_, err = encodeRequest(v.codec, noKeys, ciphertexts{one[0], nil})
	expectError(t, err, "input 1: the ciphertext is nil")

	ct := must(v.codec.AppendCiphertext(nil, one[0]))
	first := append(header{count: 3}.encode(), ct...)
	x := v.Open().(*exchange)
	must(x.Call(t.Context(), first))
	x.request.memory = maxInputMemory
	_, err = x.Call(t.Context(), ct)
	expectError(t, err, "1024 MiB")
	x.Close()

	v.held.Size = memory(one) - 1
	if _, err := v.call(first); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("with no memory to hold the inputs: %v", err)
	}
}

func TestAProgramsOutputsAreChecked(t *testing.T) {
	t.Parallel()
	for want, outputs := range map[string]ciphertexts{
		"output 1: the ciphertext is nil": {counting(0), nil},
		"output 0: degree 3":              {ckks.NewCiphertext(reals, 3, 0)},
		"more than 64 MiB":                slices.Repeat(ciphertexts{counting(0)}, 1000),
	} {
		constant := func(*ckks.Evaluator, ciphertexts) (ciphertexts, error) { return outputs, nil }
		v := local(ckks.NewEvaluator(reals, nil), constant)
		_, err := v.call(must(encodeRequest(v.codec, noKeys, ciphertexts{counting(0)}))...)
		expectError(t, err, want)
	}
}

// A key of too low a level makes lattigo copy its evaluator's buffers into the result.
func TestAnOutputDoesNotDependOnEarlierExchanges(t *testing.T) {
	t.Parallel()
	v := local(ckks.NewEvaluator(reals, nil), func(eval *ckks.Evaluator, inputs ciphertexts) (ciphertexts, error) {
		return inputs, eval.Rotate(inputs[0], 1, inputs[0])
	})
	rotate := func(keyLevel int, input *rlwe.Ciphertext) []byte {
		keys := must(v.store(v.codec.GaloisKey(reals.GaloisElement(1), keyLevel)))
		return must(v.call(must(encodeRequest(v.codec, keys, ciphertexts{input}))...))
	}
	before := rotate(0, counting(1))
	rotate(1, counting(2))
	if !bytes.Equal(rotate(0, counting(1)), before) {
		t.Error("another exchange changed the output")
	}
}

func TestADatasetIsCommittedWhole(t *testing.T) {
	t.Parallel()
	s := must(newServer("test", reals))
	file := strings.Repeat("data", 5000)
	for _, read := range []int64{0, 5, math.MaxInt64} {
		v := must(s.loadFile(strings.NewReader(file), func(r io.Reader) (computation, error) {
			_, err := io.Copy(io.Discard, io.LimitReader(r, read))
			return nil, err
		}))
		if v.Statement().Commitment() != must(Commit(strings.NewReader(file))) {
			t.Errorf("a program that reads %d bytes has another commitment", read)
		}
	}

	ignore := func(io.Reader) (computation, error) { return nil, nil }
	_, err := s.loadFile(strings.NewReader(""), ignore)
	expectError(t, err, "needs a dataset")
	_, err = s.loadFile(io.MultiReader(strings.NewReader(file), iotest.ErrReader(io.ErrClosedPipe)), ignore)
	expectError(t, err, "closed pipe")
	_, err = s.loadNone(strings.NewReader(file), nil)
	expectError(t, err, "takes no dataset")
}

func TestBothEndsRefuseWeakParameters(t *testing.T) {
	t.Parallel()
	literal := reals.ParametersLiteral()
	literal.Xs = ring.Ternary{H: 192}
	sparse := must(ckks.NewParametersFromLiteral(literal))
	_, err := NewSession(nil, Program{Name: "test", Parameters: sparse}, nil)
	expectError(t, err, "dense and ternary")
	expectError(t, Serve("test", ckks.NewEvaluator(sparse, nil), identity), "dense and ternary")
}

// arithmetic is what BGV's and CKKS's evaluators share.
type arithmetic[E Evaluator[E]] interface {
	Evaluator[E]
	Add(*rlwe.Ciphertext, rlwe.Operand, *rlwe.Ciphertext) error
	Mul(*rlwe.Ciphertext, rlwe.Operand, *rlwe.Ciphertext) error
	MulRelin(*rlwe.Ciphertext, rlwe.Operand, *rlwe.Ciphertext) error
	Automorphism(*rlwe.Ciphertext, uint64, *rlwe.Ciphertext) error
	Rescale(_, _ *rlwe.Ciphertext) error
}

// mix tries each kind of operation, whatever became of the last. It contains a panic as the
// SDK would, so that only the package's own, or a fault that nothing recovers from, fails the fuzzer.
func mix[E arithmetic[E]](vector rlwe.Operand) Func[E] {
	return func(eval E, inputs ciphertexts) (outputs ciphertexts, err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("%v", r)
			}
		}()
		x, y := inputs[0], inputs[len(inputs)-1]
		_ = eval.Add(x, y, x)
		_ = eval.Automorphism(x, 5, x)
		_ = eval.Mul(x, vector, x)
		_ = eval.MulRelin(x, y, x)
		_ = eval.Rescale(x, x)
		return inputs, nil
	}
}

// FuzzExchange chooses the keys' specs, and the start of each of two ciphertexts. The rest is
// filled in to the length that those call for, so that most inputs reach lattigo's arithmetic.
func FuzzExchange(f *testing.F) {
	integers := must(bgv.NewParametersFromLiteral(
		bgv.ParametersLiteral{LogN: 12, Q: reals.Q(), P: reals.P(), PlaintextModulus: 65537}))
	programs := map[bool]*version{
		true:  local(bgv.NewEvaluator(integers, nil), mix[*bgv.Evaluator]([]uint64{3})),
		false: local(ckks.NewEvaluator(reals, nil), mix[*ckks.Evaluator]([]float64{0.5})),
	}
	for exact, ct := range map[bool]*rlwe.Ciphertext{true: bgv.NewCiphertext(integers, 1, 1), false: counting(0)} {
		v := programs[exact]
		v.keys = keyupload.NewStore(16 << 20)
		specs := v.codec.GaloisKey(5, 1).Append(v.codec.RelinearizationKey(1).Append(nil))
		start := must(v.codec.AppendCiphertext(nil, ct))[:32]
		f.Add(exact, specs, start, start)
	}

	f.Fuzz(func(t *testing.T, exact bool, specs, x, y []byte) {
		v := programs[exact]
		_, _ = v.call(x, y)
		keys := v.storeListed(specs)
		reply, err := v.call(append(header{keys, 2}.encode(), v.complete(x)...), v.complete(y))
		if err != nil {
			return
		}
		outputs, err := parseReply(v.codec, reply)
		if err != nil || !bytes.Equal(must(encodeReply(v.codec, outputs)), reply) {
			t.Errorf("the reply does not encode back to itself: %v", err)
		}
	})
}

// storeListed uploads the first two keys of a list, and returns their digest if it can.
func (v *version) storeListed(list []byte) transcript.Digest {
	var specs []lattigocodec.KeySpec
	for ; len(list) >= lattigocodec.KeySpecSize && len(specs) < 2; list = list[lattigocodec.KeySpecSize:] {
		k, err := v.codec.ParseKeySpec([lattigocodec.KeySpecSize]byte(list))
		if err != nil || len(specs) > 0 && specs[0].Compare(k) == 0 {
			return noKeys
		}
		specs = append(specs, k)
	}
	if len(specs) == 0 {
		return noKeys
	}
	digest, _ := v.store(specs...)
	return digest
}

// complete fills a ciphertext with small coefficients, to the size of its degree and level.
func (v *version) complete(start []byte) []byte {
	if len(start) < 2 {
		return start
	}
	ct := make([]byte, v.codec.CiphertextSize(int(start[0]%4), int(start[1]%2)))
	for i := 0; i < len(ct); i += 7 {
		ct[i] = 1
	}
	copy(ct, start)
	return ct
}
