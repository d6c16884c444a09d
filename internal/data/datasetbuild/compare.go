package datasetbuild

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

// maxCountedDelta bounds the changes that are held in memory to be counted.
const maxCountedDelta = 64 << 20

// A Comparison builds a dataset again from its source, and compares the commitments.
type Comparison struct {
	// Path is the dataset's file, and Want is what loading it gave.
	Path string
	Want *dataset.State
	// Duplicates is how the build settled repeated keys, or "" to try each way. The
	// header does not say, since the commitment depends on content alone.
	Duplicates importer.Duplicates
	// ReadOnce is set for a source that cannot be read again, such as standard input.
	ReadOnce bool
	// Import reads the source from its start, under Want's header and salt.
	Import func(output io.WriterAt, tempDir string, duplicates importer.Duplicates) (*dataset.State, error)
}

// An Outcome is how a comparison ended.
type Outcome struct {
	// Difference is nil if the source matches.
	Difference *Difference
	// Guessed is set if the match took a choice among repeated keys that was not given.
	Guessed importer.Duplicates
}

// A Difference is how a dataset departs from its source.
type Difference struct {
	// Rebuilt is the dataset that the source gives.
	Rebuilt *dataset.State
	// Example is one record that differs. It is nil, and the counts are zero, if the
	// two cannot be compared by record or too many records differ.
	Example *dataset.Record
	// Of the dataset's records, Changed have another value in the source, Missing are
	// only in the source, and Extra are not in it.
	Changed, Missing, Extra int
}

// Run returns an error only if the source cannot be imported.
func (c *Comparison) Run() (Outcome, error) {
	difference, err := c.try(c.likeliestDuplicates())
	_, repeats := errors.AsType[importer.DuplicateError](err)
	if repeats && c.Duplicates == "" && !c.ReadOnce {
		return c.guessDuplicates()
	}
	return Outcome{Difference: difference}, err
}

func (c *Comparison) likeliestDuplicates() importer.Duplicates {
	switch {
	case c.Duplicates != "":
		return c.Duplicates
	case c.Want.Header.Repeats:
		return importer.All
	}
	return importer.Refuse
}

// guessDuplicates reports the difference of the first choice if none matches.
func (c *Comparison) guessDuplicates() (Outcome, error) {
	var first *Difference
	for _, choice := range []importer.Duplicates{importer.First, importer.Last} {
		difference, err := c.try(choice)
		if err != nil {
			return Outcome{}, err
		}
		if difference == nil {
			return Outcome{Guessed: choice}, nil
		}
		first = cmp.Or(first, difference)
	}
	return Outcome{Difference: first}, nil
}

// try returns nil if the source gives the same commitment.
func (c *Comparison) try(duplicates importer.Duplicates) (*Difference, error) {
	scratch, err := importer.NewScratch(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer scratch.Close()

	rebuilt, err := c.Import(scratch, os.TempDir(), duplicates)
	if err != nil {
		return nil, err
	}
	if rebuilt.Commitment() == c.Want.Commitment() {
		return nil, nil
	}

	difference := &Difference{Rebuilt: rebuilt}
	for _, change := range c.changes(scratch) {
		difference.count(change)
	}
	return difference, nil
}

// changes lists what would turn the dataset into the rebuilt one. The list only
// explains a mismatch, so any failure leaves it empty.
func (c *Comparison) changes(rebuilt io.ReaderAt) []dataset.Change {
	file, size, err := openWithSize(c.Path)
	if err != nil {
		return nil
	}
	defer file.Close()

	delta, w := io.Pipe()
	defer delta.Close()
	go func() { w.CloseWithError(dataset.Diff(w, file, rebuilt, size, math.MaxInt64)) }()

	_, changes, err := c.Want.Update(io.LimitReader(delta, maxCountedDelta))
	if err != nil {
		return nil
	}
	return changes
}

func (d *Difference) count(change dataset.Change) {
	switch {
	case change.Old == nil:
		d.Missing++
	case change.New == nil:
		d.Extra++
	default:
		d.Changed++
	}
	if d.Example == nil {
		d.Example = cmp.Or(change.Old, change.New)
	}
}
