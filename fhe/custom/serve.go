package custom

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/budget"
	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
)

// An Evaluator is a pointer to the Evaluator of lattigo's package bgv, ckks, heint or hefloat.
type Evaluator[E Evaluator[E]] interface {
	rlwe.ParameterProvider
	ShallowCopy() E
	WithKey(rlwe.EvaluationKeySet) E
}

// A Func is the computation. Each call gets a new evaluator with the client's keys, and may
// overwrite its inputs. They are well formed for the parameters, but anyone can be a client,
// and choose their number, levels and scales.
//
// Calls run concurrently. They must not change the keys or anything else that they share, or
// one client's result would depend on another's call. An error or a panic fails only its own
// call, but a panic on a goroutine that the function starts ends the enclave. The client and
// the operator see an error's text.
type Func[E Evaluator[E]] func(eval E, inputs []*rlwe.Ciphertext) (outputs []*rlwe.Ciphertext, err error)

// An Option changes a default of [Serve] or [ServeDataset].
type Option func(*server)

// MemoryLimit bounds the bytes that one client's keys may take once decoded, and so too one
// request's inputs. The default and the most is 1 GiB. Any client can make the enclave keep
// four times the limit, so set it to what the program needs.
func MemoryLimit(bytes int64) Option {
	return func(s *server) { s.limit = min(bytes, s.limit) }
}

// Serve runs f as an enclave, until the monitor stops it. The name is the program's in
// policies. The evaluator fixes the scheme and the parameters, and needs no keys.
// Build the program with CGO_ENABLED=0.
func Serve[E Evaluator[E]](name string, eval E, f Func[E], options ...Option) error {
	s, err := newServer(name, eval, options...)
	if err != nil {
		return err
	}
	return enclave.Serve(func(dataset io.Reader) (enclave.Version, error) {
		return s.loadNone(dataset, bind(eval, f))
	})
}

// ServeDataset is [Serve] for a function that load makes of the operator's file, which it
// must treat as hostile. The package commits to the whole file, as [Commit] does, however
// much of it load reads. That authenticates the dataset, and does not hide it from clients.
func ServeDataset[E Evaluator[E]](
	name string, eval E, load func(dataset io.Reader) (Func[E], error), options ...Option,
) error {
	s, err := newServer(name, eval, options...)
	if err != nil {
		return err
	}
	return enclave.Serve(func(dataset io.Reader) (enclave.Version, error) {
		return s.loadFile(dataset, func(r io.Reader) (computation, error) {
			f, err := load(r)
			return bind(eval, f), err
		})
	})
}

// A computation is a [Func] that makes its own evaluator.
type computation func(keys rlwe.EvaluationKeySet, inputs []*rlwe.Ciphertext) ([]*rlwe.Ciphertext, error)

// bind does not pool evaluators. Given a key of too low a level, lattigo copies what its
// buffers held before into the result, which would then depend on another exchange.
func bind[E Evaluator[E]](eval E, f Func[E]) computation {
	return func(keys rlwe.EvaluationKeySet, inputs []*rlwe.Ciphertext) ([]*rlwe.Ciphertext, error) {
		return f(eval.ShallowCopy().WithKey(keys), inputs)
	}
}

// A server is what all the versions in a process share.
type server struct {
	name  string
	codec *lattigocodec.Codec
	limit int64 // of one set of keys, and of one request
	keys  *keyupload.Store
	held  *budget.Budget // what exchanges keep between calls
}

func newServer(name string, params rlwe.ParameterProvider, options ...Option) (*server, error) {
	codec, err := lattigocodec.New(params)
	if err != nil {
		return nil, err
	}
	s := &server{name: name, codec: codec, limit: keyupload.MaxMemory}
	for _, option := range options {
		option(s)
	}
	s.keys = keyupload.NewStore(2 * s.limit)
	s.held = budget.New(2 * s.limit)
	return s, nil
}

func (s *server) loadNone(dataset io.Reader, compute computation) (enclave.Version, error) {
	if _, err := bufio.NewReader(dataset).Peek(1); !errors.Is(err, io.EOF) {
		return nil, errors.New("this program takes no dataset")
	}
	return s.newVersion(compute), nil
}

func (s *server) loadFile(dataset io.Reader, load func(io.Reader) (computation, error)) (enclave.Version, error) {
	file := bufio.NewReader(dataset)
	if _, err := file.Peek(1); errors.Is(err, io.EOF) {
		return nil, errors.New("this program needs a dataset, and has none or an empty one")
	}
	h := sha256.New()
	compute, err := load(io.TeeReader(file, h))
	if err != nil {
		return nil, err
	}
	root, err := finishRoot(h, file)
	if err != nil {
		return nil, err
	}

	v := s.newVersion(compute)
	v.statement.Header = []byte(datasetHeader)
	v.statement.Root = root
	return v, nil
}

// A version is the program with one dataset, or none.
type version struct {
	*server
	statement transcript.Statement
	compute   computation
}

func (s *server) newVersion(compute computation) *version {
	statement := transcript.Statement{Application: s.name, Scheme: scheme, Layout: s.codec.Description()}
	return &version{server: s, statement: statement, compute: compute}
}

func (v *version) Statement() transcript.Statement { return v.statement }

func (v *version) Open() enclave.Exchange {
	x := &exchange{version: v}
	x.lease = v.held.Lease(func() { x.upload, x.request = nil, nil })
	return x
}
