// Package upload is the publisher's end of an update. [Job.Publish] sends a
// server as little as will bring it to a dataset file's version, and [Job.Watch]
// keeps it there.
package upload

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

// progressFrom is the size from which an upload shows its progress.
const progressFrom = 64 << 20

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
	Shards uint32
	// Progress shows a bar during a long upload, if it is a terminal.
	Progress io.Writer
}

// An Outcome says what was published.
type Outcome struct {
	Mode       httpwire.Mode
	Bytes      int64
	Commitment transcript.Digest
	Signed     publication.Publication // zero if it is not

	name   string
	shards uint32 // as the server has it
}

func (o Outcome) String() string {
	var sent string
	switch o.Mode {
	case httpwire.ModeFull:
		sent = "the whole file"
	case httpwire.ModeDelta:
		sent = "a delta"
	case httpwire.ModeRenew:
		sent = "only a signature"
	}
	size := humanize.IBytes(uint64(o.Bytes))
	s := fmt.Sprintf("published %s: sent %s (%s), commitment %s", o.name, sent, size, o.Commitment)
	if o.shards > 1 {
		s += fmt.Sprintf(", in %d shards", o.shards)
	}
	if o.Signed.Version > 0 {
		s += fmt.Sprintf(", version %d, signed until %s", o.Signed.Version, o.Signed.Expires.Format(time.RFC3339))
	}
	return s
}

// served is what the server claims to have.
type served struct {
	exists     bool
	commitment transcript.Digest // zero while it is loading
	shards     uint32
	signed     publication.Publication
}

func (j *Job) lookUp(ctx context.Context) (served, error) {
	service, err := j.Server.Service(ctx, j.Name)
	if wire.CodeOf(err) == wire.NotFound {
		return served{}, nil
	}
	if err != nil {
		return served{}, err
	}

	s := served{exists: true}
	var statement transcript.Statement
	if len(service.Statements) > 0 && statement.UnmarshalBinary(service.Statements[0]) == nil {
		s.commitment = statement.Commitment()
		s.shards = statement.Shards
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

	before, err := j.lookUp(ctx)
	if err != nil {
		return Outcome{}, err
	}
	shards := cmp.Or(j.Shards, j.builtShards(whole))
	signed, notes, err := j.notes(ctx, whole)
	if err != nil {
		return Outcome{}, err
	}

	o := Outcome{name: j.Name, Commitment: whole.Commitment, Signed: signed}
	request := httpwire.Publish{
		Name:        j.Name,
		Commitment:  whole.Commitment,
		Base:        before.commitment,
		Publication: notes,
		Shards:      shards,
	}
	if o.Mode, o.Bytes, err = j.sendLeast(ctx, request, whole); err != nil {
		return o, err
	}
	if max(shards, before.shards) > 1 {
		after, _ := j.lookUp(ctx) // only for the report
		o.shards = after.shards
	}
	return o, nil
}

// sendLeast sends only a signature or a delta if it can, and else the whole
// file. It returns which it sent, and how many bytes that took.
func (j *Job) sendLeast(ctx context.Context, p httpwire.Publish, whole *source) (httpwire.Mode, int64, error) {
	// A conflict means that the server has moved on meanwhile, or cannot take the
	// short way. If it means something else, the whole file meets it again.
	switch {
	case j.Full:
	case p.Base == p.Commitment && len(p.Publication) > 0:
		p.Mode = httpwire.ModeRenew
		if err := j.Server.Publish(ctx, p, nil); wire.CodeOf(err) != wire.Conflict {
			return p.Mode, 0, err
		}
	default:
		delta := j.openDelta(p.Base, whole)
		if delta == nil {
			break
		}
		defer delta.file.Close()
		p.Mode = httpwire.ModeDelta
		if err := j.send(ctx, p, delta); wire.CodeOf(err) != wire.Conflict {
			return p.Mode, delta.size, err
		}
	}
	p.Mode = httpwire.ModeFull
	return p.Mode, whole.size, j.send(ctx, p, whole)
}

// openDelta returns the delta beside the file if it leads from base to whole and
// is smaller, or else nil.
func (j *Job) openDelta(base transcript.Digest, whole *source) *source {
	delta, err := open(publisher.DeltaPath(j.Path))
	if err != nil {
		return nil
	}
	if delta.Base != base || delta.Commitment != whole.Commitment || delta.size >= whole.size {
		delta.file.Close()
		return nil
	}
	return delta
}

func (j *Job) send(ctx context.Context, p httpwire.Publish, s *source) error {
	body := s.reader()
	if s.size >= progressFrom && isTerminal(j.Progress) {
		bar := progressbar.NewOptions64(s.size,
			progressbar.OptionSetWriter(j.Progress),
			progressbar.OptionShowBytes(true),
			progressbar.OptionSetDescription("sending"),
			progressbar.OptionThrottle(time.Second),
			progressbar.OptionClearOnFinish(),
		)
		body = io.TeeReader(body, bar)
	}
	return j.Server.Publish(ctx, p, body)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
