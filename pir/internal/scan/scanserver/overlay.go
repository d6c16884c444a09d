package scanserver

import (
	"bytes"
	"errors"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/layout"
)

// An override is an entry that takes precedence over the main table: one that overflowed it, or that a
// delta added, changed or deleted.
type override struct {
	hash  [32]byte
	entry []byte
}

var errSideFull = errors.New("the side table is full")

// updateKeyed keeps the main table for as long as the side table can hold all that differs from it.
// Either way the layout is the one that a fresh load would choose, so replicas agree by any route.
func (c *contents) updateKeyed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	overlay, err := c.overlayAfter(changes)
	if err != nil {
		return nil, err
	}
	items := itemsAfter(c.items, changes)
	l, err := layout.Keyed(items, newHasher(state))
	if err != nil {
		return nil, err
	}
	if l[layout.Main] == c.tables[layout.Main].shape {
		next, err := c.replaceSide(state, items, l, overlay)
		if !errors.Is(err, errSideFull) {
			return next, err
		}
	}

	s := &stage{items: items[:0]} // it lists the same items again
	defer s.close()
	if err := c.stageAll(s, overlay); err != nil {
		return nil, err
	}
	return buildKeyed(state, s)
}

// overlayAfter returns the side table's entries with the changes, in the dataset's order.
func (c *contents) overlayAfter(changes []dataset.Change) ([]override, error) {
	var overlay []override
	for _, change := range changes {
		if r := change.New; r != nil {
			overlay = append(overlay, override{r.Hash, layout.AppendEntry(nil, r.Key, r.Value)})
		} else {
			overlay = append(overlay, override{change.Old.Hash, layout.AppendDeletion(nil, change.Old.Key)})
		}
	}
	changed := overlay[:len(changes):len(changes)]
	err := c.tables[layout.Side].eachEntry(func(o override) error {
		if _, stale := slices.BinarySearchFunc(changed, o, byHash); !stale {
			overlay = append(overlay, override{o.hash, bytes.Clone(o.entry)})
		}
		return nil
	})
	slices.SortFunc(overlay, byHash)
	return overlay, err
}

func byHash(a, b override) int { return bytes.Compare(a.hash[:], b.hash[:]) }

// eachEntry reads a keyed table back. The entry is valid only during the call.
func (t *table) eachEntry(visit func(override) error) error {
	return t.eachRow(func(_ int, content []byte) error {
		for {
			key, _, rest, ok := layout.CutEntry(content)
			if !ok {
				return nil
			}
			if err := visit(override{dataset.KeyHash(key), content[:len(content)-len(rest)]}); err != nil {
				return err
			}
			content = rest
		}
	})
}

// itemsAfter merges the changes into a copy of the items. Both are in the dataset's order.
func itemsAfter(items []layout.Item, changes []dataset.Change) []layout.Item {
	next := make([]layout.Item, 0, len(items)+len(changes))
	for _, change := range changes {
		r := change.New
		if r == nil {
			r = change.Old
		}
		before, _ := slices.BinarySearchFunc(items, r.Hash, func(item layout.Item, hash [32]byte) int {
			return bytes.Compare(item.Fingerprint[:], hash[:len(item.Fingerprint)])
		})
		next = append(next, items[:before]...)
		items = items[before:]

		if change.Old != nil {
			items = items[1:]
		}
		if change.New != nil {
			next = append(next, newItem(r.Hash, layout.AppendEntry(nil, r.Key, r.Value)))
		}
	}
	return append(next, items...)
}

// replaceSide returns contents with the same main table, or errSideFull.
func (c *contents) replaceSide(
	state *dataset.State, items []layout.Item, l layout.Layout, overlay []override,
) (*contents, error) {
	side, err := newDraft(l[layout.Side])
	if err != nil {
		return nil, err
	}
	defer side.close()
	hasher := newHasher(state)
	sideRows := newRows(side)
	for _, o := range overlay {
		if !sideRows.add(hasher.SideRow(layout.NewFingerprint(o.hash), side.shape), o.entry) {
			return nil, errSideFull
		}
	}

	main, err := c.tables[layout.Main].edit()
	if err != nil {
		return nil, err
	}
	defer main.close()
	return newContents(state, items, main, side)
}

// stageAll merges the overlay with the main table, which is in the dataset's order too.
func (c *contents) stageAll(s *stage, overlay []override) error {
	err := c.tables[layout.Main].eachEntry(func(old override) error {
		for len(overlay) > 0 && byHash(overlay[0], old) < 0 {
			if err := overlay[0].addTo(s); err != nil {
				return err
			}
			overlay = overlay[1:]
		}
		if len(overlay) > 0 && overlay[0].hash == old.hash {
			return nil
		}
		return old.addTo(s)
	})
	if err != nil {
		return err
	}
	for _, o := range overlay {
		if err := o.addTo(s); err != nil {
			return err
		}
	}
	return nil
}

// addTo leaves a deletion out.
func (o override) addTo(s *stage) error {
	key, value, _, _ := layout.CutEntry(o.entry)
	if value == nil {
		return nil
	}
	return s.add(o.hash, key, value)
}
