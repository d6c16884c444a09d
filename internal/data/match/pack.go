package match

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"

	"github.com/argos/argos/internal/data/dataset"
)

// MaxValue leaves room in the largest page for a row's span.
const MaxValue = dataset.MaxValue - 1<<10

// pageSizes are whole blocks of the scheme scan. Larger pages make the directory shorter, which every
// client fetches, and the server's work longer.
var pageSizes = []int{4 << 10, 8 << 10, 16 << 10, 32 << 10, dataset.MaxValue}

// directoryPages is the most that the details may take, counted in pages.
const directoryPages = 14

// A Packing is a list's rows, laid out in pages.
type Packing struct {
	segments []segment
	pageSize int
	details  []byte
	pages    []extent
}

// An extent is the segments that a page's points touch: from first up to, and without, end.
type extent struct{ first, end int }

// Pack lays rows out in the smallest pages that keep the directory short. The rows have distinct
// spans, in the order of [Span.Compare]. The result depends on nothing else.
func Pack(kind Kind, rows []Row) (*Packing, error) {
	segments, err := sweep(rows)
	if err != nil {
		return nil, err
	}
	for _, size := range pageSizes {
		p := &Packing{segments: segments, pageSize: size}
		p.details = binary.BigEndian.AppendUint64([]byte{version, byte(kind)}, uint64(len(rows)))
		if p.cutPages() {
			return p, nil
		}
	}
	return nil, errors.New("the list is too large for the directory of its pages: shorten its longest rows")
}

// Header completes a header that has the key's name, the columns and Repeats.
func (p *Packing) Header(h dataset.Header) dataset.Header {
	h.Kind = dataset.Indexed
	h.Scheme = dataset.Scan
	h.Records = uint64(len(p.pages))
	h.MaxValue = uint32(p.pageSize)
	h.Bytes = h.Records * uint64(p.pageSize)
	h.Details = p.details
	return h
}

// Pages yields the dataset's records. Each is valid until the next.
func (p *Packing) Pages() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		page := newDraft(p.pageSize)
		for _, e := range p.pages {
			page.reset()
			for _, s := range p.segments[e.first:e.end] {
				page.add(s.winner)
			}
			clear(page.data[len(page.data):p.pageSize])
			if !yield(page.data[:p.pageSize]) {
				return
			}
		}
	}
}

// cutPages reports whether every row fits in a page, and the directory within its limit.
func (p *Packing) cutPages() bool {
	page := newDraft(p.pageSize)
	first, previous := 0, ""
	for len(p.details) <= directoryPages*p.pageSize {
		nearlyFull, full := p.fill(page, first)
		if full == first {
			return false
		}
		if full == len(p.segments) {
			p.pages = append(p.pages, extent{first, full})
			return true
		}

		end, fence := p.chooseCut(max(nearlyFull, first+2), full)
		p.pages = append(p.pages, extent{first, end})
		p.details = appendPoint(p.details, previous, fence)
		first, previous = end, fence
		if fence != p.segments[end].start {
			first-- // the fence parts a segment
		}
	}
	return false
}

// fill returns the ends at which a page is seven eighths full, and at which it can take no more.
func (p *Packing) fill(page *draft, first int) (nearlyFull, full int) {
	page.reset()
	nearlyFull = first
	for full = first; full < len(p.segments); full++ {
		if len(page.data) < p.pageSize/8*7 {
			nearlyFull = full + 1
		}
		page.add(p.segments[full].winner)
		if len(page.data) > p.pageSize {
			break
		}
	}
	return nearlyFull, full
}

// chooseCut returns the end, from low through high, that has the shortest fence. A checksum settles
// ties, so that a cut tends to stay where it is when rows come and go, and deltas are small.
func (p *Packing) chooseCut(low, high int) (end int, fence string) {
	end, fence = high, p.segments[high].start
	for i := low; i <= high; i++ {
		before, after := p.segments[i-1].start, p.segments[i].start
		candidate := after[:sharedLength(before, after)+1]
		if len(candidate) < len(fence) || len(candidate) == len(fence) && checksum(candidate) < checksum(fence) {
			end, fence = i, candidate
		}
	}
	return end, fence
}

func checksum(fence string) uint32 { return crc32.ChecksumIEEE([]byte(fence)) }

// A draft is a page that is being filled. It holds each row that wins one of its points, once.
type draft struct {
	data     []byte
	holds    map[*Row]bool
	previous string
}

func newDraft(size int) *draft { return &draft{data: make([]byte, 0, size), holds: map[*Row]bool{}} }

func (d *draft) reset() {
	d.data = d.data[:0]
	d.previous = ""
	clear(d.holds)
}

func (d *draft) add(row *Row) {
	if row == nil || d.holds[row] {
		return
	}
	d.holds[row] = true
	d.data = appendEntry(d.data, d.previous, row)
	d.previous = row.First
}
