// Package dataset builds, signs and publishes the files that an Argos server serves.
// They are the files of "argos dataset", with the same commitments.
//
// [Build] turns a [Source] into a file of some [Kind]. A [Publisher] sends that to a
// running server, signed by a [Key] that the clients' policy trusts. To update a
// dataset, do both again: only the difference is sent.
package dataset

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/transcript"
)

// Built describes a dataset that has been written.
type Built struct {
	// Commitment identifies the content. A policy pins it, or a publisher signs it.
	Commitment transcript.Digest
	// Records counts the distinct keys or items, or the records or rows.
	Records uint64
	// Skipped lists what SkipInvalid left out.
	Skipped []Skipped
	// Warnings are sentences about what looked wrong, but could be read in only one way.
	Warnings []string
}

// Skipped is a key or an item that could not be used.
type Skipped struct {
	// Line is its line in a file, or its number among [Source.Rows], from 1.
	Line int
	Err  error
}

// Build writes a dataset to path. If it fails, what was at path stays.
//
// A dataset that is at path already must be of the same kind, and is the previous
// version. The difference from it is written to path + ".delta" for [Publisher.Publish].
// Any other file at path is refused, unless it is empty.
//
// Whether a server has the memory for the dataset shows only when it is published.
func Build(ctx context.Context, path string, source Source, kind Kind) (*Built, error) {
	if kind == nil {
		return nil, errors.New("no kind of dataset is given")
	}
	previous, err := previousAt(path)
	if err != nil {
		return nil, err
	}
	built := new(Built)
	in, err := source.open(ctx, built)
	if err != nil {
		return nil, err
	}
	defer in.close()

	build, err := kind.plan(in.options)
	if err != nil {
		return nil, err
	}
	build.Path = path
	build.Previous = previous
	build.Shards = 1
	build.Accept = func(*dataset.State, io.Reader) error { return nil }

	result, err := build.Run(ctx, &in.job)
	if errors.Is(err, datasetbuild.ErrInterrupted) {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	built.Commitment = result.State.Commitment()
	built.Records = countRecords(result.State.Header)
	return built, nil
}

// previousAt returns path if it holds anything, and otherwise "".
func previousAt(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return "", errors.New("the dataset's file has no name")
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", &fs.PathError{Op: "build", Path: path, Err: errors.New("not a regular file")}
	case info.Size() == 0:
		return "", nil
	}
	return path, nil
}

// countRecords counts a list's rows, and not the pages that hold them.
func countRecords(h dataset.Header) uint64 {
	if list, err := match.Open(h); err == nil {
		return list.Rows
	}
	return h.Records
}
