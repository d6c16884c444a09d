package host

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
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

// publish stores, loads, commits and serves a new version. Only [Host.Follow] gives confirm.
func (s *service) publish(ctx context.Context, p httpwire.Publish, body io.Reader, confirm func(*version) error) error {
	var upload string
	if p.Mode != httpwire.ModeRenew {
		var err error
		upload, err = s.add(body)
		if err != nil {
			return err
		}
		defer s.host.store.Remove(s.name, upload) // unless the manifest lists it by then
	}

	s.updating.Lock()
	defer s.updating.Unlock()
	before := s.snapshot()
	before.Damage = nil // a whole dataset mends it, and anything less is refused below
	if confirm != nil {
		// The fleet keeps the chain, and has checked it.
		before.Publications = nil
		before.Signed = false
	}
	after, err := s.nextManifest(before, p, upload)
	if err != nil {
		return err
	}
	defer s.sweep(before.Files, after.Files)

	v, discard, err := s.prepare(ctx, p, upload)
	if err != nil {
		return err
	}
	if err := s.commit(v, p.Commitment, after, confirm); err != nil {
		s.stage(nil)
		discard()
		return err
	}
	s.install(v, after)
	return nil
}

// nextManifest returns the manifest that p leads to. A renewal has no upload.
func (s *service) nextManifest(before store.Manifest, p httpwire.Publish, upload string) (store.Manifest, error) {
	after, err := before.Extend(s.name, p.Commitment, p.Publication)
	if err != nil {
		return store.Manifest{}, err
	}
	if p.Mode == httpwire.ModeFull {
		after.Files = []string{upload}
		return after, nil
	}

	after.Files, err = s.adopt(before.Files)
	if err != nil {
		return store.Manifest{}, err
	}
	if upload != "" {
		after.Files = append(slices.Clip(after.Files), upload)
	}
	return after, nil
}

// commit makes the manifest durable, if v is the version that the publisher meant.
func (s *service) commit(v *version, want transcript.Digest, m store.Manifest, confirm func(*version) error) error {
	if got := v.statement.Commitment(); got != want {
		return wire.Refuse(wire.Conflict, "the server's version would have the commitment %s, not %s", got, want)
	}
	if confirm != nil {
		if err := confirm(v); err != nil {
			return err
		}
	}
	return s.host.store.Commit(s.name, m)
}

// sweep deletes those of the files that are no longer needed. A commit that
// failed may have reached the disk even so: the store then spares the files of
// that manifest, and this spares those of the one being served.
func (s *service) sweep(before, after []string) {
	served := s.snapshot().Files
	unused := slices.DeleteFunc(slices.Concat(before, after), func(file string) bool {
		return slices.Contains(served, file)
	})
	s.host.store.Remove(s.name, unused...)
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
	base, err := s.readConfigured()
	if err != nil {
		return nil, err
	}
	file, err := s.add(base)
	if err != nil {
		return nil, err
	}
	return []string{file}, nil
}

// prepare loads the version that p asks for, beside the present one. The caller
// calls discard if it does not go on to serve that version.
func (s *service) prepare(
	ctx context.Context, p httpwire.Publish, upload string,
) (v *version, discard func(), err error) {
	s.mu.Lock()
	current := s.current
	s.mu.Unlock()

	switch {
	case p.Mode == httpwire.ModeFull:
		if s.isLarge(upload) {
			s.retire(0)
		}
		v, err = s.bringUp(ctx, []string{upload})
	case current == nil:
		return nil, nil, wire.Refuse(wire.Conflict, "%s is not loaded: publish the whole dataset", s.name)
	case p.Mode == httpwire.ModeRenew:
		return current, func() {}, nil
	case current.statement.Commitment() != p.Base:
		return nil, nil, wire.Refuse(wire.Conflict,
			"the delta applies to %s, and the server has %s", p.Base, current.statement.Commitment())
	default:
		v, err = s.applyDelta(ctx, current, upload)
	}
	if err != nil {
		return nil, nil, err
	}
	return v, v.drop, nil
}

func (s *service) isLarge(file string) bool {
	info, err := os.Stat(s.host.store.Path(s.name, file))
	return err == nil && info.Size() > largeDataset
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
	if !before.Published() {
		return wire.Refuse(wire.Conflict,
			"%s has no published version; a configured one is removed from the configuration", name)
	}

	after, err := h.store.Clear(name, before)
	if err != nil {
		return err
	}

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
