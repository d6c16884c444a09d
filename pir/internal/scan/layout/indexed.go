package layout

import "github.com/argos/argos/pir/internal/scan/scheme"

// Indexed returns the layout for records of one size.
func Indexed(records uint64, size int) (Layout, error) {
	shape, err := cheapest(func(s scheme.Shape) bool { return NewSlots(s, size).Count() >= max(records, 1) })
	if err != nil {
		return nil, err
	}
	return Layout{shape}, nil
}

// Slots are the places of an Indexed dataset's records. Runs of neighbouring records go down the rows
// and then across, so that a delta to one range of records rewrites few blocks.
type Slots struct {
	shape scheme.Shape
	size  int
	run   int // the records that fit in a cache line, or one

	byRun, byRows divisor
}

// NewSlots returns a table's slots for records of a size, which is at least 1.
func NewSlots(shape scheme.Shape, size int) Slots {
	s := Slots{shape: shape, size: size, run: max(64/size, 1)}
	s.byRun = newDivisor(uint64(s.run))
	s.byRows = newDivisor(uint64(shape.Rows()))
	return s
}

// PerRow returns the number of slots in a row.
func (s Slots) PerRow() int { return s.shape.RowSize() / (s.run * s.size) * s.run }

// Count returns the number of slots.
func (s Slots) Count() uint64 { return uint64(s.shape.Rows()) * uint64(s.PerRow()) }

// Locate returns the row of the record at an offset into its shard, and where it starts in the row.
func (s Slots) Locate(offset uint64) (row, start int) {
	run, within := s.byRun.divide(offset)
	across, down := s.byRows.divide(run)
	return int(down), (int(across)*s.run + int(within)) * s.size
}

// Offset undoes [Slots.Locate] for a row's i-th slot.
func (s Slots) Offset(row, i int) uint64 {
	run := uint64(i/s.run)*uint64(s.shape.Rows()) + uint64(row)
	return run*uint64(s.run) + uint64(i%s.run)
}
