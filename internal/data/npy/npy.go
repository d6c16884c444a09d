// Package npy reads a matrix of real numbers from NumPy's .npy format: call [NewReader], and then
// [Reader.Next] for each row. It takes format versions 1 to 3, both byte orders, C and Fortran order,
// floats of 16, 32 and 64 bits, integers and booleans.
//
// A file is hostile. Nothing in it is evaluated or unpickled, and memory follows the bytes that are
// there, never the shape that it claims. The library sbinet/npyio allocates by that shape, and
// panics on a bad header.
package npy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
)

// Magic starts every file.
const Magic = "\x93NUMPY"

// A Reader streams the rows of an array. An array of one dimension is one row.
type Reader struct {
	// Rows and Columns are only claims until Next has returned io.EOF.
	Rows, Columns int

	source  *bufio.Reader
	dtype   dtype
	fortran bool
	data    bytes.Buffer // one row or, in Fortran order, all
	row     int          // the next
}

// NewReader reads a file's header.
func NewReader(file io.Reader) (*Reader, error) {
	source := bufio.NewReaderSize(file, 1<<16)
	h, err := readHeader(source)
	if err != nil {
		return nil, err
	}
	r := &Reader{source: source, dtype: h.dtype, fortran: h.fortran}
	switch len(h.shape) {
	case 1:
		r.Rows, r.Columns = 1, h.shape[0]
	case 2:
		r.Rows, r.Columns = h.shape[0], h.shape[1]
	default:
		return nil, fmt.Errorf("the array has %d dimensions, %v: reshape it to rows and columns", len(h.shape), h.shape)
	}

	if r.Rows == 0 || r.Columns == 0 {
		return nil, fmt.Errorf("the array is empty: its shape is %v", h.shape)
	}
	if r.Rows > math.MaxInt/r.Columns/r.dtype.size {
		return nil, fmt.Errorf("no file can hold the shape %v", h.shape)
	}
	return r, nil
}

// Next appends the next row to dst. Values may be infinite or NaN. After the last row it returns
// io.EOF, if the file ends there too.
func (r *Reader) Next(dst []float64) ([]float64, error) {
	if r.row == r.Rows {
		return nil, r.end()
	}
	first, step, err := r.locateRow()
	if err != nil {
		return nil, err
	}
	data := r.data.Bytes()
	for column := range r.Columns {
		dst = append(dst, r.dtype.decode(data[(first+column*step)*r.dtype.size:]))
	}
	r.row++
	return dst, nil
}

// locateRow brings the next row into memory, and says which of the values there are its own.
func (r *Reader) locateRow() (first, step int, err error) {
	if !r.fortran {
		return 0, 1, r.load(r.Columns)
	}
	if r.row == 0 {
		err = r.load(r.Rows * r.Columns)
	}
	return r.row, r.Rows, err
}

func (r *Reader) load(values int) error {
	r.data.Reset()
	_, err := io.CopyN(&r.data, r.source, int64(values*r.dtype.size))
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the file is cut short: it ends before the %d × %d values of its shape", r.Rows, r.Columns)
	}
	return err
}

func (r *Reader) end() error {
	rest, err := r.source.Peek(len(Magic))
	switch {
	case len(rest) == 0:
		return err
	case string(rest) == Magic:
		return errors.New("a second array follows the first: join them, and save that")
	}
	return fmt.Errorf("the file goes on after the %d × %d values of its shape", r.Rows, r.Columns)
}
