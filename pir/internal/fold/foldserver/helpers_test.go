package foldserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/fold/foldclient"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("long: run without -short")
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A model is a dataset as a map from question to value.
type model struct {
	header dataset.Header
	values map[string][]byte
}

func index(i int) string { return string(binary.BigEndian.AppendUint64(nil, uint64(i))) }

func randomBytes(seed, n int) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], uint64(seed))
	b := make([]byte, n)
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

func indexedModel(count, size int, data []byte) *model {
	m := &model{
		header: dataset.Header{Kind: dataset.Indexed, MaxValue: uint32(size)},
		values: make(map[string][]byte, count),
	}
	for i := range count {
		m.values[index(i)] = data[i*size:][:size]
	}
	return m
}

// text returns a value of one cell of n letters.
func text(seed, n int) []byte {
	cell := randomBytes(seed, n)
	for i := range cell {
		cell[i] = 'a' + cell[i]%26
	}
	return dataset.AppendCell(nil, cell)
}

func key(i int) string { return fmt.Sprintf("key%07d", i) }

func keyedModel(count int, size func(i int) int) *model {
	m := &model{
		header: dataset.Header{Kind: dataset.Keyed, Key: "k", Columns: []dataset.Column{{Name: "V"}}},
		values: make(map[string][]byte, count),
	}
	for i := range count {
		m.values[key(i)] = text(i, size(i))
	}
	return m
}

func (m *model) encode(t testing.TB) []byte {
	t.Helper()
	records := make([]dataset.Record, 0, len(m.values))
	if m.header.Kind == dataset.Indexed {
		for i := range len(m.values) {
			records = append(records, dataset.Record{Value: m.values[index(i)]})
		}
	} else {
		for k, v := range m.values {
			records = append(records, dataset.Record{Key: []byte(k), Value: v})
		}
	}
	file, err := dataset.Encode(m.header, dataset.Salt{}, records)
	must(t, err)
	return file
}

func open(t testing.TB, file []byte) *dataset.Reader {
	t.Helper()
	r, err := dataset.NewReader(bytes.NewReader(file))
	must(t, err)
	return r
}

// shards are the versions of one dataset's shards.
type shards []*version

func load(t testing.TB, file []byte, count int) shards {
	t.Helper()
	parts := []dataset.Buffer{file}
	if count > 1 {
		parts = make([]dataset.Buffer, count)
		writers := make([]io.WriterAt, count)
		for i := range parts {
			writers[i] = &parts[i]
		}
		_, err := dataset.Split(bytes.NewReader(file), writers)
		must(t, err)
	}
	var all shards
	for _, part := range parts {
		v, err := Load(open(t, part))
		must(t, err)
		all = append(all, v.(*version))
	}
	return all
}

func (s shards) close() {
	for _, v := range s {
		_ = v.Close()
	}
}

func diff(t testing.TB, from, to []byte) []byte {
	t.Helper()
	var delta bytes.Buffer
	must(t, dataset.Diff(&delta, bytes.NewReader(from), bytes.NewReader(to), int64(len(from)), int64(len(to))))
	return delta.Bytes()
}

func update(t testing.TB, v enclave.Updater, delta []byte) *version {
	t.Helper()
	next, err := v.Update(bytes.NewReader(delta))
	must(t, err)
	return next.(*version)
}

func keysInput(r *request.Request) []byte {
	uploader, _ := r.KeyUploader()
	return uploader.KeysInput()
}

// prepare makes a request and uploads its keys.
func (s shards) prepare(t testing.TB, client byte, questions ...string) (*request.Request, transcript.Digest) {
	t.Helper()
	var statements []transcript.Statement
	for _, v := range s {
		statements = append(statements, v.Statement())
	}
	source, err := request.NewSource(statements, request.Schemes{foldclient.Name: foldclient.Parse})
	must(t, err)
	raw := make([][]byte, len(questions))
	for i, q := range questions {
		raw[i] = []byte(q)
	}
	r, err := source.Request(raw, lattice.Seed{client}, lattice.Seed{1})
	must(t, err)
	var digest []byte
	for _, v := range s {
		digest, err = v.Open().Call(context.Background(), keysInput(r))
		must(t, err)
	}
	return r, transcript.Digest(digest)
}

// check asks the questions, and compares the answers with the model's.
func (s shards) check(t testing.TB, m *model, client byte, questions ...string) {
	t.Helper()
	r, keys := s.prepare(t, client, questions...)
	outputs := make([][][]byte, len(s))
	for shard, v := range s {
		for call := range r.Calls() {
			output, err := v.Open().Call(context.Background(), r.Input(keys, shard, call))
			must(t, err)
			outputs[shard] = append(outputs[shard], output)
		}
	}
	m.compare(t, r, outputs)
}

func (m *model) compare(t testing.TB, r *request.Request, outputs [][][]byte) {
	t.Helper()
	values, err := r.Decrypt(outputs)
	must(t, err)
	for i, q := range r.Questions {
		want, found := m.values[string(q)]
		if found != (values[i] != nil) || !bytes.Equal(values[i], want) {
			t.Fatalf("%q: got %.20q (found: %v), want %.20q (found: %v)", q, values[i], values[i] != nil, want, found)
		}
	}
}
