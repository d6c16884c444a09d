// Package pirtest has what the tests of both schemes share: a [Model] of a dataset, and [Check], which
// holds an enclave's answers against it.
package pirtest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/fold/foldclient"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/scanclient"
	"github.com/argos/argos/transcript"
)

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Model is a dataset as a map from question to value.
type Model struct {
	Header dataset.Header
	Values map[string][]byte
}

// Index returns the question for a position.
func Index(i int) string { return string(binary.BigEndian.AppendUint64(nil, uint64(i))) }

// Key returns the question for the i-th key of a [Keyed] model.
func Key(i int) string { return fmt.Sprintf("key%07d", i) }

// Bytes returns n seeded bytes.
func Bytes(seed, n int) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], uint64(seed))
	b := make([]byte, n)
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

// Text returns a value of one cell of n seeded letters.
func Text(seed, n int) []byte {
	cell := Bytes(seed, n)
	for i := range cell {
		cell[i] = 'a' + cell[i]%26
	}
	return dataset.AppendCell(nil, cell)
}

// Indexed cuts data into records.
func Indexed(count, size int, data []byte) *Model {
	m := &Model{
		Header: dataset.Header{Kind: dataset.Indexed, MaxValue: uint32(size)},
		Values: make(map[string][]byte, count),
	}
	for i := range count {
		m.Values[Index(i)] = data[i*size:][:size]
	}
	return m
}

// Keyed gives each of count keys a text of the length that size says.
func Keyed(count int, size func(i int) int) *Model {
	m := &Model{
		Header: dataset.Header{Kind: dataset.Keyed, Key: "k", Columns: []dataset.Column{{Name: "V"}}},
		Values: make(map[string][]byte, count),
	}
	for i := range count {
		m.Values[Key(i)] = Text(i, size(i))
	}
	return m
}

// Under returns a copy of the model that a scheme serves.
func (m *Model) Under(scheme dataset.Scheme) *Model {
	copied := &Model{Header: m.Header, Values: maps.Clone(m.Values)}
	copied.Header.Scheme = scheme
	return copied
}

// Question returns [Index] or [Key], as suits the model.
func (m *Model) Question(i int) string {
	if m.Header.Kind == dataset.Indexed {
		return Index(i)
	}
	return Key(i)
}

// Sample returns the first, the last and some other questions, and two that are absent.
func (m *Model) Sample() []string {
	count := len(m.Values)
	random := rand.New(rand.NewPCG(uint64(count), 0))
	questions := []string{m.Question(0), m.Question(max(count-1, 0)), m.Question(count), m.Question(count + 1<<30)}
	for range min(count, 4) {
		questions = append(questions, m.Question(random.IntN(count)))
	}
	return questions
}

// Encode returns the dataset's file.
func (m *Model) Encode(t testing.TB) []byte {
	t.Helper()
	records := make([]dataset.Record, 0, len(m.Values))
	if m.Header.Kind == dataset.Indexed {
		for i := range len(m.Values) {
			records = append(records, dataset.Record{Value: m.Values[Index(i)]})
		}
	} else {
		for k, v := range m.Values {
			records = append(records, dataset.Record{Key: []byte(k), Value: v})
		}
	}
	file, err := dataset.Encode(m.Header, dataset.Salt{}, records)
	Must(t, err)
	return file
}

// Open reads the start of a file.
func Open(t testing.TB, file []byte) *dataset.Reader {
	t.Helper()
	r, err := dataset.NewReader(bytes.NewReader(file))
	Must(t, err)
	return r
}

// Split returns the files of count shards.
func Split(t testing.TB, file []byte, count int) []dataset.Buffer {
	t.Helper()
	if count == 1 {
		return []dataset.Buffer{file}
	}
	parts := make([]dataset.Buffer, count)
	writers := make([]io.WriterAt, count)
	for i := range parts {
		writers[i] = &parts[i]
	}
	_, err := dataset.Split(bytes.NewReader(file), writers)
	Must(t, err)
	return parts
}

// Diff returns the delta between two files.
func Diff(t testing.TB, from, to []byte) []byte {
	t.Helper()
	var delta bytes.Buffer
	Must(t, dataset.Diff(&delta, bytes.NewReader(from), bytes.NewReader(to), int64(len(from)), int64(len(to))))
	return delta.Bytes()
}

// Prepare makes a client's request to all the shards, and uploads its keys if the scheme has any.
func Prepare[V enclave.Version](
	t testing.TB, shards []V, client byte, questions ...string,
) (r *request.Request, keys transcript.Digest) {
	t.Helper()
	var statements []transcript.Statement
	for _, v := range shards {
		statements = append(statements, v.Statement())
	}
	schemes := request.Schemes{foldclient.Name: foldclient.Parse, scanclient.Name: scanclient.Parse}
	source, err := request.NewSource(statements, schemes)
	Must(t, err)
	raw := make([][]byte, len(questions))
	for i, q := range questions {
		raw[i] = []byte(q)
	}
	r, err = source.Request(raw, lattice.Seed{client}, lattice.Seed{1})
	Must(t, err)

	if uploader, ok := r.KeyUploader(); ok {
		for _, v := range shards {
			digest, err := v.Open().Call(t.Context(), uploader.KeysInput())
			Must(t, err)
			keys = transcript.Digest(digest)
		}
	}
	return r, keys
}

// Check asks the shards the questions, and compares the answers with the model's.
func Check[V enclave.Version](t testing.TB, shards []V, m *Model, client byte, questions ...string) {
	t.Helper()
	r, keys := Prepare(t, shards, client, questions...)
	outputs := make([][][]byte, len(shards))
	for shard, v := range shards {
		for call := range r.Calls() {
			output, err := v.Open().Call(t.Context(), r.Input(keys, shard, call))
			Must(t, err)
			outputs[shard] = append(outputs[shard], output)
		}
	}
	m.Compare(t, r, outputs)
}

// Compare decrypts the outputs of each shard's calls, and compares the answers with the model's.
func (m *Model) Compare(t testing.TB, r *request.Request, outputs [][][]byte) {
	t.Helper()
	values, err := r.Decrypt(outputs)
	Must(t, err)
	for i, q := range r.Questions {
		want, found := m.Values[string(q)]
		if found != (values[i] != nil) || !bytes.Equal(values[i], want) {
			t.Fatalf("%q: got %.20q (found: %v), want %.20q (found: %v)", q, values[i], values[i] != nil, want, found)
		}
	}
}
