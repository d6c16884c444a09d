package vectors

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
)

// Limits of a dataset.
const (
	MaxDimension = 1 << 14
	maxCount     = 1 << 26
	maxValues    = 1 << 34
)

const (
	valueSize      = 4 // a record is big-endian 32-bit floats
	negativeZero   = 1 << 31
	detailsVersion = 1
)

// A Metric says how a query and a vector are scored.
type Metric uint8

// The metrics. Zero stands for none.
const (
	Dot Metric = 1 + iota
	Cosine
)

func (m Metric) String() string {
	if m == Cosine {
		return "cosine"
	}
	return "dot"
}

// ParseMetric reads a metric's name. The empty name gives zero.
func ParseMetric(name string) (Metric, error) {
	switch strings.ToLower(name) {
	case "":
		return 0, nil
	case Dot.String():
		return Dot, nil
	case Cosine.String():
		return Cosine, nil
	}
	return 0, fmt.Errorf("the metric must be dot or cosine, not %.40q", name)
}

// A Description is what a dataset's header says of its vectors.
type Description struct {
	Count, Dimension int
	// Columns is empty, or names each dimension.
	Columns []string
	// Metric is for searches that choose none.
	Metric Metric
}

// Check returns an error unless the vectors can be served.
func (d Description) Check() error {
	switch {
	case d.Count < 1 || d.Dimension < 1:
		return errors.New("there are no vectors")
	case d.Dimension > MaxDimension:
		return fmt.Errorf("a vector has %d values, and the limit is %d", d.Dimension, MaxDimension)
	case d.Count > maxCount || int64(d.Count)*int64(d.Dimension) > maxValues:
		return fmt.Errorf("there are %d vectors of %d values, and the limits are 2^26 vectors and 2^34 values",
			d.Count, d.Dimension)
	case len(d.Columns) != 0 && len(d.Columns) != d.Dimension:
		return fmt.Errorf("there are %d columns for vectors of %d values", len(d.Columns), d.Dimension)
	case d.Metric != Dot && d.Metric != Cosine:
		return fmt.Errorf("metric %d needs a newer Argos", d.Metric)
	}
	return nil
}

// Header returns the dataset's header. Its details are a version and the metric.
func (d Description) Header() dataset.Header {
	h := dataset.Header{
		Kind:     dataset.Vectors,
		Records:  uint64(d.Count),
		MaxValue: uint32(valueSize * d.Dimension),
		Details:  []byte{detailsVersion, byte(d.Metric)},
	}
	for _, name := range d.Columns {
		h.Columns = append(h.Columns, dataset.Column{Name: name})
	}
	return h
}

// Describe undoes [Description.Header], and checks the result.
func Describe(h dataset.Header) (Description, error) {
	var d Description
	switch {
	case h.Kind != dataset.Vectors:
		return d, fmt.Errorf("search needs vectors, and this dataset is of kind %s", h.Kind)
	case len(h.Details) > 0 && h.Details[0] != detailsVersion:
		return d, fmt.Errorf("version %d of a dataset of vectors needs a newer Argos", h.Details[0])
	case len(h.Details) != 2 || h.MaxValue%valueSize != 0:
		return d, fmt.Errorf("%w: the header does not describe vectors", dataset.ErrInvalid)
	}

	d.Count = int(min(h.Records, math.MaxInt32))
	d.Dimension = int(h.MaxValue / valueSize)
	d.Metric = Metric(h.Details[1])
	for _, column := range h.Columns {
		d.Columns = append(d.Columns, column.Name)
	}
	return d, d.Check()
}

// AppendRecord rounds a vector to 32-bit floats, and appends its record to dst.
func AppendRecord(dst []byte, vector []float64) []byte {
	for _, x := range vector {
		bits := math.Float32bits(float32(x))
		if bits == negativeZero {
			bits = 0
		}
		dst = binary.BigEndian.AppendUint32(dst, bits)
	}
	return dst
}

// ParseRecord fills vector from a record of its length, and checks its range.
func ParseRecord(vector []float64, record dataset.Record) error {
	for i := range vector {
		bits := binary.BigEndian.Uint32(record.Value[valueSize*i:])
		if bits == negativeZero {
			return fmt.Errorf("%w: the vector at index %d has a negative zero", dataset.ErrInvalid, record.Index)
		}
		vector[i] = float64(math.Float32frombits(bits))
	}
	if err := CheckRange(vector); err != nil {
		return fmt.Errorf("%w: the vector at index %d %w", dataset.ErrInvalid, record.Index, err)
	}
	return nil
}
