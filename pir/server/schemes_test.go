package server

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir/internal/pirtest"
)

// Every test of this file puts the same cases to both schemes.
var bothSchemes = []dataset.Scheme{dataset.Fold, dataset.Scan}

func eachScheme(t *testing.T, cases map[string]*pirtest.Model, f func(*testing.T, *pirtest.Model)) {
	for name, m := range cases {
		for _, scheme := range bothSchemes {
			t.Run(fmt.Sprint(name, "/", scheme), func(t *testing.T) { f(t, m.Under(scheme)) })
		}
	}
}

// shards are the versions of one dataset's shards.
type shards []enclave.Version

func load(t *testing.T, file []byte, count int) (all shards) {
	t.Helper()
	for _, part := range pirtest.Split(t, file, count) {
		v, err := Load(bytes.NewReader(part))
		pirtest.Must(t, err)
		all = append(all, v)
	}
	return all
}

func (s shards) close() {
	for _, v := range s {
		_ = v.(io.Closer).Close()
	}
}

func checkSample(t *testing.T, m *pirtest.Model) {
	s := load(t, m.Encode(t), 1)
	defer s.close()
	pirtest.Check(t, s, m, 0, m.Sample()...)
}

func random(count, size int) *pirtest.Model {
	return pirtest.Indexed(count, size, pirtest.Bytes(count, count*size))
}

func texts(count, size int) *pirtest.Model {
	return pirtest.Keyed(count, func(int) int { return size })
}

func bothKinds() map[string]*pirtest.Model {
	return map[string]*pirtest.Model{
		"index":   random(1000, 100),
		"keyword": pirtest.Keyed(1000, func(i int) int { return i * i % 300 }),
	}
}

// filled returns keys whose values are all one byte.
func filled(fill byte) *pirtest.Model {
	m := texts(1000, 0)
	for key := range m.Values {
		m.Values[key] = dataset.AppendCell(nil, bytes.Repeat([]byte{fill}, 128))
	}
	return m
}

func TestContents(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	bare := texts(100, 0)
	bare.Header.Columns = nil
	for key := range bare.Values {
		bare.Values[key] = nil
	}
	eachScheme(t, map[string]*pirtest.Model{
		"no records":   random(0, 128),
		"one record":   random(1, 128),
		"zeros":        pirtest.Indexed(1000, 128, make([]byte, 128000)),
		"ones":         pirtest.Indexed(1000, 128, bytes.Repeat([]byte{0xFF}, 128000)),
		"single bytes": random(5000, 1),
		"odd size":     random(50000, 7),
		"no keys":      texts(0, 0),
		"one key":      texts(1, 10),
		"empty texts":  texts(100, 0),
		"no columns":   bare,
		"keyed zeros":  filled(0),
		"keyed ones":   filled(0xFF),
	}, checkSample)
}

// These are scan's boundaries. Those of fold lie much closer together, and its own tests visit each.
func TestBothSidesOfBoundaries(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	eachScheme(t, map[string]*pirtest.Model{
		"a run of two":         random(4097, 32),
		"a run of one":         random(2049, 33),
		"a full band":          random(2048*4, 1024),
		"a second band":        random(2048*4+1, 1024),
		"a full row":           random(9, 4096),
		"a second block":       random(9, 4097),
		"a full band of keys":  texts(2048*16, 241),
		"two bands of keys":    texts(2048*16+1, 241),
		"an entry fills a row": texts(9, 4081),
		"an entry is longer":   texts(9, 4082),
	}, checkSample)
}

func TestLongestRecords(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	eachScheme(t, map[string]*pirtest.Model{"index": random(5, 65536)}, checkSample)

	key := strings.Repeat("k", dataset.MaxKey)
	outlier := texts(500, 10)
	outlier.Values[key] = pirtest.Text(1, dataset.MaxValue-3)
	eachScheme(t, map[string]*pirtest.Model{"keyword": outlier}, func(t *testing.T, m *pirtest.Model) {
		s := load(t, m.Encode(t), 1)
		defer s.close()
		pirtest.Check(t, s, m, 0, key, key[1:], key+"k", pirtest.Key(7))
	})
}

func TestEveryRecordComesBackOnEveryKernel(t *testing.T) {
	cases := map[string]*pirtest.Model{
		"index":   random(23, 700),
		"keyword": pirtest.Keyed(23, func(i int) int { return 20 * i }),
	}
	testenv.Long(t)
	simdtest.Each(t, func(t *testing.T) {
		eachScheme(t, cases, func(t *testing.T, m *pirtest.Model) {
			var all []string
			for i := range len(m.Values) + 1 {
				all = append(all, m.Question(i))
			}
			s := load(t, m.Encode(t), 1)
			defer s.close()
			pirtest.Check(t, s, m, 0, all...)
		})
	})
}

