package table

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/base/dates"
)

// A DateColumn holds times in UTC. A date without a time is the start of its day.
type DateColumn struct {
	Name   string // as the file spells it
	Values []time.Time
}

// A dateReading is a column's dates if day and month are in one order.
type dateReading struct {
	order   dates.Order
	current time.Time
	values  []time.Time
}

// dateCells reads a column in each order that all its cells so far allow.
type dateCells struct {
	column    int
	readings  []dateReading
	cell      string  // of the current row
	ambiguous example // the first kept cell on which the readings differ
	settling  example // the cell that left one reading
}

func newDateCells(column int, orders []dates.Order) dateCells {
	d := dateCells{column: column}
	for _, order := range orders {
		d.readings = append(d.readings, dateReading{order: order})
	}
	return d
}

func (d *dateCells) parse(cell string, line int) error {
	d.cell = strings.TrimSpace(cell)
	if isMissing(d.cell) {
		return ErrMissing
	}
	if t, err := dates.Parse(cell); err == nil {
		for i := range d.readings {
			d.readings[i].current = t
		}
		return nil
	}

	before := len(d.readings)
	possible := d.readings[:0]
	for _, reading := range d.readings {
		if t, err := dates.ParseInOrder(cell, reading.order); err == nil {
			reading.current = t
			possible = append(possible, reading)
		}
	}
	if len(possible) == 0 {
		return d.fault()
	}
	if len(possible) < before {
		d.settling = example{found: true, line: line, cell: d.cell}
	}
	d.readings = possible
	return nil
}

// fault says why no reading fits the current cell.
func (d *dateCells) fault() error {
	fits := func(order dates.Order) bool {
		_, err := dates.ParseInOrder(d.cell, order)
		return err == nil
	}
	switch {
	case !slices.ContainsFunc([]dates.Order{dates.DayFirst, dates.MonthFirst}, fits):
		return ErrNotDate
	case d.settling.found:
		return fmt.Errorf("has its day and month in another order than %q on line %d", d.settling.cell, d.settling.line)
	}
	return ErrOtherDateOrder
}

func (d *dateCells) keep(line int) {
	for i := range d.readings {
		reading := &d.readings[i]
		reading.values = append(reading.values, reading.current.UTC())
		if !d.ambiguous.found && !reading.current.Equal(d.readings[0].current) {
			d.ambiguous = example{found: true, line: line, cell: d.cell}
		}
	}
}

func (d *dateCells) settle(r *Reader) (DateColumn, error) {
	name := r.Names[d.column]
	if len(d.readings) > 1 && d.ambiguous.found {
		return DateColumn{}, r.Errorf(d.ambiguous.line, "%q in column %q %w", d.ambiguous.cell, name, ErrAmbiguousDate)
	}
	return DateColumn{Name: name, Values: d.readings[0].values}, nil
}
