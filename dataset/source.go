package dataset

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/table"
)

// A Source is the content of a dataset: a file, a Reader or Rows.
//
// A file or a Reader may hold whatever the command line reads: CSV, TSV, JSON Lines, a
// workbook or a list, perhaps packed by gzip. Where it can be read in two ways, [Build]
// fails and names the line, and one of the last fields settles it.
type Source struct {
	// Path is the file to read. With a Reader or Rows it only names them in errors, and
	// its extension still hints at the format.
	Path string
	// Reader is read in place of the file.
	Reader io.Reader
	// Rows is read in place of the file. Each row has a cell for each name in Header, and
	// may be reused for the next. An error ends the build, and nothing is written.
	Rows   iter.Seq2[[]string, error]
	Header []string

	// Delimiter is one character, or "tab".
	Delimiter string
	// Encoding is a name such as "windows-1252". The default is Unicode.
	Encoding string
	// Sheet is the name of a workbook's sheet, or its position from 1.
	Sheet string
	// SkipLines is the number of lines above the table.
	SkipLines int
	// NoHeader says that the first row is data.
	NoHeader bool
}

// An input is an open source.
type input struct {
	job     importer.Job
	options table.Options
	close   func()
}

// open returns an input that reports its skipped rows and its warnings in built.
func (s Source) open(ctx context.Context, built *Built) (*input, error) {
	in := &input{close: func() {}}
	in.job = importer.Job{
		Source:   s.Reader,
		Name:     cmp.Or(s.Path, "the source"),
		Size:     -1,
		Progress: func(string, int64, int64) error { return context.Cause(ctx) },
	}
	in.options = table.Options{
		Delimiter: s.Delimiter,
		Encoding:  s.Encoding,
		Sheet:     s.Sheet,
		SkipLines: s.SkipLines,
		NoHeader:  s.NoHeader,
		Warn:      func(message string) { built.Warnings = append(built.Warnings, message) },
		Skipped:   func(line int, err error) { built.Skipped = append(built.Skipped, Skipped{Line: line, Err: err}) },
	}

	switch {
	case s.Rows != nil:
		return in, in.openRows(ctx, s)
	case s.Header != nil:
		return nil, errors.New("a source's Header goes only with Rows: a file names its own columns")
	case s.Reader != nil:
		return in, nil
	case s.Path == "":
		return nil, errors.New("the source has no Path, Reader or Rows")
	}
	return in, in.openFile(s.Path)
}

func (in *input) openFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return err
	}
	if info.Mode().IsRegular() {
		in.job.Size = info.Size()
	}
	in.job.Source = file
	in.close = func() { file.Close() }
	return nil
}

func (in *input) openRows(ctx context.Context, s Source) error {
	if s.Reader != nil {
		return errors.New("the source has both a Reader and Rows")
	}
	if s.Delimiter != "" || s.Encoding != "" || s.Sheet != "" || s.SkipLines != 0 || s.NoHeader {
		return errors.New("the source's Rows have no use for the fields that say how to read a file")
	}

	next, stop := iter.Pull2(s.Rows)
	in.close = stop
	in.job.Source = strings.NewReader("")
	in.options.Rows = &table.Rows{Names: s.Header, Next: func() ([]string, error) {
		row, err, more := next()
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !more:
			return nil, io.EOF
		case errors.Is(err, io.EOF): // which must not pass for the end of the rows
			return nil, errors.New("the source's rows broke off: " + err.Error())
		}
		return row, err
	}}
	return nil
}