func TestShards(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	cases := bothKinds()
	cases["an empty shard"] = random(2, 100)
	eachScheme(t, cases, func(t *testing.T, m *pirtest.Model) {
		s := load(t, m.Encode(t), 3)
		defer s.close()
		pirtest.Check(t, s, m, 0, m.Sample()...)
	})
}

func TestClientsAtOnce(t *testing.T) {
	t.Parallel()
	eachScheme(t, bothKinds(), func(t *testing.T, m *pirtest.Model) {
		s := load(t, m.Encode(t), 1)
		defer s.close()
		var wg sync.WaitGroup
		for i := range 12 {
			wg.Go(func() {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					pirtest.Check(t, s, m, byte(i), m.Question(i), m.Question(1000+i), m.Question(999-i))
				})
			})
		}
		wg.Wait()
	})
}

// edit changes a few records, and adds or removes some at the end. It also returns questions about them.
func edit(from *pirtest.Model, seed int) (*pirtest.Model, []string) {
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	m := from.Under(from.Header.Scheme)
	set := func(i int) {
		value := pirtest.Text(rng.Int(), rng.IntN(300))
		if m.Header.Kind == dataset.Indexed {
			value = pirtest.Bytes(rng.Int(), int(m.Header.MaxValue))
		}
		m.Values[m.Question(i)] = value
	}

	count := len(m.Values)
	changed := rng.IntN(count)
	set(changed)
	for range rng.IntN(20) {
		set(rng.IntN(count))
	}
	next := count + rng.IntN(41) - 20
	for i := count; i < next; i++ {
		set(i)
	}
	for i := next; i < count; i++ {
		delete(m.Values, m.Question(i))
	}
	return m, []string{m.Question(changed), m.Question(count - 1), m.Question(count), m.Question(next)}
}

func (s shards) update(t *testing.T, from, to []byte) (next shards) {
	t.Helper()
	before, after := pirtest.Split(t, from, len(s)), pirtest.Split(t, to, len(s))
	for i, v := range s {
		updated, err := v.(enclave.Updater).Update(bytes.NewReader(pirtest.Diff(t, before[i], after[i])))
		pirtest.Must(t, err)
		next = append(next, updated)
	}
	return next
}

// checkDeltas asks each version about what changed, both before and after the next one is made.
func checkDeltas(t *testing.T, m *pirtest.Model, count, steps int) {
	file := m.Encode(t)
	s := load(t, file, count)
	var history []string
	for step := range steps {
		next, questions := edit(m, step)
		nextFile := next.Encode(t)
		updated := s.update(t, file, nextFile)
		pirtest.Check(t, s, m, 0, questions...)
		s.close()
		pirtest.Check(t, updated, next, 0, questions...)
		m, file, s = next, nextFile, updated
		history = append(history, questions[:2]...)
	}
	defer s.close()
	pirtest.Check(t, s, m, 0, history...)

	fresh := load(t, file, count)
	defer fresh.close()
	for i := range s {
		if d := cmp.Diff(fresh[i].Statement(), s[i].Statement()); d != "" {
			t.Errorf("shard %d's statement is not a fresh load's:\n%s", i, d)
		}
	}
}

func TestLongRunsOfDeltas(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	eachScheme(t, bothKinds(), func(t *testing.T, m *pirtest.Model) { checkDeltas(t, m, 1, 30) })
}

func TestDeltasToShards(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	cases := map[string]*pirtest.Model{"keyword": texts(1000, 100)}
	eachScheme(t, cases, func(t *testing.T, m *pirtest.Model) { checkDeltas(t, m, 2, 2) })
}

func TestHitsLookLikeMisses(t *testing.T) {
	t.Parallel()
	eachScheme(t, bothKinds(), func(t *testing.T, m *pirtest.Model) {
		s := load(t, m.Encode(t), 2)
		defer s.close()
		traffic := func(question string) (sizes []int) {
			r, keys := pirtest.Prepare(t, s, 0, question)
			for shard, v := range s {
				input := r.Input(keys, shard, 0)
				output, err := v.Open().Call(t.Context(), input)
				pirtest.Must(t, err)
				sizes = append(sizes, r.Calls(), len(input), len(output))
			}
			return sizes
		}
		want := traffic(m.Question(0))
		for _, question := range m.Sample() {
			if got := traffic(question); !slices.Equal(got, want) {
				t.Errorf("%q moves %v, and another %v", question, got, want)
			}
		}
	})
}
