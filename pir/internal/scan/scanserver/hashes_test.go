package scanserver

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// hashes holds the keys numbered from first up to end.
func hashes(first, end int) *pirtest.Model {
	m := &pirtest.Model{Header: dataset.Header{Kind: dataset.Hashes, Scheme: dataset.Scan}, Values: map[string][]byte{}}
	for i := first; i < end; i++ {
		m.Values[pirtest.Key(i)] = []byte{}
	}
	return m
}

// withHashes returns the model's file with more hashes, for which no key is known.
func withHashes(t *testing.T, m *pirtest.Model, more ...[32]byte) []byte {
	t.Helper()
	for key := range m.Values {
		more = append(more, dataset.KeyHash([]byte(key)))
	}
	slices.SortFunc(more, func(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) })
	var file dataset.Buffer
	w, err := dataset.NewWriter(&file, m.Header, dataset.Salt{})
	pirtest.Must(t, err)
	for _, hash := range more {
		pirtest.Must(t, w.Add(dataset.Record{Hash: hash}))
	}
	_, err = w.Close()
	pirtest.Must(t, err)
	return file
}

// crowd returns count hashes in the bucket of a key.
func crowd(key string, count int) (all [][32]byte) {
	bucket, _ := dataset.SplitHash(dataset.KeyHash([]byte(key)))
	for i := range uint64(count) {
		all = append(all, dataset.JoinHash(bucket, i*0x9E3779B97F4A7C15))
	}
	return all
}

func TestHashesInShardsFollowDeltas(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const shards = 3
	before, after := hashes(0, 3000), hashes(10, 3010)
	old, next := pirtest.Split(t, before.Encode(t), shards), pirtest.Split(t, after.Encode(t), shards)
	var loaded, updated []*version
	for i := range shards {
		loaded = append(loaded, load(t, old[i]))
		updated = append(updated, update(t, loaded[i], pirtest.Diff(t, old[i], next[i])))
	}
	checkSameAsLoaded(t, updated[1], next[1])

	var questions []string
	for i := range 8 {
		questions = append(questions, pirtest.Key(6+i), pirtest.Key(2998+2*i))
	}
	pirtest.Check(t, loaded, before, 0, questions...)
	pirtest.Check(t, updated, after, 0, questions...)
}

func TestACrowdedBucketWidensTheRowsUntilItGoes(t *testing.T) {
	t.Parallel()
	m := hashes(0, 2000)
	plain, crowded := m.Encode(t), withHashes(t, m, crowd(pirtest.Key(0), 1000)...)
	wide := update(t, load(t, plain), pirtest.Diff(t, plain, crowded))
	narrow := update(t, wide, pirtest.Diff(t, crowded, plain))
	if wide.layout[layout.Main].Blocks != 2 {
		t.Fatalf("the layout is %v", wide.layout)
	}
	check(t, wide, m, m.Sample()...)
	checkSameAsLoaded(t, narrow, plain)

	used := wide.layout.Memory() + scheme.SealerSize
	if got, err := Memory(pirtest.Open(t, crowded)); err != nil || got < used || got > used+40<<20 {
		t.Errorf("estimated %d bytes (%v) where %d are mapped", got, err, used)
	}
}

func TestOnlyAKeysOwnFilterCounts(t *testing.T) {
	t.Parallel()
	bucket, tail := dataset.SplitHash(dataset.KeyHash([]byte("absent")))
	m := hashes(0, 1)
	v := load(t, withHashes(t, m, dataset.JoinHash(bucket^1, tail)))
	check(t, v, m, "absent", pirtest.Key(0))
}

func TestABucketThatNoRowHoldsIsRefused(t *testing.T) {
	t.Parallel()
	file := withHashes(t, hashes(0, 0), crowd("key", 200_000)...)
	if _, err := Load(pirtest.Open(t, file)); err == nil || !strings.Contains(err.Error(), "200000 hashes") {
		t.Errorf("got %v", err)
	}
}
