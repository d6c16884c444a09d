package enclave

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/argos/argos/internal/trusted/wire"
)

var errGone = wire.Refuse(wire.Gone, "the enclave no longer holds this version or exchange")

// A server maps the monitor's handles to the program's objects.
type server struct {
	load func(io.Reader) (Version, error)

	mu        sync.Mutex
	loads     map[uint64]*loading
	versions  map[uint64]*version
	exchanges map[uint64]*exchange
}

// A version counts its users: its handle, its exchanges and its updates.
type version struct {
	Version
	users atomic.Int64
}

type exchange struct {
	version *version
	mu      sync.Mutex // held during a call, so that closing waits for it
	program Exchange   // made at the first call
	ended   bool
}

func newServer(load func(io.Reader) (Version, error)) *server {
	return &server{
		load:      load,
		loads:     map[uint64]*loading{},
		versions:  map[uint64]*version{},
		exchanges: map[uint64]*exchange{},
	}
}

func (s *server) handle(ctx context.Context, req wire.Request) (reply []byte, err error) {
	defer contain(&err)
	switch req.Op {
	case wire.OpLoad:
		return nil, s.startLoad(req.Handle, req.Parent)
	case wire.OpWrite:
		return nil, s.write(req.Handle, req.Body)
	case wire.OpCommit:
		return s.commit(req.Handle)
	case wire.OpOpen:
		return nil, s.open(req.Handle, req.Parent)
	case wire.OpCall:
		return s.call(ctx, req.Handle, req.Body)
	case wire.OpDrop:
		s.drop(req.Handle)
		return nil, nil
	}
	return nil, wire.Refuse(wire.Invalid, "this enclave does not know operation %d", req.Op)
}

// contain turns a panic into a refusal, so that one input cannot end the
// process for everybody.
func contain(err *error) {
	if r := recover(); r != nil {
		fmt.Fprintf(os.Stderr, "enclave: panic: %v\n%s", r, debug.Stack())
		*err = wire.Refuse(wire.Failed, "the enclave program failed on this input")
	}
}

// use returns a version that the caller must release.
func (s *server) use(handle uint64) (*version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.versions[handle]
	if v == nil {
		return nil, errGone
	}
	v.users.Add(1)
	return v, nil
}

// release closes the version when its last user has gone.
func (v *version) release() {
	if v.users.Add(-1) != 0 {
		return
	}
	if c, ok := v.Version.(io.Closer); ok {
		c.Close()
	}
}

func (s *server) open(handle, parent uint64) error {
	v, err := s.use(parent)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchanges[handle] = &exchange{version: v}
	return nil
}

func (s *server) call(ctx context.Context, handle uint64, input []byte) ([]byte, error) {
	s.mu.Lock()
	x := s.exchanges[handle]
	s.mu.Unlock()
	if x == nil {
		return nil, errGone
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ended {
		return nil, errGone
	}
	if x.program == nil {
		x.program = x.version.Open()
	}
	output, err := x.program.Call(ctx, input)
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Invalid)
	}
	return output, nil
}

func (x *exchange) end() {
	x.mu.Lock()
	defer x.mu.Unlock()
	defer x.version.release()
	x.ended = true
	if c, ok := x.program.(io.Closer); ok {
		c.Close()
	}
}

func (s *server) drop(handle uint64) {
	s.mu.Lock()
	l := s.loads[handle]
	v := s.versions[handle]
	x := s.exchanges[handle]
	delete(s.loads, handle)
	delete(s.versions, handle)
	delete(s.exchanges, handle)
	s.mu.Unlock()

	switch {
	case l != nil:
		l.abandon()
	case v != nil:
		v.release()
	case x != nil:
		x.end()
	}
}
