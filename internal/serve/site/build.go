package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/internal/data/publisher"
)

// ErrEmptied means that a source which had rows now has none, as after an export that failed.
var ErrEmptied = errors.New("has no rows any more")

// stagingDir holds an update's builds until all of them have succeeded.
var stagingDir = filepath.Join(datasetsDir, "next")

// buildFirst builds a dataset that the site does not have.
func (s *Site) buildFirst(ctx context.Context, build Builder, d Dataset) error {
	if err := os.MkdirAll(s.path(datasetsDir), 0o700); err != nil {
		return err
	}
	return build(ctx, d, s.path(datasetFile(d.Name)), "")
}

// rebuild replaces the files of all the datasets, or of none.
func (s *Site) rebuild(ctx context.Context, datasets []Dataset, o UpdateOptions) error {
	staging := s.path(stagingDir)
	if err := os.RemoveAll(staging); err != nil { // a crash may have left it
		return err
	}
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	for _, d := range datasets {
		if err := s.stage(ctx, d, o); err != nil {
			return err
		}
	}
	for _, d := range datasets {
		staged, current := s.stagedFile(d), s.path(datasetFile(d.Name))
		err := os.Rename(publisher.DeltaPath(staged), publisher.DeltaPath(current))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Rename(staged, current); err != nil {
			return err
		}
	}
	return nil
}

func (s *Site) stagedFile(d Dataset) string {
	return s.path(filepath.Join(stagingDir, d.Name+".argos"))
}

func (s *Site) stage(ctx context.Context, d Dataset, o UpdateOptions) error {
	staged, current := s.stagedFile(d), s.path(datasetFile(d.Name))
	err := o.Build(ctx, d, staged, current)
	if _, unusable := errors.AsType[*datasetbuild.PreviousError](err); unusable { // it is lost, or of another kind
		err = o.Build(ctx, d, staged, "")
	}
	if err != nil {
		return err
	}
	if !o.AllowEmpty && hasRows(current) && !hasRows(staged) {
		return fmt.Errorf("nothing was published: %s %w", d.Source, ErrEmptied)
	}
	return nil
}

func hasRows(path string) bool {
	summary, err := dataset.StatFile(path)
	if err != nil {
		return false
	}
	if match.IsList(summary.Header) { // its records are pages, of which there is always one
		list, err := match.Open(summary.Header)
		return err == nil && list.Rows > 0
	}
	return summary.Header.Records > 0
}
