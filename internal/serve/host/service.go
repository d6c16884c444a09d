package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	// grace is how long a replaced version still takes new exchanges, for clients
	// that formed a query just before the switch.
	grace       = 10 * time.Second
	maxRetiring = 4
	// firstLoadTries is how often a configured service may die before it has ever loaded.
	firstLoadTries = 4
)

// errDamaged marks a stored dataset that will never load.
var errDamaged = errors.New("the stored copy is damaged")

// A service is a name, and the versions that answer to it.
type service struct {
	host *Host
	name string
	// A service from the configuration has its program, if that is not the one
	// that suits the dataset, and its file. The file stays open, so a relaunch
	// reads the same content even if the path has been given to a new build.
	program    string
	args       []string
	configured *os.File
	switched   chan struct{} // wakes keepUp

	updating sync.Mutex // held while loading or changing the manifest

	mu       sync.Mutex
	manifest store.Manifest // if it has files, they replace the configured one
	current  *version       // nil while down
	staged   *version       // loaded, and waiting for a fleet to switch to it
	retiring []*version
	problem  string
	damaged  bool // the problem is errDamaged
	restarts int
}

func (h *Host) newService(name string, manifest store.Manifest) *service {
	return &service{host: h, name: name, manifest: manifest, switched: make(chan struct{}, 1)}
}

// configure adds a service that the configuration asks for. A published version
// comes before a configured file.
func (h *Host) configure(spec Spec, manifest store.Manifest) error {
	if spec.Program != "" && manifest.Damage != nil {
		manifest = store.Manifest{} // a stray folder must not stop an application
	}
	if err := httpwire.CheckName(spec.Name); err != nil {
		return err
	}
	if h.services[spec.Name] != nil {
		return errors.New("two services have this name")
	}
	s := h.newService(spec.Name, manifest)
	s.program = spec.Program
	s.args = spec.Args
	h.services[spec.Name] = s

	published := manifest.Published()
	switch {
	case manifest.Damage != nil:
		return nil // the configured file may be older than what clients have seen
	case published && spec.Program != "":
		return errors.New("a published dataset has this name too")
	case published:
		h.config.Log.Warn("serving the published version, not the configured file; `argos dataset remove` undoes that",
			"dataset", spec.Name)
		return nil
	case spec.Dataset == "":
		return nil
	}

	file, err := os.Open(spec.Dataset)
	if err != nil {
		return err
	}
	s.configured = file
	if spec.Program != "" {
		return nil // only the built-in applications have publishers' notes
	}
	return s.readSidecar(spec.Dataset)
}

// wanted reports whether there is anything to serve. The caller holds mu.
func (s *service) wanted() bool {
	return s.program != "" || s.configured != nil || s.manifest.Published()
}

// keepUp loads the service, and loads it again whenever its process has died.
func (s *service) keepUp() {
	h := s.host
	everLoaded := false
	wait := firstRetry
	for tries := 1; h.ctx.Err() == nil; tries++ {
		began := time.Now()
		v, err := s.ensureUp()
		switch {
		case err == nil:
			everLoaded = everLoaded || v != nil
			if died := s.watch(v); !died {
				continue
			}
			if time.Since(began) > time.Second {
				wait = firstRetry
			}
		case !everLoaded && s.misconfigured(err, tries):
			h.stop(fmt.Errorf("%s: %w", s.name, err))
			return
		case h.ctx.Err() == nil:
			h.config.Log.Error("cannot load", "service", s.name, "error", err)
		}

		sleep(h.ctx, wait)
		wait = min(2*wait, slowestRetry)
	}
}

// misconfigured reports whether the configuration is to blame for a service that
// has never loaded. It is not for a published dataset, which a publish can mend.
func (s *service) misconfigured(err error, tries int) bool {
	if s.snapshot().Published() {
		return false
	}
	return wire.CodeOf(err) != wire.Busy || tries >= firstLoadTries
}

// watch waits until v, which may be nil, is replaced, its process ends or the host
// stops. It reports whether the process died while v was being served.
func (s *service) watch(v *version) (died bool) {
	var ended <-chan struct{}
	if v != nil {
		ended = v.process.ended
	}
	select {
	case <-s.switched:
		s.compact()
		return false
	case <-s.host.ctx.Done():
		return false
	case <-ended:
		return s.lose(v)
	}
}

// ensureUp returns the current version, or nil if there is nothing to serve.
func (s *service) ensureUp() (*version, error) {
	s.updating.Lock()
	defer s.updating.Unlock()
	s.mu.Lock()
	v := s.current
	wanted := s.wanted()
	manifest := s.manifest
	s.mu.Unlock()
	if v != nil || !wanted {
		return v, nil
	}

	v, err := s.load(manifest)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.problem = err.Error()
		s.damaged = errors.Is(err, errDamaged)
		return nil, err
	}
	s.install(v, manifest)
	return v, nil
}

