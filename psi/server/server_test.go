package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/psi/internal/protocol"
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("long: run without -short")
	}
}

// A set maps items to labels, which are all empty in a set without labels.
type set map[string]string

func item(i int) string { return fmt.Sprintf("item-%d", i) }

func items(from, to int) (all []string) {
	for i := from; i < to; i++ {
		all = append(all, item(i))
	}
	return all
}

// numbered has labels of every length up to labelBytes, with the bytes that padding uses.
func numbered(n, labelBytes int) set {
	fills := []string{"\x00", "\u0080", "z"}
	s := set{}
	for i := range n {
		s[item(i)] = ""
		if labelBytes > 0 {
			length := (labelBytes - i%labelBytes) &^ 1
			s[item(i)] = label(strings.Repeat(fills[i%3], labelBytes)[:length])
		}
	}
	return s
}

func label(text string) string { return string(dataset.AppendCell(nil, text)) }

func (s set) encode(t testing.TB) []byte {
	t.Helper()
	header := dataset.Header{Kind: dataset.Set}
	var records []dataset.Record
	for key, value := range s {
		records = append(records, dataset.Record{Key: []byte(key), Value: []byte(value)})
		if value != "" {
			header.Columns = []dataset.Column{{Name: "Name"}}
		}
	}
	file, err := dataset.Encode(header, dataset.Salt{1}, records)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func closeLater(t testing.TB, v enclave.Version, err error) enclave.Version {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = v.(io.Closer).Close() })
	return v
}

func load(t testing.TB, file []byte) enclave.Version {
	t.Helper()
	v, err := Load(bytes.NewReader(file))
	return closeLater(t, v, err)
}

func diff(t testing.TB, old, next []byte) []byte {
	t.Helper()
	var delta bytes.Buffer
	err := dataset.Diff(&delta, bytes.NewReader(old), bytes.NewReader(next), int64(len(old)), int64(len(next)))
	if err != nil {
		t.Fatal(err)
	}
	return delta.Bytes()
}

func newReceiver(t testing.TB, v enclave.Version, mine []string) (*protocol.Receiver, []byte) {
	t.Helper()
	layout, err := protocol.ParseLayout(v.Statement())
	if err != nil {
		t.Fatal(err)
	}
	inputs := make([]protocol.Input, len(mine))
	for i, text := range mine {
		inputs[i] = dataset.KeyHash([]byte(text))
	}
	return protocol.NewReceiver(layout, inputs, lattice.NewSeed())
}

