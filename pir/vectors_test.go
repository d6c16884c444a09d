package pir

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/test/vectortest"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/server"
	"github.com/argos/argos/transcript"
)

var update = flag.Bool("update", false, "write pir.json, passwords.json and match.json in docs/vectors")

type hexBytes = vectortest.Hex

func TestVectors(t *testing.T) {
	vectortest.Check(t, "pir.json", map[string]any{
		"padding":   paddingVectors(t),
		"layouts":   layoutVectors(t, foldLayouts(), scanLayouts(), damagedLayouts()),
		"exchanges": exchangeVectors(t, "pir.json", pirExchanges),
	}, *update)
}

func paddingVectors(t *testing.T) (all []any) {
	source, err := request.NewSource(everyShard(scanned(indexed(1, 1), 1, 1)), schemes)
	pirtest.Must(t, err)
	for _, n := range []int{1, 2, 3, 4, 5, 8, 9, 16, 17} {
		r, err := source.Request(indexQuestions(t, indexTexts(make([]uint64, n)...)), lattice.Seed{}, lattice.Seed{})
		pirtest.Must(t, err)
		perCall := 1
		for r.CheckSize(0, make([]byte, perCall*scanReplySize)) != nil {
			perCall++
		}
		all = append(all, map[string]int{"questions": n, "lookups": perCall * r.Calls()})
	}
	return all
}

// An exchangeVector is one request. The statements and outputs of a recorded one are an enclave's.
type exchangeVector struct {
	Name        string                 `json:"name"`
	Statements  []vectortest.Statement `json:"statements"`
	Keys        []string               `json:"keys,omitempty"`
	Indexes     []string               `json:"indexes,omitempty"`
	Passwords   []string               `json:"passwords,omitempty"`
	KeySeed     hexBytes               `json:"key_seed"`
	Nonce       hexBytes               `json:"nonce"`
	RequestSeed hexBytes               `json:"request_seed"`
	Upload      hexBytes               `json:"upload,omitempty"`
	KeysDigest  hexBytes               `json:"keys_digest,omitempty"`
	Inputs      [][]hexBytes           `json:"inputs"`
	Outputs     [][][]byte             `json:"outputs,omitempty"`
	Answers     []answerVector         `json:"answers,omitempty"`
}

type answerVector struct {
	Found  bool       `json:"found"`
	Rows   [][]string `json:"rows,omitempty"`
	Match  string     `json:"match,omitempty"`
	Record hexBytes   `json:"record,omitempty"`
}

// exchangeVectors replays a file's exchanges, or with -update new ones.
func exchangeVectors(t *testing.T, name string, record func(*testing.T) []exchangeVector) []exchangeVector {
	var file struct{ Exchanges []exchangeVector }
	if *update {
		file.Exchanges = record(t)
	} else {
		vectortest.Read(t, name, &file)
	}
	for i := range file.Exchanges {
		file.Exchanges[i].replay(t)
	}
	return file.Exchanges
}

// request returns the lookup too, if the exchange has keys.
func (x *exchangeVector) request(t *testing.T) (*request.Request, *keyLookup) {
	var statements []transcript.Statement
	for _, s := range x.Statements {
		statements = append(statements, s.Transcript())
	}
	source, err := request.NewSource(statements, schemes)
	pirtest.Must(t, err)

	var lookup *keyLookup
	questions := indexQuestions(t, x.Indexes)
	if x.Keys != nil {
		lookup, err = newKeyLookup(x.Name, source.Header, x.Keys)
		pirtest.Must(t, err)
		questions = lookup.questions
	}
	if x.Passwords != nil {
		details, err := passwords.ParseDetails(source.Header)
		pirtest.Must(t, err)
		questions, err = hashAll(details.Algorithm, x.Passwords, passwords.Algorithm.Hash)
		pirtest.Must(t, err)
	}

	x.KeySeed = vectortest.Sum([]byte("key seed"))
	x.Nonce = vectortest.Sum([]byte(x.Name))
	r, err := source.Request(questions, lattice.Seed(x.KeySeed), lattice.Seed(x.Nonce))
	pirtest.Must(t, err)
	return r, lookup
}

// replay works out all that the client makes of the questions, the statements and the outputs.
func (x *exchangeVector) replay(t *testing.T) {
	r, lookup := x.request(t)
	x.RequestSeed = vectortest.Sum(r.Marshal())
	var keys transcript.Digest
	if uploader, ok := r.KeyUploader(); ok {
		upload := uploader.KeysInput()
		keys = request.KeysDigest(upload)
		x.Upload = vectortest.Sum(upload)
		x.KeysDigest = keys[:]
	}
	x.Inputs = make([][]hexBytes, len(x.Statements))
	for shard := range x.Inputs {
		for call := range r.Calls() {
			x.Inputs[shard] = append(x.Inputs[shard], vectortest.Sum(r.Input(keys, shard, call)))
		}
	}
	if x.Outputs == nil {
		return
	}

	values, err := r.Decrypt(x.Outputs)
	pirtest.Must(t, err)
	x.Answers = make([]answerVector, len(values))
	if lookup == nil {
		for i, value := range values {
			x.Answers[i] = answerVector{Found: value != nil, Record: value}
		}
		return
	}
	answer, err := lookup.answer(x.Keys, &outcome{header: r.Header, values: values})
	pirtest.Must(t, err)
	for i, entry := range answer.Entries {
		x.Answers[i] = answerVector{Found: entry.Found(), Rows: entry.Rows}
	}
	for i, match := range answer.Matches {
		x.Answers[i].Match = match
	}
}

