package request_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/fold/foldclient"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

var schemes = request.Schemes{foldclient.Name: foldclient.Parse, "clear/1": parseClear}

func statements(size int, shards uint32) []transcript.Statement {
	h := dataset.Header{Kind: dataset.Indexed, Records: 100, Bytes: 100 * uint64(size), MaxValue: uint32(size)}
	all := make([]transcript.Statement, shards)
	for i := range shards {
		first, end := h.Span(i, shards)
		l, _ := layout.Indexed(end-first, size)
		all[i] = transcript.Statement{
			Scheme: scheme.Name,
			Header: h.Marshal(),
			Layout: l.Marshal(h),
			Shard:  i,
			Shards: shards,
		}
	}
	return all
}

func newRequest(t testing.TB, size, count int, nonce byte) (*request.Request, error) {
	t.Helper()
	s, err := request.NewSource(statements(size, 2), schemes)
	if err != nil {
		t.Fatal(err)
	}
	return s.Request(slices.Repeat([][]byte{make([]byte, 8)}, count), lattice.Seed{1}, lattice.Seed{nonce})
}

func TestKeyedRecordsWithUnknownDetailsAreNotRead(t *testing.T) {
	future := func([]transcript.Statement) (dataset.Header, request.Layout, error) {
		return dataset.Header{Kind: dataset.Keyed, Details: []byte{1}}, nil, nil
	}
	_, err := request.NewSource(statements(8, 1), request.Schemes{scheme.Name: future})
	if err == nil || !strings.Contains(err.Error(), "upgrade it") {
		t.Errorf("got %v", err)
	}
}

