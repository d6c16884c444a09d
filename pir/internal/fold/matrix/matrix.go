// Package matrix holds a table of bins as preprocessed plaintexts. Make one with [New], and multiply
// queries into it with [Scan].
//
// Memory is in the order that a scan reads it: a stripe for each run of eight NTT values, and in a
// stripe that run of every plaintext, four slots at a time and row by row. A scan is then one
// sequential read, while the part of a query that a stripe needs stays in the cache.
//
// Versions of a table share that memory. An update writes into it, and first hands every open
// version a copy of what it overwrites, so it costs only as much as it changes.
package matrix

import (
	"maps"
	"sync"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/pir/internal/fold/scheme"
)

const (
	stripes   = scheme.N / lattice.RunLength
	cacheLine = 64
)

// An encoded plaintext is a run for each stripe.
type encoded = [scheme.PolySize]byte

// A store is the memory that versions share. Plaintext i is in row i mod Rows of slot ⌊i / Rows⌋.
type store struct {
	shape  scheme.Shape
	stride int // bytes from one stripe to the next

	mu       sync.RWMutex
	data     []byte
	versions map[*Version]struct{}
}

// A Version is one state of a table. After it is filled it never changes, and is safe for concurrent use.
type Version struct {
	*store
	own map[int]*encoded // plaintexts that differ from the store's; guarded by mu
}

// stride is an odd number of cache lines, which spreads one plaintext's runs over all cache sets.
func stride(s scheme.Shape) int {
	groups := (s.Columns*s.Planes + lattice.PackedColumns - 1) / lattice.PackedColumns
	size := groups * s.Rows * lattice.PackedColumns * lattice.RunBytes
	lines := (size + cacheLine - 1) / cacheLine
	return (lines | 1) * cacheLine
}

// Size returns the bytes that a table takes.
func Size(s scheme.Shape) int { return stripes*stride(s) + lattice.PackedSlack }

// New returns an empty table, to be filled with [Version.Fill] and released with [Version.Close].
func New(shape scheme.Shape) (*Version, error) {
	data, err := offheap.Alloc(Size(shape))
	if err != nil {
		return nil, err
	}
	s := &store{shape: shape, stride: stride(shape), data: data, versions: map[*Version]struct{}{}}
	return s.open(), nil
}

func (s *store) open() *Version {
	v := &Version{store: s, own: map[int]*encoded{}}
	s.versions[v] = struct{}{}
	return v
}

// Close releases a version, and with the last one the table.
func (v *Version) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.own = nil
	delete(v.versions, v)
	if len(v.versions) == 0 {
		offheap.Free(v.data)
		v.data = nil
	}
}

// Shape returns the table's shape.
func (v *Version) Shape() scheme.Shape { return v.shape }

// SharesMemory reports whether one [Scan] can serve both versions.
func (v *Version) SharesMemory(other *Version) bool { return v.store == other.store }

func (s *store) plaintext(bin, plane int) int { return plane*s.shape.Rows*s.shape.Columns + bin }

type run = [lattice.RunBytes]byte

// firstRun returns the memory from a plaintext's run in the first stripe on. With any more variables,
// read and write would be too large to inline.
func (s *store) firstRun(i int) []byte {
	slot, row := i/s.shape.Rows, i%s.shape.Rows
	group := slot / lattice.PackedColumns
	return s.data[((group*s.shape.Rows+row)*lattice.PackedColumns+slot%lattice.PackedColumns)*lattice.RunBytes:]
}

func (s *store) write(i int, from *encoded) {
	data := s.firstRun(i)
	for stripe := range stripes {
		piece := run(from[stripe*lattice.RunBytes:])
		*(*run)(data[stripe*s.stride:]) = piece
	}
}

func (s *store) read(to *encoded, i int) *encoded {
	data := s.firstRun(i)
	for stripe := range stripes {
		piece := run(data[stripe*s.stride:])
		*(*run)(to[stripe*lattice.RunBytes:]) = piece
	}
	return to
}

// A buffer is room for one plaintext in both forms.
type buffer struct {
	poly []uint64
	encoded
}

var buffers = sync.Pool{New: func() any { return &buffer{poly: scheme.Ring().NewPoly()} }}

func (b *buffer) encode(to *encoded, bin []byte, plane int) *encoded {
	scheme.EncodePlane(b.poly, bin[plane*scheme.PlaneSize:])
	scheme.Ring().Append(to[:0], b.poly)
	return to
}

func decode(poly []uint64, from *encoded) {
	if _, err := scheme.Ring().Decode(poly, from[:]); err != nil {
		panic(err) // only this package writes plaintexts
	}
}

// Fill sets one bin of a new table, before any other use of it. Different bins may be filled at once.
func (v *Version) Fill(bin int, content []byte) {
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	for plane := range v.shape.Planes {
		v.write(v.plaintext(bin, plane), b.encode(&b.encoded, content, plane))
	}
}

// Bin returns the content of a bin that has been filled.
func (v *Version) Bin(bin int) []byte {
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	v.mu.RLock()
	defer v.mu.RUnlock()
	content := make([]byte, 0, v.shape.Planes*scheme.PlaneSize)
	for plane := range v.shape.Planes {
		i := v.plaintext(bin, plane)
		from := v.own[i]
		if from == nil {
			from = v.read(&b.encoded, i)
		}
		decode(b.poly, from)
		content = scheme.AppendPlane(content, b.poly)
	}
	return content
}

// With returns a version in which the given bins have new content, and the rest are as in v.
func (v *Version) With(bins map[int][]byte) *Version {
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	changes := map[int]*encoded{}
	for bin, content := range bins {
		for plane := range v.shape.Planes {
			changes[v.plaintext(bin, plane)] = b.encode(new(encoded), content, plane)
		}
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	// The store becomes the new version, so it also takes the plaintexts in which v differs from it.
	writes := maps.Clone(v.own)
	maps.Copy(writes, changes)
	for i, next := range writes {
		previous := v.read(new(encoded), i)
		v.write(i, next)
		for other := range v.versions {
			switch other.own[i] {
			case nil:
				other.own[i] = previous
			case next:
				delete(other.own, i)
			}
		}
	}
	return v.open()
}
