package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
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

	p, err := s.launchFor(base)
	if err != nil {
		return nil, err
	}
	defer p.release()

	v, err := p.load(ctx, nil, &progress{service: s, file: base, shown: began})
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(files); i++ {
		next, err := s.applyDelta(ctx, v, files[i])
		v.drop()
		if err != nil {
			return nil, err
		}
		v = next
	}

	log := s.host.config.Log.With("service", s.name, "took", time.Since(began).Round(time.Millisecond))
	if len(v.statement.Header) > 0 {
		log = log.With("commitment", v.statement.Commitment())
	}
	log.Info("loaded")
	return v, nil
}

// launchFor launches the configured program, or else the application that suits the dataset.
func (s *service) launchFor(base *io.SectionReader) (*process, error) {
	if s.program != "" {
		return s.host.launch(s.program, s.args)
	}
	summary, err := dataset.Stat(base, base.Size())
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Invalid)
	}
	return s.host.launch(BuiltIn, []string{apps.Serving(summary.Header.Kind).Name})
}

func (s *service) applyDelta(ctx context.Context, base *version, file string) (*version, error) {
	delta, done, err := s.openStored(file)
	if err != nil {
		return nil, err
	}
	defer done()
	return base.process.load(ctx, base, delta)
}

// openBase opens the first of the stored files, or else the configured one.
func (s *service) openBase(files []string) (r *io.SectionReader, done func(), err error) {
	if len(files) > 0 {
		return s.openStored(files[0])
	}
	r, err = s.readConfigured()
	return r, func() {}, err
}

func (s *service) openStored(file string) (r *io.SectionReader, done func(), err error) {
	f, err := os.Open(s.host.store.Path(s.name, file))
	if err != nil {
		return nil, nil, err
	}
	r, err = wholeFile(f)
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return r, func() { f.Close() }, nil
}

// readConfigured returns the configured file, or no bytes for a service that has none.
func (s *service) readConfigured() (*io.SectionReader, error) {
	if s.configured == nil {
		return io.NewSectionReader(strings.NewReader(""), 0, 0), nil
	}
	return wholeFile(s.configured)
}

func wholeFile(f *os.File) (*io.SectionReader, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f, 0, info.Size()), nil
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

// readSidecar takes up the notes that `argos dataset sign` left beside the
// configured file. Notes for another build of it are passed over.
func (s *service) readSidecar(path string) error {
	chain, err := os.ReadFile(publisher.ChainPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}

	base, err := s.readConfigured()
	if err != nil {
		return err
	}
	summary, err := dataset.Stat(base, base.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	signed, err := s.manifest.Extend(s.name, summary.Commitment, chain)
	if err != nil {
		s.host.config.Log.Warn("serving the dataset unsigned", "dataset", s.name, "error", err)
		return nil
	}
	s.manifest = signed
	return nil
}
