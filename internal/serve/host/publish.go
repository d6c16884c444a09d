package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	maxUploads = 4
	// maxDeltas is how many deltas are stored before they are merged into the
	// dataset file, and so how many a restart applies.
	maxDeltas = 8
	// largeDataset is the file size from which at most two versions are in memory.
	largeDataset = 32 << 20
)

// Publish changes a dataset. The new version is stored, then loaded beside the
// old one, then committed, and only then served, so an error or a crash at any
// step leaves a version that works.
func (h *Host) Publish(ctx context.Context, p httpwire.Publish, body io.Reader) error {
	if err := h.uploads.Take("", 1); err != nil {
		return err
	}
	defer h.uploads.Add("", -1)
	s, err := h.datasetService(p.Name)
	if err != nil {
		return err
	}
	err = s.publish(ctx, p, body, nil)
	if errors.Is(err, syscall.ENOSPC) {
		err = wire.Refuse(wire.Failed, "the server's disk is full")
	}
	if err != nil {
		h.config.Log.Warn("a publish failed, and changed nothing", "dataset", p.Name, "error", err)
		return err
	}
	h.config.Log.Info("published", "dataset", p.Name, "mode", p.Mode, "commitment", p.Commitment)
	return nil
}

// datasetService returns the named service, adding it if it is new.
func (h *Host) datasetService(name string) (*service, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.services[name]
	switch {
	case h.ctx.Err() != nil || h.draining.Load():
		return nil, errDraining
	case s == nil:
		s = h.newService(name, store.Manifest{})
		h.services[name] = s
		h.routines.Go(s.keepUp)
	case s.program != "":
		return nil, wire.Refuse(wire.Conflict, "%s is the name of an application: publish under another", name)
	}
	return s, nil
}

// publish takes a hold only from [Host.Follow].
func (s *service) publish(ctx context.Context, p httpwire.Publish, body io.Reader, hold func(*version) error) (err error) {
	files, upload := s.host.store, ""
	if p.Mode != httpwire.ModeRenew {
		if upload, err = s.add(body); err != nil {
			return err
		}
		defer files.Remove(s.name, upload) // unless the manifest lists it by then
	}

	s.updating.Lock()
	defer s.updating.Unlock()
	before := s.snapshot()
	if hold != nil {
		before.Publications, before.Signed = nil, false // the fleet keeps the chain, and has checked it
	}
	after, err := before.Extend(s.name, p.Commitment, p.Publication)
	if err != nil {
		return err
	}
	if p.Mode == httpwire.ModeFull {
		after.Files = nil
	} else if after.Files, err = s.adopt(before.Files); err != nil {
		return err
	}
	defer func() { s.sweep(before.Files, after.Files) }()
	if upload != "" {
		after.Files = append(slices.Clip(after.Files), upload)
	}

	v, discard, err := s.prepare(ctx, p, upload)
	if err != nil {
		return err
	}
	if got := v.statement.Commitment(); got != p.Commitment {
		err = wire.Refuse(wire.Conflict, "the server's version would have the commitment %s, not %s", got, p.Commitment)
	} else if hold != nil {
		err = hold(v)
	}
	if err == nil {
		err = files.Commit(s.name, after)
	}
	if err != nil {
		s.stage(nil)
		discard()
		return err
	}
	s.install(v, after)
	return nil
}

// sweep deletes those of the files that are no longer needed. A commit that
// failed may have reached the disk even so: the store then spares the files of
// that manifest, and this spares those of the one being served.
func (s *service) sweep(before, after []string) {
	served := s.snapshot().Files
	s.host.store.Remove(s.name, slices.DeleteFunc(slices.Concat(before, after), func(file string) bool {
		return slices.Contains(served, file)
	})...)
}

