// Package datasetbuild is the publisher's work on a dataset's files. [Build.Run]
// writes a dataset with its shards and its delta, and leaves an earlier dataset of
// that name alone if it fails. [Comparison.Run] checks that a dataset holds exactly
// the content of a source. The caller says how a source is imported.
package datasetbuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/publisher"
)

// ErrInterrupted means that the context ended first.
var ErrInterrupted = errors.New("interrupted")

// A PreviousError says why a file cannot be the version before a build.
type PreviousError struct {
	Path string
	Err  error
}

func (e *PreviousError) Error() string {
	return fmt.Sprintf("the previous version %s: %v", e.Path, e.Err)
}

func (e *PreviousError) Unwrap() error { return e.Err }

// An Import turns a job's source into a dataset. previous describes the version
// before, and is zero if there is none.
type Import func(job *importer.Job, previous dataset.Summary) (*dataset.State, error)

// A Build is one version of a dataset to write.
type Build struct {
	Path string
	Kind dataset.Kind
	// Shards is from 1 to [dataset.MaxShards]. One shard is the dataset's own file.
	Shards int
	// Previous is the file of the version before, or "". It may be Path.
	Previous string

	Import Import
	// Accept sees the new dataset before any file is replaced, and may refuse it.
	Accept func(state *dataset.State, file io.Reader) error
}

// A Result is what a build wrote.
type Result struct {
	State *dataset.State
	// DeltaSize is zero if there is no previous version, or no delta can lead from it.
	DeltaSize int64
}

// ShardPaths returns the file that each server loads.
func (b *Build) ShardPaths() []string {
	if b.Shards == 1 {
		return []string{b.Path}
	}
	paths := make([]string, b.Shards)
	for i := range paths {
		paths[i] = publisher.ShardPath(b.Path, i, b.Shards)
	}
	return paths
}

// Run imports the job's source, and sets the job's Output and TempDir to do so.
//
// The dataset itself takes its name last. A crash before that may leave new
// shards or a new delta, but each of those names its own commitment.
func (b *Build) Run(ctx context.Context, job *importer.Job) (Result, error) {
	old, err := openPrevious(b.Previous, b.Kind)
	if err != nil {
		return Result{}, err
	}
	defer old.close()

	atomicfile.RemoveAbandoned(filepath.Dir(b.Path))

	var result Result
	err = atomicfile.WriteLong(b.Path, b.permissions(), func(w io.Writer) (err error) {
		result, err = b.write(ctx, job, old, w.(*os.File))
		return err
	})
	return result, err
}

// permissions keep a set or a model from other users: its files hold its content and the salt that hides it.
func (b *Build) permissions() os.FileMode {
	if b.Kind.Salted() {
		return 0o600
	}
	return 0o644
}

// write fills the dataset's unnamed file, and makes the other files from it.
func (b *Build) write(ctx context.Context, job *importer.Job, old previous, file *os.File) (Result, error) {
	job.Output = file
	job.TempDir = filepath.Dir(b.Path)
	state, err := b.Import(job, old.summary)
	if err != nil {
		return Result{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Result{}, err
	}
	if err := b.Accept(state, io.NewSectionReader(file, 0, info.Size())); err != nil {
		return Result{}, err
	}

	whole := io.NewSectionReader(file, 0, info.Size())
	deltaSize, err := b.replaceDelta(old, whole)
	if err != nil {
		return Result{}, err
	}
	old.close() // it may be the file that is about to be replaced

	if b.Shards > 1 {
		err = b.writeShards(splitting(job, whole), nil)
	} else if ctx.Err() != nil {
		err = ErrInterrupted
	}
	if err != nil {
		return Result{}, err
	}
	return Result{State: state, DeltaSize: deltaSize}, nil
}

// replaceDelta writes the delta and returns its size. If there can be none, it
// removes that of an earlier build, which would otherwise be published.
func (b *Build) replaceDelta(old previous, whole *io.SectionReader) (int64, error) {
	path := publisher.DeltaPath(b.Path)
	if old.file == nil {
		return 0, removeIfPresent(path)
	}

	var size int64
	err := atomicfile.WriteLong(path, b.permissions(), func(w io.Writer) error {
		err := dataset.Diff(w, old.file, whole, old.size, whole.Size())
		if err != nil {
			return err
		}
		size, err = w.(*os.File).Seek(0, io.SeekCurrent)
		return err
	})
	switch {
	case errors.Is(err, dataset.ErrInvalid):
		return 0, &PreviousError{Path: b.Previous, Err: err}
	case errors.Is(err, dataset.ErrNoDelta):
		return 0, removeIfPresent(path)
	}
	return size, err
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// splitting reads the whole dataset, and reports that as one more stage of the job.
func splitting(job *importer.Job, whole *io.SectionReader) io.Reader {
	if job.Progress == nil {
		return whole
	}
	return &importer.Job{
		Source:   whole,
		Size:     whole.Size(),
		Progress: func(_ string, done, total int64) error { return job.Progress("splitting", done, total) },
	}
}

// writeShards opens one more shard's file, and splits once all are open. So no
// shard takes its name until every one is written.
func (b *Build) writeShards(whole io.Reader, files []io.WriterAt) error {
	if len(files) == b.Shards {
		_, err := dataset.Split(whole, files)
		return err
	}
	path := publisher.ShardPath(b.Path, len(files), b.Shards)
	return atomicfile.WriteLong(path, b.permissions(), func(w io.Writer) error {
		return b.writeShards(whole, append(files, w.(*os.File)))
	})
}

// A previous is the version before a build. The zero value stands for none.
type previous struct {
	file    *os.File
	size    int64
	summary dataset.Summary
}

func openPrevious(path string, kind dataset.Kind) (previous, error) {
	if path == "" {
		return previous{}, nil
	}
	file, size, err := openWithSize(path)
	if err != nil {
		return previous{}, err
	}
	summary, err := checkPrevious(file, size, kind)
	if err != nil {
		file.Close()
		return previous{}, &PreviousError{Path: path, Err: err}
	}
	return previous{file: file, size: size, summary: summary}, nil
}

func checkPrevious(file io.ReaderAt, size int64, kind dataset.Kind) (dataset.Summary, error) {
	summary, err := dataset.Stat(file, size)
	switch {
	case err != nil:
		return dataset.Summary{}, err
	case summary.Delta || summary.Shard.Count > 1:
		return dataset.Summary{}, errors.New("want a whole dataset, not a delta or a shard")
	case summary.Header.Kind != kind:
		return dataset.Summary{}, fmt.Errorf("it is a %v dataset, and this is a %v", summary.Header.Kind, kind)
	}
	return summary, nil
}

// close may be called twice.
func (p previous) close() {
	if p.file != nil {
		p.file.Close()
	}
}

func openWithSize(path string) (*os.File, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