func TestShardsMustCoverTheDataset(t *testing.T) {
	s := statements(8, 3)
	other := s[2]
	other.Root[0] = 1
	mixed, unknown := s[2], s[2]
	mixed.Scheme = "clear/1"
	unknown.Scheme = "rlwe-fold/0"
	for name, list := range map[string][]transcript.Statement{
		"none":           nil,
		"missing":        s[:2],
		"repeated":       {s[0], s[1], s[1]},
		"reordered":      {s[1], s[0], s[2]},
		"stale":          {s[0], s[1], other},
		"two schemes":    {s[0], s[1], mixed},
		"unknown scheme": {s[0], s[1], unknown},
	} {
		if _, err := request.NewSource(list, schemes); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// clearScheme has no evaluation keys, and hides nothing. A query is a record's offset in one byte, and
// the reply is the record, also of one byte.
type clearScheme struct{}

func parseClear(statements []transcript.Statement) (dataset.Header, request.Layout, error) {
	h, err := dataset.ParseHeader(statements[0].Header, nil)
	return h, clearScheme{}, err
}

func (clearScheme) ReplySize(int) int                                  { return 1 }
func (clearScheme) NewQuerier(_, _ lattice.Seed) request.Querier       { return clearScheme{} }
func (clearScheme) Value(_ int, _ request.Lookup, reply []byte) []byte { return reply }

func (clearScheme) Input(_ transcript.Digest, _ int, lookups []request.Lookup) (input []byte) {
	for _, lookup := range lookups {
		input = append(input, byte(lookup.Offset))
	}
	return input
}

// elevenIndexes returns 0, 13, and so on to 130, which take two calls.
func elevenIndexes() (questions [][]byte) {
	for i := range uint64(11) {
		questions = append(questions, binary.BigEndian.AppendUint64(nil, 13*i))
	}
	return questions
}

func ask(t *testing.T, all []transcript.Statement, questions [][]byte) *request.Request {
	t.Helper()
	s, err := request.NewSource(all, schemes)
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.Request(questions, lattice.Seed{1}, lattice.Seed{2})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheStatementPicksTheScheme(t *testing.T) {
	all := statements(1, 2)
	for i := range all {
		all[i].Scheme = "clear/1"
	}
	r := ask(t, all, elevenIndexes())
	if _, ok := r.KeyUploader(); ok {
		t.Error("it has evaluation keys")
	}

	outputs := make([][][]byte, len(all))
	for shard := range all {
		first, _ := r.Header.Span(uint32(shard), 2)
		for call := range r.Calls() {
			var records []byte // each record is its own index
			for _, offset := range r.Input(transcript.Digest{}, shard, call) {
				records = append(records, byte(first)+offset)
			}
			outputs[shard] = append(outputs[shard], records)
		}
	}
	values, err := r.Decrypt(outputs)
	if got := fmt.Sprint(values); err != nil || got != "[[0] [13] [26] [39] [52] [65] [78] [91] [] [] []]" {
		t.Errorf("got %s, %v", got, err)
	}
}

// Saved evidence opens only while a request makes the same inputs.
func TestInputsAreStable(t *testing.T) {
	h := dataset.Header{
		Kind:     dataset.Keyed,
		Records:  1000,
		Bytes:    400_000,
		MaxValue: 400,
		Key:      "K",
		Columns:  []dataset.Column{{Name: "V"}},
	}
	l, _ := layout.Keyed(layout.Sizes{410: 500}, 0)
	keyed := statements(8, 2)
	for i := range keyed {
		keyed[i].Header = h.Marshal()
		keyed[i].Layout = l.Marshal(h)
	}
	for want, all := range map[string][]transcript.Statement{
		"fd62e2525138ec802f9dac2049704b51": statements(1000, 2),
		"79db9aae9418dba24105598cfffd8f8f": keyed,
	} {
		r := ask(t, all, elevenIndexes())
		uploader, _ := r.KeyUploader()
		keys := request.KeysDigest(uploader.KeysInput())
		sum := sha256.New()
		sum.Write(r.Marshal())
		for shard := range all {
			for call := range r.Calls() {
				sum.Write(r.Input(keys, shard, call))
			}
		}
		if got := fmt.Sprintf("%x", sum.Sum(nil)[:16]); got != want {
			t.Errorf("%v: the inputs hash to %s", r.Header.Kind, got)
		}
	}
}

func TestCountsArePaddedAndBounded(t *testing.T) {
	const most = request.MaxQuestions
	for count, want := range map[int]int{1: 1, 2: 2, 3: 4, 4: 4, 5: 8, 8: 8, 9: 16, 17: 24, most: most} {
		r, err := newRequest(t, 8, count, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Calls() * (len(r.Input(transcript.Digest{}, 0, 0)) / scheme.QuerySize); got != want {
			t.Errorf("%d questions make %d lookups, want %d", count, got, want)
		}
	}
	for _, c := range []struct {
		size, count int
		message     string
	}{{8, 0, "1 to 16384"}, {8, most + 1, "1 to 16384"}, {65536, 4000, "at most 2184"}} {
		if _, err := newRequest(t, c.size, c.count, 0); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%d records of %d bytes: %v", c.count, c.size, err)
		}
	}
}

// Two queries with one seed would show the difference of their messages.
func TestNoTwoQueriesShareASeed(t *testing.T) {
	seen := map[lattice.Seed]bool{}
	for nonce := range byte(2) {
		r, _ := newRequest(t, 8, 16, nonce)
		for shard := range 2 {
			for call := range r.Calls() {
				for query := range slices.Chunk(r.Input(transcript.Digest{}, shard, call)[33:], scheme.QuerySize) {
					seen[lattice.Seed(query)] = true
				}
			}
		}
	}
	if len(seen) != 2*2*16 {
		t.Errorf("64 queries have %d seeds", len(seen))
	}
}

func TestRepliesOfTheWrongSizeAreRefused(t *testing.T) {
	r, _ := newRequest(t, 8, 1, 0)
	good := make([]byte, scheme.PlaneReplySize)
	for name, calls := range map[string][][]byte{
		"none":  nil,
		"short": {good[1:]},
		"long":  {append(good, 0)},
		"extra": {good, good},
	} {
		if _, err := r.Decrypt([][][]byte{{good}, calls}); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	r, _ := newRequest(f, 8, 3, 0)
	f.Add(r.Marshal())
	f.Add(r.Marshal()[:90])
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := r.ParseRequest(data)
		if err != nil {
			return
		}
		parsed.Input(transcript.Digest{}, 1, 0) // must not panic
		if !bytes.Equal(parsed.Marshal(), data) {
			t.Fatal("an accepted request does not encode back")
		}
	})
}

// countingScheme counts the replies that it decrypts from each shard.
type countingScheme struct {
	clearScheme
	decrypted *[3]int
}

func (c countingScheme) NewQuerier(_, _ lattice.Seed) request.Querier { return c }

func (c countingScheme) Value(shard int, _ request.Lookup, reply []byte) []byte {
	c.decrypted[shard]++
	return reply
}

// Shards may have replies of different sizes, and the operator chooses where they split.
func TestDecryptingTakesTheSameWorkWhicheverShardAnswers(t *testing.T) {
	counting := countingScheme{decrypted: new([3]int)}
	parse := func(all []transcript.Statement) (dataset.Header, request.Layout, error) {
		h, _, err := parseClear(all)
		return h, counting, err
	}
	s, err := request.NewSource(statements(1, 3), request.Schemes{scheme.Name: parse})
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.Request([][]byte{binary.BigEndian.AppendUint64(nil, 1)}, lattice.Seed{1}, lattice.Seed{2})
	if err != nil {
		t.Fatal(err)
	}
	values, err := r.Decrypt([][][]byte{{{'a'}}, {{'b'}}, {{'c'}}})
	if err != nil || string(values[0]) != "a" || *counting.decrypted != [3]int{1, 1, 1} {
		t.Errorf("got %q, %v, after decrypting %v", values, err, *counting.decrypted)
	}
}