func (s *service) add(content io.Reader) (string, error) {
	return s.host.store.Add(s.name, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// adopt returns the stored files of the version being served. If that is the
// configured file, it stores a copy.
func (s *service) adopt(files []string) ([]string, error) {
	if len(files) > 0 {
		return files, nil
	}
	if s.configured == nil {
		return nil, wire.Refuse(wire.Conflict, "the server has no version of %s: publish the whole dataset", s.name)
	}
	base, done, err := s.openBase(nil)
	if err != nil {
		return nil, err
	}
	defer done()
	file, err := s.add(base)
	return []string{file}, err
}

// prepare loads the version that p asks for, beside the present one.
func (s *service) prepare(ctx context.Context, p httpwire.Publish, upload string) (v *version, discard func(), err error) {
	s.mu.Lock()
	current := s.current
	s.mu.Unlock()
	switch {
	case p.Mode == httpwire.ModeFull:
		if info, err := os.Stat(s.host.store.Path(s.name, upload)); err == nil && info.Size() > largeDataset {
			s.retire(0)
		}
		v, err = s.bringUp(ctx, []string{upload})
	case current == nil:
		return nil, nil, wire.Refuse(wire.Conflict, "%s is not loaded: publish the whole dataset", s.name)
	case p.Mode == httpwire.ModeRenew:
		return current, func() {}, nil
	case current.statement.Commitment() != p.Base:
		return nil, nil, wire.Refuse(wire.Conflict, "the delta applies to %s, and the server has %s", p.Base, current.statement.Commitment())
	default:
		v, err = s.applyDelta(ctx, current, upload)
	}
	return v, v.drop, err
}

// compact merges the stored deltas into the dataset file once there are many.
// A failure loses nothing, and is tried again after the next change.
func (s *service) compact() {
	s.updating.Lock()
	defer s.updating.Unlock()
	files, manifest := s.host.store, s.snapshot()
	if len(manifest.Files) <= maxDeltas {
		return
	}
	old := manifest.Files
	merged, err := files.Add(s.name, func(w io.Writer) error { return s.merge(w, old) })
	if manifest.Files = []string{merged}; err == nil {
		defer s.sweep(old, manifest.Files)
		err = files.Commit(s.name, manifest)
	}
	if err != nil {
		s.host.config.Log.Warn("cannot merge the stored deltas", "dataset", s.name, "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifest = manifest
}

func (s *service) merge(w io.Writer, files []string) error {
	var parts []io.Reader
	for i := range files {
		part, done, err := s.openBase(files[i:])
		if err != nil {
			return err
		}
		defer done()
		parts = append(parts, part)
	}
	merged := store.Merge(parts)
	defer merged.Close()
	_, err := io.Copy(w, merged)
	return err
}

// Unpublish stops serving a published dataset and deletes its files. Its chain
// of notes stays, so that version numbers go on from there.
func (h *Host) Unpublish(_ context.Context, name string) error {
	s, err := h.service(name)
	if err != nil {
		return err
	}
	s.updating.Lock()
	defer s.updating.Unlock()
	before := s.snapshot()
	if len(before.Files) == 0 {
		return wire.Refuse(wire.Conflict, "%s has no published version; a configured one is removed from the configuration", name)
	}
	after := store.Manifest{Publications: before.Publications}
	if err := h.store.Commit(name, after); err != nil {
		return err
	}
	h.store.Remove(name, before.Files...)
	s.configured.Close() // until the next start
	s.mu.Lock()
	s.configured = nil
	s.mu.Unlock()
	s.install(nil, after)
	s.retire(0)
	h.config.Log.Info("removed", "dataset", name)
	return nil
}

// Publications returns a dataset's chain of signed notes.
func (h *Host) Publications(_ context.Context, name string) ([]byte, error) {
	s, err := h.service(name)
	if err != nil {
		return nil, err
	}
	return []byte(strings.Join(s.snapshot().Publications, "")), nil
}

// readSidecar takes up the notes that `argos dataset sign` left beside the
// configured file. Notes for another build of it are passed over.
func (s *service) readSidecar(path string) error {
	chain, err := os.ReadFile(publisher.ChainPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	base, done, err := s.openBase(nil)
	if err != nil {
		return err
	}
	defer done()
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
