package match

import (
	"container/heap"
	"fmt"
)

// A Row is one network or domain of a list.
type Row struct {
	Span
	// Value is its cells, as in a Keyed dataset, in at most [MaxValue] bytes.
	Value string
	Line  int
}

// A TieError names two ranges that overlap, are equally large, and have different values.
type TieError struct{ Line, OtherLine int }

func (e TieError) Error() string {
	return fmt.Sprintf("the range overlaps that of line %d and is just as large, so neither is more specific: "+
		"make them disjoint, or give them the same values", e.OtherLine)
}

// A segment is the points from start to the next segment's start. One row, or none, wins all of them.
type segment struct {
	start  string
	winner *Row
}

// sweep cuts the line into segments, at most two for each row. The rows are in the order of
// [Span.Compare].
func sweep(rows []Row) ([]segment, error) {
	segments := make([]segment, 1, 2*len(rows)+1)
	open := openRows{latest: map[string]*Row{}}
	for len(rows) > 0 || open.winner() != nil {
		at := nextChange(rows, open.winner())
		open.closeThrough(at)
		for len(rows) > 0 && rows[0].First == at {
			if err := open.add(&rows[0]); err != nil {
				return nil, err
			}
			rows = rows[1:]
		}
		if winner := open.winner(); winner != segments[len(segments)-1].winner {
			segments = append(segments, segment{start: at, winner: winner})
		}
	}
	return segments, nil
}

// nextChange returns the next point at which a row starts or the winner ends.
func nextChange(rows []Row, winner *Row) string {
	switch {
	case winner == nil:
		return rows[0].First
	case len(rows) == 0:
		return winner.End
	}
	return min(rows[0].First, winner.End)
}

// openRows are those that have started. One that has ended is dropped only when it would win.
type openRows struct {
	byRank rankHeap
	latest map[string]*Row // of each size
}

func (o *openRows) add(row *Row) error {
	r := row.rank()
	if other := o.latest[r.size]; other != nil && other.End > row.First && other.Value != row.Value {
		return TieError{Line: max(row.Line, other.Line), OtherLine: min(row.Line, other.Line)}
	}
	o.latest[r.size] = row
	heap.Push(&o.byRank, rankedRow{rank: r, row: row})
	return nil
}

func (o *openRows) closeThrough(point string) {
	for o.winner() != nil && o.winner().End <= point {
		heap.Pop(&o.byRank)
	}
}

func (o *openRows) winner() *Row {
	if len(o.byRank) == 0 {
		return nil
	}
	return o.byRank[0].row
}

type rankedRow struct {
	rank
	row *Row
}

type rankHeap []rankedRow

func (h rankHeap) Len() int           { return len(h) }
func (h rankHeap) Less(i, j int) bool { return h[i].beats(h[j].rank) }
func (h rankHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(r any)        { *h = append(*h, r.(rankedRow)) }
func (h *rankHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
