package upload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// maxNotes is the most notes sent at once, because they travel in a header.
const maxNotes = 100

// notes returns the version's publication, if it has one, and the end of its
// chain that the server lacks.
func (j *Job) notes(ctx context.Context, whole *source) (last publication.Publication, tail []byte, err error) {
	theirs, err := j.Server.Publications(ctx, j.Name)
	if err != nil && wire.CodeOf(err) != wire.NotFound {
		return last, nil, err
	}

	var ours []byte
	if j.Key != nil {
		last, ours, err = j.sign(ctx, whole, theirs)
	} else {
		last, ours, err = j.savedChain(whole.Commitment)
	}
	if err != nil || ours == nil {
		return last, nil, err
	}
	if err := last.CheckTime(time.Now()); err != nil {
		return last, nil, fmt.Errorf("%s: %w; sign it again", publisher.ChainPath(j.Path), err)
	}
	return last, newNotes(ours, theirs), nil
}

// sign publishes the version under the job's key, after the server's chain.
func (j *Job) sign(ctx context.Context, whole *source, theirs []byte) (publication.Publication, []byte, error) {
	// A signature cannot be taken back, so find a wrong token first.
	if err := j.Server.CheckAdmin(ctx); err != nil {
		return publication.Publication{}, nil, err
	}
	// Sign what the content commits to, not what the file says that it does.
	if _, err := dataset.Load(whole.reader()); err != nil {
		return publication.Publication{}, nil, fmt.Errorf("%s: %w", j.Path, err)
	}
	expires, err := dates.ParseFuture(j.Expires, time.Now())
	if err != nil {
		return publication.Publication{}, nil, err
	}
	return j.Key.PublishTo(j.Name, j.Path, whole.Commitment, expires, theirs)
}

// savedChain returns the chain beside the file and its last publication, if that
// is for this name and commitment.
func (j *Job) savedChain(commitment transcript.Digest) (publication.Publication, []byte, error) {
	path := publisher.ChainPath(j.Path)
	chain, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return publication.Publication{}, nil, err
	}
	if len(chain) == 0 {
		return publication.Publication{}, nil, nil
	}

	notes := publication.Split(chain)
	last, err := publication.Parse(notes[len(notes)-1])
	if err != nil {
		return publication.Publication{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	if last.Name != j.Name || last.Commitment != commitment {
		return publication.Publication{}, nil, nil
	}
	return last, chain, nil
}

// newNotes returns the last note of our chain, and those before it back to one
// that their chain has.
func newNotes(ours, theirs []byte) []byte {
	known := make(map[string]bool)
	for _, signed := range publication.Split(theirs) {
		known[string(signed)] = true
	}
	notes := publication.Split(ours)
	from := len(notes) - 1
	for from > 0 && len(notes)-from < maxNotes && !known[string(notes[from-1])] {
		from--
	}
	return slices.Concat(notes[from:]...)
}
