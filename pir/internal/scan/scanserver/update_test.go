package scanserver

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/scan/layout"
)

// A step changes the first records of a dataset, and then gives it another length.
type step struct {
	changes, count int
	shared         int // blocks that the next version must keep
}

func (s step) apply(from *pirtest.Model, seed int, value func(seed int) []byte) *pirtest.Model {
	m := from.Under(dataset.Scan)
	for i := range max(s.count, len(from.Values)) {
		switch {
		case i >= s.count:
			delete(m.Values, m.Question(i))
		case i < s.changes || i >= len(from.Values):
			m.Values[m.Question(i)] = value(seed<<20 + i)
		}
	}
	return m
}

// runSteps holds each version against the model, and its tables against those of a fresh load.
func runSteps(t *testing.T, m *pirtest.Model, value func(seed int) []byte, steps []step) {
	file := m.Encode(t)
	v := load(t, file)
	for i, s := range steps {
		next := s.apply(m, i+1, value)
		nextFile := next.Encode(t)
		updated := update(t, v, pirtest.Diff(t, file, nextFile))
		if shared := sharedBlocks(v, updated); shared != s.shared {
			t.Errorf("step %d keeps %d blocks of %v in %v", i, shared, v.layout, updated.layout)
		}
		checkSameAsLoaded(t, updated, nextFile)
		if !maps.EqualFunc(readBack(t, updated), next.Values, bytes.Equal) {
			t.Fatalf("step %d has the wrong records", i)
		}
		check(t, updated, next, append(next.Sample(), m.Sample()...)...)
		m, file, v = next, nextFile, updated
	}
}

// checkSameAsLoaded compares all that a reply can show, since a reply is whole rows.
func checkSameAsLoaded(t *testing.T, v *version, file []byte) {
	t.Helper()
	loaded, err := Load(pirtest.Open(t, file))
	pirtest.Must(t, err)
	fresh := loaded.(*version)
	defer fresh.Close()
	if !slices.Equal(v.layout, fresh.layout) {
		t.Fatalf("the layout is %v, and that of a fresh load %v", v.layout, fresh.layout)
	}
	for i := range v.tables {
		if !bytes.Equal(hashRows(t, v.tables[i]), hashRows(t, fresh.tables[i])) {
			t.Errorf("table %d differs from that of a fresh load", i)
		}
	}
}

func hashRows(t *testing.T, table *table) []byte {
	hash := sha256.New()
	pirtest.Must(t, table.eachRow(func(_ int, content []byte) error {
		_, err := hash.Write(content)
		return err
	}))
	return hash.Sum(nil)
}

func sharedBlocks(a, b *version) (shared int) {
	for _, block := range a.tables[layout.Main].blocks {
		if slices.Contains(b.tables[layout.Main].blocks, block) {
			shared++
		}
	}
	return shared
}

func readBack(t *testing.T, v *version) map[string][]byte {
	if v.state.Header.Kind == dataset.Indexed {
		return readIndexed(t, v)
	}
	values := map[string][]byte{}
	for _, table := range v.tables {
		pirtest.Must(t, table.eachRecord(func(r dataset.Record) error {
			values[string(r.Key)] = bytes.Clone(r.Value)
			return nil
		}))
	}
	return values
}

// readIndexed also returns whatever is left past the end.
func readIndexed(t *testing.T, v *version) map[string][]byte {
	values := map[string][]byte{}
	size := int(v.state.Header.MaxValue)
	slots := layout.NewSlots(v.layout[layout.Main], size)
	pirtest.Must(t, v.tables[layout.Main].eachRow(func(row int, content []byte) error {
		for i := range slots.PerRow() {
			if record := content[i*size:][:size]; bytes.Count(record, []byte{0}) < size {
				values[pirtest.Index(int(slots.Offset(row, i)))] = bytes.Clone(record)
			}
		}
		return nil
	}))
	return values
}

// Three records of 2,100 bytes lie across two blocks.
func TestIndexedDeltasRewriteOnlyTheirBlocks(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	runSteps(t, indexed(18000, 2100), func(seed int) []byte { return pirtest.Bytes(seed, 2100) }, []step{
		{changes: 10, count: 18000, shared: 1},
		{count: 18432, shared: 1},
		{count: 18100, shared: 1},
		{changes: 5, count: 18433},
		{changes: 5, count: 100},
		{count: 0},
	})
}

func TestKeyedDeltasGiveTheTablesOfAFreshLoad(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	runSteps(t, keyed(30000, 240), func(seed int) []byte { return pirtest.Text(seed, 240) }, []step{
		{changes: 300, count: 30100},
		{changes: 10, count: 29900},
		{changes: 21000, count: 29950},
		{changes: 1, count: 34000},
		{count: 0},
		{count: 3},
	})
}

// The operator loads a base of their own, and then a delta to the version that clients pin.
func TestABaseLeavesNoTraceInTheRows(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, versions := range [][2]*pirtest.Model{
		{keyed(300, 20), keyed(100, 50)},
		{indexed(300, 20), indexed(100, 20)},
	} {
		base, pinned := versions[0].Encode(t), versions[1].Encode(t)
		checkSameAsLoaded(t, update(t, load(t, base), pirtest.Diff(t, base, pinned)), pinned)
	}
}

func TestDamagedDeltaChangesNothing(t *testing.T) {
	t.Parallel()
	m := keyed(100, 50)
	v := load(t, m.Encode(t))
	delta := pirtest.Diff(t, m.Encode(t), keyed(101, 51).Encode(t))
	delta[len(delta)*3/4] ^= 1
	if _, err := v.Update(bytes.NewReader(delta)); err == nil {
		t.Error("a damaged delta applied")
	}
	check(t, v, m, m.Sample()...)
}
