package enclave

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/argos/argos/internal/trusted/wire"
)

// A loading feeds the monitor's chunks to the program as a stream.
type loading struct {
	pipe    *io.PipeWriter
	unread  atomic.Bool // a write failed
	done    chan struct{}
	version *version // set, or else err, before done is closed
	err     error
}

var errUnread = wire.Refuse(wire.Invalid, "the dataset goes on past the point where the program stopped reading")

// startLoad runs the program's loader in the background, on a whole dataset if
// parent is 0, and otherwise on a delta to that version.
func (s *server) startLoad(handle, parent uint64) error {
	load := s.load
	if parent != 0 {
		base, err := s.use(parent)
		if err != nil {
			return err
		}
		load = func(delta io.Reader) (Version, error) {
			defer base.release()
			return base.update(delta)
		}
	}

	r, w := io.Pipe()
	l := &loading{pipe: w, done: make(chan struct{})}
	s.mu.Lock()
	s.loads[handle] = l
	s.mu.Unlock()

	go func() {
		l.run(load, r)
		if l.err != nil {
			r.CloseWithError(l.err)
		} else {
			r.CloseWithError(errUnread)
		}
		close(l.done)
	}()
	return nil
}

func (v *version) update(delta io.Reader) (Version, error) {
	updater, ok := v.Version.(Updater)
	if !ok {
		return nil, errors.New("this application takes no deltas: publish the whole dataset")
	}
	return updater.Update(delta)
}

func (l *loading) run(load func(io.Reader) (Version, error), r io.Reader) {
	defer contain(&l.err)
	loaded, err := load(r)
	if err != nil {
		l.err = wire.AsRefusal(err, wire.Invalid)
		return
	}
	l.version = &version{Version: loaded}
	l.version.users.Store(1)
}

func (l *loading) abandon() {
	l.pipe.CloseWithError(errors.New("the load was abandoned"))
	<-l.done
	if l.version != nil {
		l.version.release()
	}
}

func (s *server) findLoad(handle uint64) (*loading, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.loads[handle]
	if l == nil {
		return nil, errGone
	}
	return l, nil
}

func (s *server) write(handle uint64, chunk []byte) error {
	l, err := s.findLoad(handle)
	if err != nil {
		return err
	}
	if len(chunk) == 0 {
		return nil
	}
	if _, err := l.pipe.Write(chunk); err != nil {
		l.unread.Store(true)
		return err
	}
	return nil
}

// commit leaves the load in place until it is over, so that a drop finds it.
func (s *server) commit(handle uint64) ([]byte, error) {
	l, err := s.findLoad(handle)
	if err != nil {
		return nil, err
	}

	l.pipe.Close()
	<-l.done
	if l.err != nil {
		return nil, l.err
	}
	if l.unread.Load() {
		return nil, errUnread
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads[handle] != l {
		return nil, errGone
	}
	delete(s.loads, handle)
	s.versions[handle] = l.version
	statement := l.version.Statement()
	statement.Shards = max(statement.Shards, 1)
	return statement.MarshalBinary()
}
