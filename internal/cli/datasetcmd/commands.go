// Package datasetcmd is argos dataset build, verify and sign.
package datasetcmd

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	build := &cobra.Command{Use: "build", Short: "Turn a file into a dataset, and print its commitment"}
	build.AddCommand(buildPIR(), buildPSI(), buildTable())
	group := &cobra.Command{Use: "dataset", Short: "Build, check, sign and publish datasets"}
	group.AddCommand(build, verify(), sign())
	return []*cobra.Command{group}
}

// say writes one line to standard error.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}

// A source is an open file of the user's, and the import that reads it.
type source struct {
	importer.Job
	io.Closer
	progress *progress
}

func openSource(cmd *cobra.Command, path string) (*source, error) {
	p := newProgress(cmd)
	s := &source{importer.Job{Source: cmd.InOrStdin(), Name: path, Size: -1, Progress: p.report}, io.NopCloser(nil), p}
	if path == "-" {
		return s, nil
	}
	f, info, err := openFile(path)
	if err != nil {
		return nil, err
	}
	if s.Source, s.Closer = f, f; info.Mode().IsRegular() {
		s.Size = info.Size()
	}
	return s, nil
}

func openFile(path string) (*os.File, os.FileInfo, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// load validates a dataset file.
func load(cmd *cobra.Command, path string) (*dataset.State, error) {
	s, err := openSource(cmd, path)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	defer s.progress.clear()
	state, err := dataset.Load(&s.Job)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

func count(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func describe(h dataset.Header) string {
	switch h.Kind {
	case dataset.Indexed:
		return fmt.Sprintf("%s of %s, looked up by index", count(h.Records, "record"), count(uint64(h.MaxValue), "byte"))
	case dataset.Table:
		return fmt.Sprintf("%s of %s", count(h.Records, "row"), count(uint64(len(h.Columns)), "number"))
	}
	text := count(h.Records, "key") + " with " + count(uint64(len(h.Columns)), "column")
	if h.Kind == dataset.Set {
		if text = count(h.Records, "item"); len(h.Columns) > 0 {
			text += " with labels"
		}
	}
	if h.Normalize != "" {
		text += strings.TrimSpace(", normalised as " + h.Normalize + " " + h.Region)
	}
	return text
}
