// Package layout says where rlwe-fold/1 puts a dataset's records among bins, and what a bin and a call
// look like. The enclave chooses a layout with [Indexed] or [Keyed], and the client checks it with [Parse].
package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/argos/argos/internal/base/consttime"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/transcript"
)

// A Layout is the geometry of one shard. An Indexed dataset has one table, with its records in
// order. A Keyed one has two, and a record lies in either of two bins that its key names.
type Layout struct {
	Tables int
	Bins   int // in each table
	Planes int // in each bin
	// Attempt counts the layouts before this one in which the keys found no room.
	Attempt int

	salt transcript.Digest
}

// ErrTooLarge says that one enclave cannot serve so much data.
var ErrTooLarge = fmt.Errorf("the dataset is too large for one server: %w", dataset.ErrNeedsShards)

// maxPlaintexts bounds a table of large bins, as scheme.MaxBins does one of small ones.
const maxPlaintexts = scheme.MaxBins

// newLayout rounds the number of bins up to six significant bits, so that most deltas keep it.
func newLayout(tables int, bins uint64, planes, attempt int) (Layout, error) {
	low := uint64(1)<<max(bits.Len64(bins)-6, 0) - 1
	bins = max((bins+low)&^low, 1)
	if bins > uint64(maxPlaintexts/planes) {
		return Layout{}, ErrTooLarge
	}
	return Layout{Tables: tables, Bins: int(bins), Planes: planes, Attempt: attempt}, nil
}

// Shape returns the arrangement of each table.
func (l Layout) Shape() scheme.Shape { return scheme.NewShape(l.Bins, l.Planes) }

// Capacity returns the bytes of records that a bin holds.
func (l Layout) Capacity() int { return capacity(l.Planes) }

func capacity(planes int) int { return planes*scheme.PlaneSize - nonceSize }

func planesFor(size int) int { return (size + nonceSize + scheme.PlaneSize - 1) / scheme.PlaneSize }

// An encoded layout is Bins in four bytes, big-endian, Planes and Attempt in one each, and the
// header's spelling. The scheme's name carries its version.
const fixedSize = 6

// Marshal returns the layout for a statement about a dataset with this header.
func (l Layout) Marshal(h dataset.Header) []byte {
	data := binary.BigEndian.AppendUint32(nil, uint32(l.Bins))
	data = append(data, byte(l.Planes), byte(l.Attempt))
	return append(data, h.Spelling()...)
}

// Parse returns a statement's header and layout, if an honest enclave could have chosen that layout
// for that header.
func Parse(s transcript.Statement) (dataset.Header, Layout, error) {
	if s.Scheme != scheme.Name {
		return dataset.Header{}, Layout{}, fmt.Errorf("the layout is of the scheme %q, not %q", s.Scheme, scheme.Name)
	}
	if len(s.Layout) < fixedSize || s.Shard >= s.Shards || s.Shards > dataset.MaxShards {
		return dataset.Header{}, Layout{}, errors.New("the server's layout is malformed")
	}
	h, err := dataset.ParseHeader(s.Header, s.Layout[fixedSize:])
	if err != nil {
		return dataset.Header{}, Layout{}, err
	}
	if h.Scheme != dataset.Fold {
		return dataset.Header{}, Layout{}, fmt.Errorf("the dataset was not built for the scheme %q", scheme.Name)
	}

	bins := min(binary.BigEndian.Uint32(s.Layout), maxPlaintexts+1) // so that it fits any int
	l := Layout{Tables: 1, Bins: int(bins), Planes: int(s.Layout[4]), Attempt: int(s.Layout[5])}
	var suits bool
	switch h.Kind {
	case dataset.Indexed:
		first, end := h.Span(s.Shard, s.Shards)
		want, err := Indexed(end-first, int(h.MaxValue))
		suits = err == nil && l == want
	case dataset.Keyed:
		l.Tables = 2
		suits = l.suitsKeyed(h, s.Shards == 1)
	}
	if !suits {
		return dataset.Header{}, Layout{}, errors.New("the server's layout does not suit the dataset's header")
	}
	return h, l.Salted(s.Root), nil
}

// Indexed returns the layout for records of one size.
func Indexed(records uint64, size int) (Layout, error) {
	size = max(size, 1)
	planes := planesFor(size)
	// One more plane makes every reply longer, so it has to save a tenth of the table.
	if 10*planes*(capacity(planes+1)/size) > 11*(planes+1)*(capacity(planes)/size) {
		planes++
	}
	each := uint64(capacity(planes) / size)
	return newLayout(1, (records+each-1)/each, planes, 0)
}

// PerBin returns how many records of one size a bin of an Indexed dataset holds.
func (l Layout) PerBin(size int) int { return l.Capacity() / max(size, 1) }

// Locate returns the bin of the record at an offset into its shard, and where it starts in the bin.
func (l Layout) Locate(offset uint64, size int) (bin, start int) {
	quotient, place := consttime.Divide(offset, uint64(l.PerBin(size)))
	return int(quotient), int(place) * size
}
