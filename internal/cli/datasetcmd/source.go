package datasetcmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

// A source is an open file of the user's, and the import that reads it.
type source struct {
	job      importer.Job
	progress *progress
	file     *os.File // nil for standard input
}

func openSource(cmd *cobra.Command, path string) (*source, error) {
	s := &source{progress: newProgress(cmd)}
	s.job = importer.Job{Source: cmd.InOrStdin(), Name: path, Size: -1, Progress: s.progress.report}
	if path == "-" {
		return s, nil
	}

	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	s.file = file
	s.job.Source = file
	if info.Mode().IsRegular() {
		s.job.Size = info.Size()
	}
	return s, nil
}

func (s *source) close() {
	s.progress.clear()
	if s.file != nil {
		s.file.Close()
	}
}

// load validates a dataset file, with its header's details.
func (b builders) load(cmd *cobra.Command, path string) (*dataset.State, Description, error) {
	s, err := openSource(cmd, path)
	if err != nil {
		return nil, Description{}, err
	}
	defer s.close()

	state, err := dataset.Load(&s.job)
	if err != nil {
		return nil, Description{}, fmt.Errorf("%s: %w", path, err)
	}
	description, err := b.describe(state.Header)
	if err != nil {
		return nil, Description{}, fmt.Errorf("%s: %w", path, err)
	}
	return state, description, nil
}
