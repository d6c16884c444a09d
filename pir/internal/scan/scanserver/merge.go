package scanserver

import (
	"bytes"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/layout"
)

// An override is a record that the main table lacks, or that takes the place of one there: it lies in
// the side table, or a delta adds, changes or deletes it.
type override struct {
	dataset.Record
	deleted bool
}

// updateKeyed builds both tables again, just as a fresh load does. A reply carries whole rows, so to keep
// the main table would let the operator put entries in replies, by choosing the version before.
func (c *contents) updateKeyed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	overrides, err := c.overrides(changes)
	if err != nil {
		return nil, err
	}
	s := newStage(state.Shard.Records)
	defer s.close()
	if err := c.merge(s, overrides); err != nil {
		return nil, err
	}
	return buildKeyed(state, s)
}

// overrides returns the changes, and the side table's other records, in the dataset's order.
func (c *contents) overrides(changes []dataset.Change) ([]override, error) {
	var all []override
	for _, change := range changes {
		if change.New != nil {
			all = append(all, override{Record: *change.New})
		} else {
			all = append(all, override{Record: *change.Old, deleted: true})
		}
	}
	err := c.tables[layout.Side].eachRecord(func(r dataset.Record) error {
		if _, changed := slices.BinarySearchFunc(all[:len(changes)], r, override.compare); !changed {
			r.Key = bytes.Clone(r.Key)
			r.Value = bytes.Clone(r.Value)
			all = append(all, override{Record: r})
		}
		return nil
	})
	slices.SortFunc(all, func(a, b override) int { return a.compare(b.Record) })
	return all, err
}

func (o override) compare(r dataset.Record) int { return bytes.Compare(o.Hash[:], r.Hash[:]) }

// merge stages the overrides and what they leave of the main table, which is in the dataset's order too.
func (c *contents) merge(s *stage, overrides []override) error {
	err := c.tables[layout.Main].eachRecord(func(old dataset.Record) error {
		for len(overrides) > 0 && overrides[0].compare(old) < 0 {
			if err := overrides[0].addTo(s); err != nil {
				return err
			}
			overrides = overrides[1:]
		}
		if len(overrides) > 0 && overrides[0].Hash == old.Hash {
			return nil
		}
		return s.add(old)
	})
	if err != nil {
		return err
	}
	for _, o := range overrides {
		if err := o.addTo(s); err != nil {
			return err
		}
	}
	return nil
}

func (o override) addTo(s *stage) error {
	if o.deleted {
		return nil
	}
	return s.add(o.Record)
}

// eachRecord reads a keyed table back. The record is valid only during the call.
func (t *table) eachRecord(visit func(dataset.Record) error) error {
	return t.eachRow(func(_ int, content []byte) error {
		for {
			key, value, rest, ok := dataset.CutEntry(content)
			if !ok {
				return nil
			}
			if err := visit(dataset.Record{Hash: dataset.KeyHash(key), Key: key, Value: value}); err != nil {
				return err
			}
			content = rest
		}
	})
}
