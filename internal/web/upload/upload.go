// Package upload is the publisher's end of an update: it sends a server as
// little as will bring it to a dataset file's version.
package upload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

const (
	maxNotes = 100      // the newest notes that the server lacks; they travel in a header
	showFrom = 64 << 20 // the size from which an upload shows its progress
)

// A Job publishes one file under one name.
type Job struct {
	Server     *transport.Client
	Name, Path string
	// Key, if set, signs each version until Expires, as [dates.ParseFuture] reads it.
	Key     *publisher.Key
	Expires string
	// Full sends the whole file even if less would do.
	Full bool
	// Shards is how many parts a fleet makes, or 0 for as many as the file was built with.
	Shards   uint32
	Progress io.Writer
}

// An Outcome says what was published.
type Outcome struct {
	name       string
	mode       httpwire.Mode
	bytes      int64
	shards     uint32 // as the server has it
	commitment transcript.Digest
	signed     publication.Publication
}

func (o Outcome) String() string {
	how := map[httpwire.Mode]string{httpwire.ModeFull: "the whole file", httpwire.ModeDelta: "a delta", httpwire.ModeRenew: "only a signature"}[o.mode]
	s := fmt.Sprintf("published %s: sent %s (%s), commitment %s", o.name, how, humanize.IBytes(uint64(o.bytes)), o.commitment)
	if o.shards > 1 {
		s += fmt.Sprintf(", in %d shards", o.shards)
	}
	if o.signed.Version > 0 {
		s += fmt.Sprintf(", version %d, signed until %s", o.signed.Version, o.signed.Expires.Format(time.RFC3339))
	}
	return s
}

// A source is an open dataset file or delta. It stays the same if its path is
// given to a new build.
type source struct {
	dataset.Summary
	file *os.File
	size int64
}

func open(path string) (*source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &source{file: f}
	info, err := f.Stat()
	if err == nil {
		s.size = info.Size()
		s.Summary, err = dataset.Stat(f, s.size)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *source) reader() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

// served is what the server claims to have.
type served struct {
	exists     bool
	commitment transcript.Digest // zero while it is loading
	shards     uint32
	signed     publication.Publication
}

func (j *Job) look(ctx context.Context) (served, error) {
	service, err := j.Server.Service(ctx, j.Name)
	if wire.CodeOf(err) == wire.NotFound {
		return served{}, nil
	} else if err != nil {
		return served{}, err
	}
	s := served{exists: true}
	var statement transcript.Statement
	if len(service.Statements) > 0 && statement.UnmarshalBinary(service.Statements[0]) == nil {
		s.commitment, s.shards = statement.Commitment(), statement.Shards
	}
	s.signed, _ = publication.Parse([]byte(service.Publication)) // zero if there is none
	return s, nil
}

// Publish returns once the server has stored the version and is serving it.
func (j *Job) Publish(ctx context.Context) (Outcome, error) {
	if err := httpwire.CheckName(j.Name); err != nil {
		return Outcome{}, err
	}
	whole, err := open(j.Path)
	if err != nil {
		return Outcome{}, err
	}
	defer whole.file.Close()
	if whole.Delta {
		return Outcome{}, fmt.Errorf("%s is a delta: name the dataset file beside it", j.Path)
	}
	has, err := j.look(ctx)
	if err != nil {
		return Outcome{}, err
	}
	o := Outcome{name: j.Name, commitment: whole.Commitment}
	p := httpwire.Publish{Name: j.Name, Commitment: whole.Commitment, Base: has.commitment, Shards: cmp.Or(j.Shards, j.builtShards(whole))}
	if o.signed, p.Publication, err = j.notes(ctx, whole); err != nil {
		return Outcome{}, err
	}
	send := func(mode httpwire.Mode, body io.Reader, size int64) error {
		p.Mode, o.mode, o.bytes = mode, mode, size
		if size >= showFrom {
			bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(j.Progress), progressbar.OptionShowBytes(true),
				progressbar.OptionSetDescription("sending"), progressbar.OptionThrottle(time.Second), progressbar.OptionClearOnFinish())
			body = io.TeeReader(body, bar)
		}
		err := j.Server.Publish(ctx, p, body)
		if err == nil && max(p.Shards, has.shards) > 1 {
			now, _ := j.look(ctx) // only for the report
			o.shards = now.shards
		}
		return err
	}

	// A conflict means that the server has moved on meanwhile, or cannot take the
	// short way. If it means something else, the whole file meets it again.
	if !j.Full && has.commitment == whole.Commitment && o.signed.Version > 0 {
		if err := send(httpwire.ModeRenew, nil, 0); wire.CodeOf(err) != wire.Conflict {
			return o, err
		}
	} else if delta, err := open(publisher.DeltaPath(j.Path)); err == nil {
		defer delta.file.Close()
		if !j.Full && delta.Base == has.commitment && delta.Commitment == whole.Commitment && delta.size < whole.size {
			if err := send(httpwire.ModeDelta, delta.reader(), delta.size); wire.CodeOf(err) != wire.Conflict {
				return o, err
			}
		}
	}
	err = send(httpwire.ModeFull, whole.reader(), whole.size)
	return o, err
}

// sidecar returns the chain beside the file and its last publication, if that
// is for this name and commitment.
func (j *Job) sidecar(commitment transcript.Digest) (publication.Publication, []byte, error) {
	chain, err := os.ReadFile(publisher.ChainPath(j.Path))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(chain) == 0 {
		return publication.Publication{}, nil, nil
	} else if err != nil {
		return publication.Publication{}, nil, err
	}
	notes := publication.Split(chain)
	last, err := publication.Parse(notes[len(notes)-1])
	if err != nil {
		return last, nil, fmt.Errorf("%s: %w", publisher.ChainPath(j.Path), err)
	}
	if last.Name != j.Name || last.Commitment != commitment {
		return publication.Publication{}, nil, nil
	}
	return last, chain, nil
}

// notes returns the version's publication, if it has one, and the end of its
// chain that the server lacks.
func (j *Job) notes(ctx context.Context, whole *source) (last publication.Publication, tail []byte, err error) {
	theirs, err := j.Server.Publications(ctx, j.Name)
	if err != nil && wire.CodeOf(err) != wire.NotFound {
		return last, nil, err
	}
	var chain []byte
	if j.Key != nil {
		// Sign what the content commits to, not what the file says that it does.
		if _, err := dataset.Load(whole.reader()); err != nil {
			return last, nil, fmt.Errorf("%s: %w", j.Path, err)
		}
		var expires time.Time
		if expires, err = dates.ParseFuture(j.Expires, time.Now()); err == nil {
			last, chain, err = j.Key.Publish(j.Name, j.Path, whole.Commitment, expires, theirs)
		}
	} else {
		last, chain, err = j.sidecar(whole.Commitment)
	}
	if err != nil || chain == nil {
		return last, nil, err
	}
	if err := last.CheckTime(time.Now()); err != nil {
		return last, nil, fmt.Errorf("%s: %w; sign it again", publisher.ChainPath(j.Path), err)
	}
	ours, known := publication.Split(chain), map[string]bool{}
	for _, signed := range publication.Split(theirs) {
		known[string(signed)] = true
	}
	from := len(ours) - 1
	for from > 0 && len(ours)-from < maxNotes && !known[string(ours[from-1])] {
		from--
	}
	return last, slices.Concat(ours[from:]...), nil
}
