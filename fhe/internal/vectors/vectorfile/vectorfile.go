// Package vectorfile reads the vectors in a user's file: a NumPy array, or a table with a column for
// each dimension or with one column of lists. [Import] makes them a dataset, and [ReadQueries]
// returns them. Both refuse a vector that fails [vectors.CheckRange].
package vectorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/npy"
	"github.com/argos/argos/internal/data/table"
)

// A source is a file whose shape is known.
type source struct {
	name             string
	count, dimension int
	columns          []string // empty, or the name of each dimension
	// doubt, if set, warns of a column that may be no dimension. Queries need none: they must fit a dataset.
	doubt func()
	// next returns a vector that is the caller's to keep, or io.EOF after count of them.
	next func() ([]float64, error)
}

func open(file io.Reader, name string, o table.Options) (*source, error) {
	buffered := bufio.NewReader(file)
	head, err := buffered.Peek(len(npy.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case string(head) == npy.Magic || extension == ".npy":
		return openArray(buffered, name, o)
	case extension == ".npz":
		return nil, fmt.Errorf("%s is an archive of NumPy arrays: unzip it, or write one array with numpy.save",
			safetext.Line(name))
	}
	return openTable(buffered, name, o)
}

func openArray(file io.Reader, path string, o table.Options) (*source, error) {
	name := safetext.Line(path)
	if path == "-" {
		name = "standard input"
	}
	array, err := npy.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(o.Columns) > 0 || o.SkipLines != 0 || o.Sheet != "" {
		return nil, fmt.Errorf("%s is a NumPy array, which has no named columns, lines or sheets to choose", name)
	}

	index := 0
	next := func() ([]float64, error) {
		vector, err := array.Next(make([]float64, 0, array.Columns))
		if errors.Is(err, io.EOF) {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if err := vectors.CheckRange(vector); err != nil {
			return nil, fmt.Errorf("%s: the row at index %d %w", name, index, err)
		}
		index++
		return vector, nil
	}
	return &source{name: name, count: array.Rows, dimension: array.Columns, next: next}, nil
}

// describe checks the source's shape, which must come before any vector is read.
func (s *source) describe(metric vectors.Metric) (vectors.Description, error) {
	d := vectors.Description{Count: s.count, Dimension: s.dimension, Metric: metric}
	if len(s.columns) <= dataset.MaxColumns {
		d.Columns = s.columns
	}
	if err := d.Check(); err != nil {
		return d, fmt.Errorf("%s: %w", s.name, err)
	}
	return d, nil
}

func (s *source) each(visit func(vector []float64) error) error {
	for {
		vector, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(vector); err != nil {
			return err
		}
	}
}

// Import writes a job's source as a dataset. An array in C order streams, and all else is held whole.
func Import(job *importer.Job, o table.Options, metric vectors.Metric) (*dataset.State, error) {
	s, err := open(job, job.Name, o)
	if err != nil {
		return nil, err
	}
	d, err := s.describe(metric)
	if err != nil {
		return nil, err
	}
	if s.doubt != nil {
		s.doubt()
	}
	w, err := dataset.NewWriter(job.Output, d.Header(), dataset.Salt{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", s.name, importer.ErrBadColumns, err)
	}

	var record []byte
	err = s.each(func(vector []float64) error {
		record = vectors.AppendRecord(record[:0], vector)
		return w.Add(dataset.Record{Value: record})
	})
	if err != nil {
		return nil, err
	}
	return w.Close()
}

// ReadQueries returns a file's vectors, and the names of their dimensions if it has any.
func ReadQueries(file io.Reader, name string, o table.Options) (queries [][]float64, columns []string, err error) {
	s, err := open(file, name, o)
	if err != nil {
		return nil, nil, err
	}
	if s.count > vectors.MaxQueries {
		return nil, nil, fmt.Errorf("%s has %d queries, and the limit is %d", s.name, s.count, vectors.MaxQueries)
	}
	if _, err := s.describe(vectors.Dot); err != nil {
		return nil, nil, err
	}

	err = s.each(func(vector []float64) error {
		queries = append(queries, vector)
		return nil
	})
	return queries, s.columns, err
}
