// Package mirror copies a server's log of batches, and its publishers' chains,
// to the auditor's file. Make a [Fetcher] with [New], and call [Fetcher.CatchUp]
// or [Fetcher.Follow]. The file only grows, and nothing is verified.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
)

// longestPause bounds how long a server's Retry-After can hold a follower back.
const longestPause = time.Minute

// A Fetcher copies from one server to one file.
type Fetcher struct {
	server *transport.Client
	file   *batchlog.Mirror
	warn   func(text string)

	newest      map[string]string // each dataset's newest note when its chain was last copied
	notesAdded  int
	lastWarning string
}

// New returns a fetcher that tells warn of outages, breaks in the log and damage to the file.
// A warning may quote the server.
func New(server *transport.Client, file *batchlog.Mirror, warn func(text string)) *Fetcher {
	f := &Fetcher{server: server, file: file, warn: warn, newest: map[string]string{}}
	f.setWarning(file.Warning())
	return f
}

// NotesAdded counts the publishers' notes that were new to the file.
func (f *Fetcher) NotesAdded() int { return f.notesAdded }

// Follow catches up again after each interval, until ctx ends, which is no
// error. It outlasts every refusal but that of its token.
func (f *Fetcher) Follow(ctx context.Context, interval time.Duration) error {
	for {
		err := f.CatchUp(ctx)
		if ctx.Err() != nil {
			return nil
		}
		pause := interval
		if err != nil {
			refusal, refused := errors.AsType[*wire.Refusal](err)
			if !refused || refusal.Code == wire.Unauthorized {
				return err
			}
			f.setWarning(err.Error() + "; trying again")
			pause = max(interval, min(refusal.RetryAfter, longestPause))
		}

		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// CatchUp copies what the server has and the file lacks.
func (f *Fetcher) CatchUp(ctx context.Context) error {
	if err := f.copyBatches(ctx); err != nil {
		return err
	}
	return f.copyNotes(ctx)
}

func (f *Fetcher) copyBatches(ctx context.Context) error {
	page := func(from uint64) ([]byte, error) { return f.server.Batches(ctx, from) }
	for {
		progress, err := f.file.Step(page)
		if errors.Is(err, batchlog.ErrPage) {
			return fmt.Errorf("%w: %w", transport.ErrMalformed, err)
		}
		if err != nil {
			return err
		}
		if progress.Break != "" || progress.Added > 0 {
			f.setWarning(string(progress.Break))
		}
		if !progress.More {
			return nil
		}
	}
}

func (f *Fetcher) copyNotes(ctx context.Context) error {
	services, err := f.server.Services(ctx)
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Publication == f.newest[service.Name] {
			continue
		}
		chain, err := f.server.Publications(ctx, service.Name)
		if err != nil {
			return err
		}
		// The note that clients are shown goes in too, in case the chain is another.
		notes := slices.Concat(publication.Split(chain), publication.Split([]byte(service.Publication)))
		added, err := f.file.AddNotes(notes)
		if err != nil {
			return err
		}
		f.notesAdded += added
		f.newest[service.Name] = service.Publication
	}
	return nil
}

// setWarning does not repeat a warning while its condition lasts. An empty text ends the condition.
func (f *Fetcher) setWarning(text string) {
	if text != "" && text != f.lastWarning {
		f.warn(text)
	}
	f.lastWarning = text
}