func call(t testing.TB, x enclave.Exchange, input []byte) []byte {
	t.Helper()
	output, err := x.Call(context.Background(), bytes.Clone(input))
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// converse runs an exchange up to its last reply.
func converse(t testing.TB, v enclave.Version, mine []string) (r *protocol.Receiver, inputs, outputs [][]byte) {
	t.Helper()
	r, request := newReceiver(t, v, mine)
	x := v.Open()
	inputs = [][]byte{request}
	outputs = [][]byte{call(t, x, request)}
	for query := range r.Queries(outputs[0]) {
		inputs = append(inputs, query)
		outputs = append(outputs, call(t, x, query))
	}
	return r, inputs, outputs
}

func checkMatches(t testing.TB, v enclave.Version, theirs set, mine []string) {
	t.Helper()
	r, _, outputs := converse(t, v, mine)
	labels, err := r.Open(outputs[1:])
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range mine {
		want, member := theirs[text]
		if got, matched := labels[i]; matched != member || string(got) != want {
			t.Fatalf("%s: matched %v with %q, want %v with %q", text, matched, got, member, want)
		}
	}
}

func TestSizesAroundEachBoundary(t *testing.T) {
	t.Parallel()
	sizes := []int{0, 1, 2, 100, 1000, 2048, 2049, 4 * 2048, 4*2048 + 1, 40_000}
	if testing.Short() {
		sizes = sizes[:4]
	}
	for _, n := range sizes {
		theirs := numbered(n, 0)
		v := load(t, theirs.encode(t))
		for _, mine := range [][]string{nil, {item(0)}, {item(n)}, items(n-1, n+1), items(n-8, n+9)} {
			checkMatches(t, v, theirs, mine)
		}
	}
}

func TestLargeClients(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	theirs := numbered(6000, 0)
	v := load(t, theirs.encode(t))
	for _, n := range []int{cuckoo.Capacity, cuckoo.Capacity + 1, 9000} {
		checkMatches(t, v, theirs, items(-100, n-100))
	}
}

func TestLabels(t *testing.T) {
	t.Parallel()
	sizes := []int{1, 16, 17, 200, protocol.MaxLabel - 2}
	if testing.Short() {
		sizes = sizes[:3]
	}
	for _, labelBytes := range sizes {
		theirs := numbered(300, labelBytes)
		v := load(t, theirs.encode(t))
		checkMatches(t, v, theirs, items(-5, 305))
		checkMatches(t, v, theirs, items(0, 1))
	}
}

func TestEveryKernel(t *testing.T) {
	skipIfShort(t)
	theirs := numbered(3000, 10)
	simdtest.Each(t, func(t *testing.T) { checkMatches(t, load(t, theirs.encode(t)), theirs, items(2950, 3050)) })
}

func TestSizesDependOnlyOnThePaddedCount(t *testing.T) {
	v := load(t, numbered(500, 8).encode(t))
	sizes := func(mine []string) (all []int) {
		_, inputs, outputs := converse(t, v, mine)
		for _, message := range slices.Concat(inputs, outputs) {
			all = append(all, len(message))
		}
		return all
	}
	for _, pair := range [][2][]string{
		{items(0, 1), items(999, 1000)},
		{nil, items(0, 1)},
		{items(0, 2), items(900, 916)},
		{items(0, 129), items(900, 1156)},
	} {
		if a, b := sizes(pair[0]), sizes(pair[1]); !slices.Equal(a, b) {
			t.Errorf("%d members sent %v, and %d strangers %v", len(pair[0]), a, len(pair[1]), b)
		}
	}
}

func TestReplicasShareTheStatementButNotTheKey(t *testing.T) {
	file := numbered(100, 8).encode(t)
	a, b := load(t, file), load(t, file)
	if d := cmp.Diff(a.Statement(), b.Statement()); d != "" {
		t.Error(d)
	}
	_, request := newReceiver(t, a, items(0, 1))
	if bytes.Equal(call(t, a.Open(), request), call(t, b.Open(), request)) {
		t.Error("two loads drew one key")
	}
}

// edited returns a set in which some items are added, changed or removed.
func (s set) edited(random *rand.Rand, labelled bool, longest int) set {
	next := maps.Clone(s)
	for range 400 {
		key := item(random.IntN(3000))
		switch {
		case random.IntN(4) == 0:
			delete(next, key)
		case labelled:
			next[key] = label(strings.Repeat("n", random.IntN(longest)))
		default:
			next[key] = ""
		}
	}
	return next
}

func TestDeltas(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, labelBytes := range []int{0, 12} {
		random := rand.New(rand.NewPCG(1, 2))
		theirs := numbered(1900, labelBytes)
		v := load(t, theirs.encode(t))
		_, request := newReceiver(t, v, items(0, 1))
		for round := range 3 {
			next := theirs.edited(random, labelBytes > 0, 10+10*round) // the longest label grows
			updated, err := v.(enclave.Updater).Update(bytes.NewReader(diff(t, theirs.encode(t), next.encode(t))))
			closeLater(t, updated, err)
			checkMatches(t, updated, next, items(0, 3000))
			checkMatches(t, v, theirs, items(0, 3000))
			if d := cmp.Diff(load(t, next.encode(t)).Statement(), updated.Statement()); d != "" {
				t.Errorf("a fresh build differs: %s", d)
			}
			if !bytes.Equal(call(t, v.Open(), request), call(t, updated.Open(), request)) {
				t.Error("the delta changed the key")
			}
			if v.(*version).tables.nonce == updated.(*version).tables.nonce {
				t.Error("two versions seal labels under one nonce")
			}
			v, theirs = updated, next
		}
	}
}

func TestLoadRefusals(t *testing.T) {
	good := numbered(50, 0).encode(t)
	damaged := bytes.Clone(good)
	damaged[len(damaged)/2] ^= 1
	header := dataset.Header{Kind: dataset.Keyed, Key: "k", Columns: []dataset.Column{{Name: "v"}}}
	keyed, err := dataset.Encode(header, dataset.Salt{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for want, file := range map[string][]byte{
		"invalid dataset":   damaged,
		"dataset build psi": keyed,
		"the limit is 1024": set{"a": label(strings.Repeat("x", protocol.MaxLabel))}.encode(t),
	} {
		if _, err := Load(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	delta := diff(t, numbered(3, 0).encode(t), good)
	_, err = load(t, good).(enclave.Updater).Update(bytes.NewReader(delta))
	if !errors.Is(err, dataset.ErrWrongBase) {
		t.Errorf("a delta from another version: %v", err)
	}
	if _, err := Memory(1<<40, 0); err == nil || !strings.Contains(err.Error(), "split it into more shards") {
		t.Errorf("2^40 items: %v", err)
	}
}

// Someone who can ask the OPRF can choose items that collide.
func TestChosenCollisions(t *testing.T) {
	layout, err := protocol.NewLayout(dataset.Header{Kind: dataset.Set}, 100, 1)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		tokens  int
		point   func(i int) uint32
		crowded bool
	}{
		"one point, fits":    {layout.MaxGroups(), func(int) uint32 { return 7 }, false},
		"one point, crowded": {layout.MaxGroups() + 1, func(int) uint32 { return 7 }, true},
		"one bin, fits":      {layout.MaxGroups() * layout.Powers, func(i int) uint32 { return uint32(i + 1) }, false},
		"one bin, crowded":   {layout.MaxGroups()*layout.Powers + 1, func(i int) uint32 { return uint32(i + 1) }, true},
	} {
		m := &members{tokens: make([]protocol.Token, c.tokens)}
		for i := range m.tokens {
			m.tokens[i].Point = c.point(i)
		}
		tables, err := buildTables(layout, m)
		if errors.Is(err, errCrowded) != c.crowded {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil && tables.tables[0].columns != layout.MaxGroups()*layout.Planes {
			t.Errorf("%s: the table has %d columns", name, tables.tables[0].columns)
		}
	}
}

func TestCallsOutOfTurnAreRefused(t *testing.T) {
	v := load(t, numbered(100, 0).encode(t))
	_, inputs, _ := converse(t, v, items(0, 1))
	request, query := inputs[0], inputs[1]
	unreduced := append(bytes.Clone(query[:len(query)-7]), bytes.Repeat([]byte{0xff}, 7)...)
	for name, calls := range map[string][][]byte{
		"empty request":         {nil},
		"unpadded request":      {bytes.Repeat(request, 3)},
		"request with a tail":   {append(bytes.Clone(request), 0)},
		"identity":              {make([]byte, oprf.ElementSize)},
		"query first":           {query},
		"second request":        {request, request},
		"short query":           {request, query[:len(query)-1]},
		"long query":            {request, append(bytes.Clone(query), 0)},
		"unreduced coefficient": {request, unreduced},
		"one query too many":    {request, query, query},
	} {
		x := v.Open()
		for _, input := range calls[:len(calls)-1] {
			call(t, x, input)
		}
		if _, err := x.Call(context.Background(), calls[len(calls)-1]); err == nil {
			t.Errorf("%s was answered", name)
		}
	}
}

func TestAnAbandonedRequestIsNotEvaluated(t *testing.T) {
	v := load(t, numbered(1, 0).encode(t))
	_, request := newReceiver(t, v, items(0, 1))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := v.Open().Call(ctx, request); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzCall(f *testing.F) {
	v := load(f, numbered(1, 0).encode(f))
	_, inputs, outputs := converse(f, v, items(0, 1))
	f.Add(inputs[0], inputs[1])
	f.Fuzz(func(t *testing.T, request, query []byte) {
		x := v.Open()
		reply, err := x.Call(t.Context(), bytes.Clone(request))
		if err != nil {
			return
		}
		if len(reply) != len(request) {
			t.Fatalf("%d bytes for a request of %d", len(reply), len(request))
		}
		reply, err = x.Call(t.Context(), query)
		if err == nil && len(reply) != len(outputs[1]) {
			t.Fatalf("a reply of %d bytes", len(reply))
		}
	})
}
