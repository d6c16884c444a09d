package host

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/trusted/wire"
)

// bringUp launches a process, and loads the stored files into it: a dataset and
// its deltas. With none, it loads what the service was configured with.
func (s *service) bringUp(ctx context.Context, files []string) (*version, error) {
	began := time.Now()
	base, done, err := s.openBase(files)
	if err != nil {
		return nil, err
	}
	defer done()
	program, args := s.program, s.args
	if program == "" {
		summary, err := dataset.Stat(base, base.Size())
		if err != nil {
			return nil, wire.AsRefusal(err, wire.Invalid)
		}
		program, args = BuiltIn, []string{apps.Serving(summary.Header.Kind).Name}
	}
	p, err := s.host.launch(program, args)
	if err != nil {
		return nil, err
	}
	defer p.release()
	v, err := p.load(ctx, nil, &progress{service: s, file: base, shown: began})
	for i := 1; i < len(files) && err == nil; i++ {
		old := v
		v, err = s.applyDelta(ctx, old, files[i])
		old.drop()
	}
	if err != nil {
		return nil, err
	}
	log := s.host.config.Log.With("service", s.name, "took", time.Since(began).Round(time.Millisecond))
	if len(v.statement.Header) > 0 {
		log = log.With("commitment", v.statement.Commitment())
	}
	log.Info("loaded")
	return v, nil
}

func (s *service) applyDelta(ctx context.Context, base *version, file string) (*version, error) {
	delta, done, err := s.openBase([]string{file})
	if err != nil {
		return nil, err
	}
	defer done()
	return base.process.load(ctx, base, delta)
}

// openBase opens the first of the stored files, or else the configured one.
func (s *service) openBase(files []string) (r *io.SectionReader, done func(), err error) {
	f, done := s.configured, func() {}
	if len(files) > 0 {
		if f, err = os.Open(s.host.store.Path(s.name, files[0])); err != nil {
			return nil, nil, err
		}
		done = func() { f.Close() }
	} else if f == nil {
		return io.NewSectionReader(strings.NewReader(""), 0, 0), done, nil
	}
	info, err := f.Stat()
	if err != nil {
		done()
		return nil, nil, err
	}
	return io.NewSectionReader(f, 0, info.Size()), done, nil
}

// progress logs how much of a file the enclave has taken, every two seconds.
type progress struct {
	service *service
	file    *io.SectionReader
	read    int64
	shown   time.Time
}

func (p *progress) Read(b []byte) (int, error) {
	if time.Since(p.shown) > 2*time.Second && p.read > 0 {
		p.shown = time.Now()
		p.service.host.config.Log.Info("loading", "service", p.service.name, "percent", 100*p.read/p.file.Size())
	}
	n, err := p.file.Read(b)
	p.read += int64(n)
	return n, err
}
