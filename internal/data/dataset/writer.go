package dataset

import (
	"bytes"
	"io"
	"slices"
)

// A Writer streams a whole dataset into a file.
type Writer struct {
	// ChooseScheme, if set, replaces the header's Scheme when the file is closed.
	ChooseScheme SchemeChooser

	file   io.WriterAt
	e      *encoder
	state  *State
	bucket uint32 // the one being filled
	data   []byte // its content so far
	added  uint64 // records
	size   uint64 // of the buckets that are written
}

// NewWriter starts a file. If the kind has keys, the writer works out the
// header's Records, Bytes and MaxValue. Otherwise it works out only Bytes.
func NewWriter(file io.WriterAt, h Header, salt Salt) (*Writer, error) {
	h.Bytes = h.Records * uint64(h.MaxValue)
	if h.Kind.HasKeys() {
		h.Records, h.Bytes, h.MaxValue = 0, 0, 0
		if len(h.Columns) > 0 {
			h.MaxValue = MaxValue
		}
	}
	if err := h.Validate(); err != nil {
		return nil, err
	}

	p := preamble{Header: h, Shard: Shard{Count: 1, Records: h.Records, Bytes: h.Bytes}, Salt: salt}
	if err := p.validate(); err != nil {
		return nil, err
	}
	e := newEncoder(io.NewOffsetWriter(file, 0), fileMagic, &p)
	return &Writer{file: file, e: e, state: newState(p)}, nil
}

// Add appends a record. If the kind has keys, records must come in the order of
// their Hash, from [Salt.KeyHash]. Otherwise only the Value is used.
func (w *Writer) Add(r Record) error {
	h := &w.state.Header
	bucket := bucketOf(r.Hash)
	if !h.Kind.HasKeys() {
		if w.added == h.Records || len(r.Value) != int(h.MaxValue) {
			return invalid("record %d does not match the header's counts", w.added)
		}
		bucket = uint32(w.added >> h.shift())
	}
	if bucket < w.bucket {
		return invalid("record %d is out of order", w.added)
	}
	if bucket > w.bucket {
		if err := w.flush(); err != nil {
			return err
		}
		w.bucket = bucket
	}

	switch {
	case h.Kind == Hashes:
		w.data = append(w.data, r.Hash[2:HashSize]...)
	case h.Kind.HasKeys():
		w.data = AppendCell(w.data, r.Key)
		w.data = AppendCell(w.data, r.Value)
	default:
		w.data = append(w.data, r.Value...)
	}
	w.added++
	if len(w.data) > maxBucket {
		return invalid("bucket %d is over the limit of %d bytes", bucket, maxBucket)
	}
	return nil
}

func (w *Writer) flush() error {
	if len(w.data) == 0 {
		return nil
	}
	t, err := w.state.scan(w.bucket, w.data, nil)
	if err != nil {
		return err
	}
	w.state.add(w.bucket, w.data, t)
	err = w.e.bucket(w.bucket, w.data)
	w.size += uint64(len(w.data))
	w.data = w.data[:0]
	return err
}

// Close completes the file.
func (w *Writer) Close() (*State, error) {
	if err := w.flush(); err != nil {
		return nil, err
	}

	s := w.state
	s.Shard.Records, s.Shard.Bytes = s.sum.records, s.sum.bytes
	if s.Header.Kind.HasKeys() {
		s.Header.Records = s.sum.records
		s.Header.MaxValue = slices.Max(s.longest)
	}
	if s.Header.Kind == Keyed {
		s.Header.Bytes = s.sum.bytes
	}
	if w.ChooseScheme != nil {
		s.Header.Scheme = w.ChooseScheme(s.Header, w.size)
	}
	if err := s.validate(); err != nil {
		return nil, err
	}

	s.seal(nil)
	if err := w.e.close(&s.preamble, trailer{commitment: s.Commitment()}); err != nil {
		return nil, err
	}
	return s, rewrite(w.file, &s.preamble)
}

// Encode returns the file for records that fit in memory. It works out the
// header's counts and each record's Hash, and sorts records that have keys. Only
// an Indexed dataset with no records needs its MaxValue set.
func Encode(h Header, salt Salt, records []Record) ([]byte, error) {
	h.Records = uint64(len(records))
	switch {
	case h.Kind.HasKeys():
		records = slices.Clone(records)
		for i := range records {
			records[i].Hash = salt.KeyHash(records[i].Key)
		}
		slices.SortFunc(records, func(a, b Record) int { return bytes.Compare(a.Hash[:], b.Hash[:]) })
	case h.Kind == Table:
		h.MaxValue = uint32(8 * len(h.Columns))
	case len(records) > 0:
		h.MaxValue = uint32(len(records[0].Value))
	}
	var file Buffer
	w, err := NewWriter(&file, h, salt)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if err := w.Add(r); err != nil {
			return nil, err
		}
	}
	_, err = w.Close()
	return file, err
}

// A Buffer is a file in memory.
type Buffer []byte

// WriteAt implements [io.WriterAt].
func (b *Buffer) WriteAt(p []byte, offset int64) (int, error) {
	if missing := int(offset) + len(p) - len(*b); missing > 0 {
		*b = append(*b, make([]byte, missing)...)
	}
	return copy((*b)[offset:], p), nil
}