// load says how to mend a stored dataset that will never load.
func (s *service) load(manifest store.Manifest) (*version, error) {
	const advice = "%w: %w; publish the whole dataset again, or remove it"
	if manifest.Damage != nil {
		return nil, fmt.Errorf(advice, errDamaged, manifest.Damage)
	}
	v, err := s.bringUp(s.host.ctx, manifest.Files)
	if manifest.Published() && (errors.Is(err, fs.ErrNotExist) || wire.CodeOf(err) == wire.Invalid) {
		return nil, fmt.Errorf(advice, errDamaged, err)
	}
	return v, err
}

// lose handles the end of v's process, and reports whether v was being served.
func (s *service) lose(v *version) bool {
	s.mu.Lock()
	if s.current != v || s.host.ctx.Err() != nil {
		s.mu.Unlock()
		return false
	}
	s.current = nil
	s.problem = "the enclave ended: " + v.process.reason
	s.restarts++
	s.mu.Unlock()

	s.host.config.Log.Warn("relaunching an enclave that ended", "service", s.name, "reason", v.process.reason)
	s.host.metrics.enclaveRestarts.Inc()
	v.drop()
	s.retire(0)
	return true
}

// install serves v, which may be nil, from now on. The caller holds updating.
func (s *service) install(v *version, manifest store.Manifest) {
	s.mu.Lock()
	if v != nil && v != s.current {
		s.host.metrics.addService(s.name)
		s.host.config.Serving(s.name, v.statement.Application)
	}
	if old := s.current; old != nil && old != v {
		s.retiring = append(s.retiring, old)
		time.AfterFunc(grace, func() { s.endGrace(old) })
	}
	s.current = v
	s.staged = nil
	s.manifest = manifest
	s.problem = ""
	s.damaged = false
	s.mu.Unlock()

	s.retire(maxRetiring)
	select {
	case s.switched <- struct{}{}:
	default:
	}
}

func (s *service) endGrace(old *version) {
	s.mu.Lock()
	s.retiring = slices.DeleteFunc(s.retiring, func(v *version) bool { return v == old })
	s.mu.Unlock()
	old.drop()
}

// retire ends the grace of all replaced versions but the newest keep.
func (s *service) retire(keep int) {
	s.mu.Lock()
	n := max(len(s.retiring)-keep, 0)
	gone := s.retiring[:n]
	s.retiring = slices.Clone(s.retiring[n:])
	s.mu.Unlock()
	for _, v := range gone {
		v.drop()
	}
}

// find returns the newest version with this statement. The caller must release
// its process.
func (s *service) find(statement transcript.Digest) (*version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.staged != nil && s.staged.digest == statement && (s.current == nil || s.current.digest != statement):
		s.staged.process.users.Add(1)
		return s.staged, nil
	case !s.wanted():
		return nil, errNoService(s.name)
	case s.current == nil && s.problem != "":
		return nil, wire.Refuse(wire.Busy, "%s is down: %s", s.name, s.problem)
	case s.current == nil:
		return nil, wire.Refuse(wire.Busy, "%s is being loaded", s.name)
	}
	for _, v := range slices.Backward(append(slices.Clip(s.retiring), s.current)) {
		if v.digest == statement {
			v.process.users.Add(1)
			return v, nil
		}
	}
	return nil, wire.Refuse(wire.Gone, "%s has no version with that statement; fetch the present one", s.name)
}

func (s *service) snapshot() store.Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manifest
}

// describe returns what clients and operators are told of the service, and whether to list it.
func (s *service) describe() (offer httpwire.Service, status httpwire.ServiceStatus, wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offer = httpwire.Service{Name: s.name, Statements: [][]byte{}}
	status = httpwire.ServiceStatus{Name: s.name, Problem: s.problem, Restarts: s.restarts, Damaged: s.damaged}
	v := s.current
	if v == nil {
		return offer, status, s.wanted()
	}

	offer.Statements = [][]byte{v.encoded}
	status.Ready = true
	status.Application = v.statement.Application
	status.Shard, status.Shards = v.statement.Shard, v.statement.Shards
	if len(v.statement.Header) > 0 {
		status.Commitment = v.statement.Commitment()
	}
	if s.manifest.Signed {
		offer.Publication = s.manifest.Publication()
		if p, err := publication.Parse([]byte(offer.Publication)); err == nil {
			status.Version = p.Version
			status.Expires = p.Expires
		}
	}
	return offer, status, s.wanted()
}
