package importer

import (
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/items"
)

// checkEvery is the number of items between estimates of a set's size.
const checkEvery = 1 << 20

// SetOptions say how to import a private set.
type SetOptions struct {
	Items      items.Options
	Duplicates Duplicates
	Salt       dataset.Salt
	// Check, if set, can refuse the set while it is being read. It gets the
	// number of items that the source seems to hold, repeats included.
	Check func(items uint64, longestLabel int) error
}

// Set imports items and their labels. An item that repeats with the same label
// counts once.
func (j *Job) Set(o SetOptions) (*dataset.State, error) {
	r, err := items.NewReader(j, j.Name, o.Items)
	if err != nil {
		return nil, err
	}
	h := dataset.Header{Kind: dataset.Set}
	for _, name := range r.Labels {
		h.Columns = append(h.Columns, dataset.Column{Name: name})
	}
	b, err := j.newBuilder(r.Text, withRule(h, o.Items.Rule, o.Items.Region), o.Salt, o.Duplicates)
	if err != nil {
		return nil, err
	}
	defer b.sorter.close()

	var label []byte
	var longest int
	err = r.Read(func(item items.Item) error {
		label = label[:0]
		for _, cell := range item.Label {
			label = dataset.AppendCell(label, cell)
		}
		if o.Check != nil && len(label) > longest {
			longest = len(label)
			if err := o.Check(0, longest); err != nil {
				return r.Errorf(item.Line, "%w", err)
			}
		}
		count := b.sorter.count + 1
		if o.Check != nil && count%checkEvery == 0 {
			if err := o.Check(j.extrapolate(count), longest); err != nil {
				return err
			}
		}
		return b.add(item.Line, item.Key, label)
	})
	if err != nil {
		return nil, err
	}
	return b.write()
}

// extrapolate estimates the items in the whole source from those in the part
// that has been read. A source of unknown size counts as read.
func (j *Job) extrapolate(count uint64) uint64 {
	return uint64(float64(count) * max(1, float64(j.Size)/float64(j.read)))
}