// servedFrom has the enclave's code answer the exchange from a dataset.
func (x exchangeVector) servedFrom(t *testing.T, shards int, h dataset.Header, data []dataset.Record) exchangeVector {
	file, err := dataset.Encode(h, dataset.Salt{}, data)
	pirtest.Must(t, err)
	var calls []func([]byte) []byte
	for _, part := range pirtest.Split(t, file, shards) {
		version, err := server.Load(bytes.NewReader(part))
		pirtest.Must(t, err)
		defer version.(io.Closer).Close()
		x.Statements = append(x.Statements, vectortest.NewStatement(version.Statement()))
		calls = append(calls, func(input []byte) []byte {
			output, err := version.Open().Call(t.Context(), input)
			pirtest.Must(t, err)
			return output
		})
	}

	r, _ := x.request(t)
	for shard, call := range calls {
		var keys transcript.Digest
		if uploader, ok := r.KeyUploader(); ok {
			keys = transcript.Digest(call(uploader.KeysInput()))
		}
		x.Outputs = append(x.Outputs, [][]byte{call(r.Input(keys, shard, 0))})
	}
	return x
}

// sentTo gives the exchange statements that no enclave need answer.
func (x exchangeVector) sentTo(s transcript.Statement) exchangeVector {
	for _, shard := range everyShard(s) {
		x.Statements = append(x.Statements, vectortest.NewStatement(shard))
	}
	return x
}

func everyShard(s transcript.Statement) (all []transcript.Statement) {
	for shard := range s.Shards {
		s.Shard = shard
		all = append(all, s)
	}
	return all
}

func indexTexts(indexes ...uint64) (texts []string) {
	for _, index := range indexes {
		texts = append(texts, strconv.FormatUint(index, 10))
	}
	return texts
}

func indexQuestions(t *testing.T, texts []string) (questions [][]byte) {
	for _, text := range texts {
		index, err := strconv.ParseUint(text, 10, 64)
		pirtest.Must(t, err)
		questions = append(questions, binary.BigEndian.AppendUint64(nil, index))
	}
	return questions
}

func cells(texts ...string) (value []byte) {
	for _, text := range texts {
		value = dataset.AppendCell(value, text)
	}
	return value
}

func pirExchanges(t *testing.T) []exchangeVector {
	staff := dataset.Header{
		Kind: dataset.Keyed, Key: "Email", Columns: []dataset.Column{{Name: "Name"}, {Name: "desk"}},
		Repeats: true, Normalize: "email",
	}
	people := []dataset.Record{{Key: []byte("zoe@example.com"), Value: cells("Zoe", "", "Zoë", "7")}}
	for i := range 3000 {
		key := fmt.Appendf(nil, "user%d@example.com", i)
		people = append(people, dataset.Record{Key: key, Value: cells(fmt.Sprint("User ", i), fmt.Sprint(i))})
	}
	var records []dataset.Record
	for i := range 70000 {
		records = append(records, dataset.Record{Value: fmt.Appendf(nil, "record %05d", i)})
	}
	scanStaff := staff
	scanStaff.Scheme = dataset.Scan

	many := indexTexts(0, 1, 255, 256, 499_999, 500_000, 999_999, 1_000_000, math.MaxUint64)
	three := []string{" a ", "", "b"}
	return []exchangeVector{
		exchangeVector{Name: "fold by key", Keys: []string{" Zoe@Example.com", "nobody@example.com"}}.
			servedFrom(t, 1, staff, people),
		exchangeVector{Name: "fold by index, in shards", Indexes: indexTexts(54321)}.
			servedFrom(t, 2, dataset.Header{Kind: dataset.Indexed}, records),
		exchangeVector{Name: "scan by key", Keys: []string{"user2718@example.com"}}.
			servedFrom(t, 1, scanStaff, people),

		exchangeVector{Name: "fold: one bin", Indexes: indexTexts(0)}.sentTo(folded(indexed(1, 1), 1, 1, 0)),
		exchangeVector{Name: "fold: two calls to two shards", Indexes: many}.
			sentTo(shardOf(folded(indexed(1_000_000, 128), 29696, 1, 0), 0, 2)),
		exchangeVector{Name: "fold: the largest table", Indexes: indexTexts(1<<24 - 1)}.
			sentTo(folded(indexed(1<<24, 2296), 1<<24, 1, 0)),
		exchangeVector{Name: "fold: padding, an invalid key and a salt", Keys: three}.
			sentTo(shardOf(folded(keyed(100_000, 100), 2048, 1, 17), 0, 2)),
		exchangeVector{Name: "scan: two calls to two shards", Indexes: many}.
			sentTo(shardOf(scanned(indexed(1_000_000, 128), 8, 1), 0, 2)),
		exchangeVector{Name: "scan: padding, an invalid key and both widths", Keys: three}.
			sentTo(scanned(keyed(100_000, 100), 33, 33, 2, 1)),
	}
}
