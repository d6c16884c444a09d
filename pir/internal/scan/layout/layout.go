// Package layout says where rlwe-scan/1 puts a dataset's records among the rows of its tables, and what
// a row and a call look like. The enclave chooses a layout with [Indexed], [Keyed] or [Hashes], and
// the client checks it with [Parse].
package layout

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

// A Layout is the shapes of one shard's tables. Only a Keyed dataset has a side table.
type Layout []scheme.Shape

// The tables of a layout.
const (
	Main = iota
	Side
)

// ErrTooLarge says that one enclave cannot serve so much data.
var ErrTooLarge = fmt.Errorf("the dataset is too large for one server: %w", dataset.ErrNeedsShards)

// allowed keeps a query no longer than its reply, or than about 220 KB.
func allowed(s scheme.Shape) bool {
	const bandsAlways = 20
	if s.Blocks < 1 || s.Blocks > scheme.MaxBlocks {
		return false
	}
	return s.Bands >= 1 && s.Bands <= min(max(bandsAlways, s.Blocks), scheme.MaxBands)
}

// cost weighs the memory that a query reads, in which packing counts as three bands, against its
// traffic, in which a band and a block take about the same.
func cost(s scheme.Shape) int { return 3*s.Blocks*(s.Bands+3) + s.Bands + s.Blocks }

// shapes has every allowed shape, by cost and then by blocks.
var shapes = sync.OnceValue(func() (all []scheme.Shape) {
	for blocks := 1; blocks <= scheme.MaxBlocks; blocks++ {
		for s := (scheme.Shape{Bands: 1, Blocks: blocks}); allowed(s); s.Bands++ {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b scheme.Shape) int { return cmp.Or(cost(a)-cost(b), a.Blocks-b.Blocks) })
	return all
})

// cheapest returns the first shape that fits.
func cheapest(fits func(scheme.Shape) bool) (scheme.Shape, error) {
	i := slices.IndexFunc(shapes(), fits)
	if i < 0 {
		return scheme.Shape{}, ErrTooLarge
	}
	return shapes()[i], nil
}

// LookupSize returns the bytes that one lookup sends: its keys, and a query for each table.
func (l Layout) LookupSize() int {
	size := scheme.KeysSize
	for _, shape := range l {
		size += shape.QuerySize()
	}
	return size
}

// ReplySize returns the bytes in the reply to one lookup.
func (l Layout) ReplySize() (size int) {
	for _, shape := range l {
		size += shape.ReplySize()
	}
	return size
}

// Memory returns the bytes that the tables take.
func (l Layout) Memory() (size uint64) {
	for _, shape := range l {
		size += shape.Memory()
	}
	return size
}

// CallLookups is the first byte of a call. It is followed by 1 to [request.MaxLookups] lookups, and the
// output is their replies in the same order.
const CallLookups = 3

// SplitCall returns the lookups in a call.
func (l Layout) SplitCall(input []byte) ([][]byte, error) {
	each := l.LookupSize()
	size := len(input) - 1
	if size < each || size > request.MaxLookups*each || size%each != 0 || input[0] != CallLookups {
		return nil, fmt.Errorf("a call needs the byte %d and 1 to %d lookups of %d bytes each, and has %d bytes",
			CallLookups, request.MaxLookups, each, len(input))
	}
	return slices.Collect(slices.Chunk(input[1:], each)), nil
}

// An encoded layout is each table's bands and blocks, in two big-endian bytes each, and the header's
// spelling. The scheme's name carries its version.
const shapeSize = 4

// Marshal returns the layout for a statement about a dataset with this header.
func (l Layout) Marshal(h dataset.Header) []byte {
	var data []byte
	for _, shape := range l {
		data = binary.BigEndian.AppendUint16(data, uint16(shape.Bands))
		data = binary.BigEndian.AppendUint16(data, uint16(shape.Blocks))
	}
	return append(data, h.Spelling()...)
}

// Parse returns a statement's header and layout, if an honest enclave could have chosen that layout
// for that header.
func Parse(s transcript.Statement) (dataset.Header, Layout, error) {
	h, err := dataset.ParseHeader(s.Header, nil)
	if err != nil {
		return dataset.Header{}, nil, err
	}
	if h.Scheme != dataset.Scan {
		return dataset.Header{}, nil, fmt.Errorf("the dataset was not built for the scheme %q", scheme.Name)
	}
	l := make(Layout, 1, scheme.MaxTables)
	if h.Kind == dataset.Keyed {
		l = l[:2]
	}
	if len(s.Layout) < len(l)*shapeSize || s.Shard >= s.Shards || s.Shards > dataset.MaxShards {
		return dataset.Header{}, nil, errors.New("the server's layout is malformed")
	}

	for i := range l {
		l[i].Bands = int(binary.BigEndian.Uint16(s.Layout[i*shapeSize:]))
		l[i].Blocks = int(binary.BigEndian.Uint16(s.Layout[i*shapeSize+2:]))
	}
	if !l.suits(h, s.Shard, s.Shards) {
		return dataset.Header{}, nil, errors.New("the server's layout does not suit the dataset's header")
	}
	h, err = dataset.ParseHeader(s.Header, s.Layout[len(l)*shapeSize:])
	return h, l, err
}

func (l Layout) suits(h dataset.Header, shard, shards uint32) bool {
	switch h.Kind {
	case dataset.Keyed:
		return l.suitsKeyed(h, shards == 1)
	case dataset.Hashes:
		return l.suitsHashes(h, shard, shards)
	}
	first, end := h.Span(shard, shards)
	want, err := Indexed(end-first, int(h.MaxValue))
	return err == nil && slices.Equal(l, want)
}
