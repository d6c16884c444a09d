// Package request turns a client's questions into the inputs of its calls, and verified outputs into
// values. Start with [NewSource]. It does no I/O.
//
// It holds what all schemes share: checking the shards, padding, the limits, and the saved form of a
// request. A scheme supplies the rest through a [Parser], a [Layout] and a [Querier].
package request

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/argos/argos/internal/base/consttime"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// Limits of one request. Replies are held until all are verified.
const (
	MaxQuestions  = 16384
	maxReplyBytes = 1 << 30
)

// A Source is the public shape of one version of a dataset.
type Source struct {
	Header dataset.Header
	// Scheme names the scheme that serves it.
	Scheme string

	shards int
	layout Layout
}

// NewSource checks that the statements are those of every shard of one dataset, in order, under a
// known scheme, and that their layouts suit its header.
func NewSource(statements []transcript.Statement, known Schemes) (*Source, error) {
	if len(statements) == 0 {
		return nil, errors.New("there are no statements")
	}
	first := statements[0]
	for i, s := range statements {
		if int(s.Shard) != i || int(s.Shards) != len(statements) || s.Commitment() != first.Commitment() {
			return nil, errors.New("the shards do not make up one dataset")
		}
		if known[s.Scheme] == nil {
			return nil, fmt.Errorf("the server uses the scheme %q, and this client knows only %s",
				s.Scheme, known.names())
		}
		if s.Scheme != first.Scheme {
			return nil, errors.New("the shards do not use one scheme")
		}
	}

	parse := known[first.Scheme]
	header, layout, err := parse(statements)
	if err != nil {
		return nil, err
	}
	if header.Kind == dataset.Keyed && len(header.Details) > 0 {
		return nil, errors.New("the dataset's records have a meaning that this client does not know: upgrade it")
	}
	return &Source{Header: header, Scheme: first.Scheme, shards: len(statements), layout: layout}, nil
}

func (s Schemes) names() string {
	var quoted []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, ", ")
}

// A Request is one attempt to have some questions answered. It is safe for concurrent use.
type Request struct {
	*Source
	// Questions are normalised keys, or indexes in eight big-endian bytes. Where the header has
	// details, the key that led to an index may follow it.
	Questions [][]byte

	key, nonce lattice.Seed
	querier    Querier
	lookups    int // the questions and their padding
}

// Request prepares questions under a client's key. The nonce must be fresh.
func (s *Source) Request(questions [][]byte, key, nonce lattice.Seed) (*Request, error) {
	if len(questions) == 0 || len(questions) > MaxQuestions {
		return nil, fmt.Errorf("one request makes 1 to %d lookups, not %d", MaxQuestions, len(questions))
	}
	lookups := padded(len(questions))
	if most := s.mostLookups(); lookups > most {
		return nil, fmt.Errorf(
			"the replies to %d lookups in this dataset would take over 1 GiB: ask for at most %d at a time",
			len(questions), most)
	}

	r := &Request{Source: s, Questions: questions, key: key, nonce: nonce, lookups: lookups}
	// Drawing all randomness from the whole request ties the inputs to these very questions, even
	// where others would fetch the same part of the dataset.
	r.querier = s.layout.NewQuerier(key, sha256.Sum256(r.Marshal()))
	return r, nil
}

// mostLookups returns how many lookups have replies that fit in maxReplyBytes. It counts whole calls,
// and always allows one.
func (s *Source) mostLookups() int {
	var each int64
	for shard := range s.shards {
		each += int64(s.layout.ReplySize(shard))
	}
	calls := maxReplyBytes / each / MaxLookups
	return int(max(calls, 1)) * MaxLookups
}

// padded rounds a count up to 1, 2, 4 or a multiple of 8.
func padded(n int) int {
	if n < MaxLookups {
		return 1 << bits.Len(uint(n-1))
	}
	return (n + MaxLookups - 1) / MaxLookups * MaxLookups
}

// A saved request is this label, the key, the nonce, and each question after its length.
const savedLabel = "argos/pir/request/1"

var errMalformed = errors.New("the saved request is malformed")

// Marshal returns everything that is private about the request.
func (r *Request) Marshal() []byte {
	data := slices.Concat([]byte(savedLabel), r.key[:], r.nonce[:])
	for _, q := range r.Questions {
		data = dataset.AppendCell(data, q)
	}
	return data
}

// ParseRequest undoes [Request.Marshal].
func (s *Source) ParseRequest(data []byte) (*Request, error) {
	data, ok := bytes.CutPrefix(data, []byte(savedLabel))
	if !ok || len(data) < 2*lattice.SeedSize {
		return nil, errMalformed
	}
	key := lattice.Seed(data)
	nonce := lattice.Seed(data[lattice.SeedSize:])
	data = data[2*lattice.SeedSize:]

	var questions [][]byte
	for len(data) > 0 {
		question, rest, ok := dataset.CutCell(data)
		if !ok || len(questions) == MaxQuestions || !s.wellFormed(question) {
			return nil, errMalformed
		}
		questions = append(questions, question)
		data = rest
	}
	return s.Request(questions, key, nonce)
}

func (s *Source) wellFormed(question []byte) bool {
	const indexSize = 8
	switch {
	case s.Header.Kind.HasKeys():
		return true
	case len(s.Header.Details) > 0:
		return len(question) >= indexSize
	}
	return len(question) == indexSize
}

// KeyUploader returns the source of the client's evaluation keys, if the scheme has any.
func (r *Request) KeyUploader() (KeyUploader, bool) {
	uploader, ok := r.querier.(KeyUploader)
	return uploader, ok
}

// Calls returns the number of calls to each shard.
func (r *Request) Calls() int { return (r.lookups + MaxLookups - 1) / MaxLookups }

func (r *Request) lookupsPerCall() int { return min(r.lookups, MaxLookups) }

// Input returns one call to one shard. Padding repeats the questions, and a shard that cannot hold
// the answer is asked all the same, so the work does not depend on what is asked.
func (r *Request) Input(keys transcript.Digest, shard, call int) []byte {
	lookups := make([]Lookup, r.lookupsPerCall())
	for i := range lookups {
		lookups[i] = r.lookup(shard, call*MaxLookups+i)
	}
	return r.querier.Input(keys, shard, lookups)
}

func (r *Request) lookup(shard, number int) Lookup {
	question := r.Questions[number%len(r.Questions)]
	if r.Header.Kind.HasKeys() {
		return Lookup{Number: number, Key: question}
	}
	// An index that has no place in this shard gets some other place.
	index := binary.BigEndian.Uint64(question)
	first, end := r.Header.Span(uint32(shard), uint32(r.shards))
	_, offset := consttime.Divide(index-first, max(end-first, 1))
	return Lookup{Number: number, Offset: offset}
}

// CheckSize checks the length of outputs from one shard. It uses nothing secret.
func (r *Request) CheckSize(shard int, outputs ...[]byte) error {
	size := r.lookupsPerCall() * r.layout.ReplySize(shard)
	for _, output := range outputs {
		if len(output) != size {
			return errors.New("the replies do not have the size that the layout gives them")
		}
	}
	return nil
}

// Decrypt returns the value of each question, or nil where the dataset has none. outputs has each
// shard's calls, and all of them must have been verified.
func (r *Request) Decrypt(outputs [][][]byte) ([][]byte, error) {
	for shard := range r.shards {
		if len(outputs[shard]) != r.Calls() {
			return nil, fmt.Errorf("%d replies to %d calls", len(outputs[shard]), r.Calls())
		}
		if err := r.CheckSize(shard, outputs[shard]...); err != nil {
			return nil, err
		}
	}

	values := make([][]byte, len(r.Questions))
	for i := range values {
		values[i] = r.value(i, outputs)
	}
	return values, nil
}

// value decrypts every shard's reply to a question, since their sizes may differ. An index past the
// end is decrypted too, so that a miss takes as long as a hit.
func (r *Request) value(number int, outputs [][][]byte) []byte {
	candidates := make([][]byte, r.shards)
	for shard := range candidates {
		size := r.layout.ReplySize(shard)
		output := outputs[shard][number/MaxLookups]
		reply := output[number%MaxLookups*size:][:size]
		candidates[shard] = r.querier.Value(shard, r.lookup(shard, number), reply)
	}
	question := r.Questions[number]
	if r.pastTheEnd(question) {
		return nil
	}
	return candidates[r.shardOf(question)]
}

// shardOf returns the shard whose reply answers a question.
func (s *Source) shardOf(question []byte) int {
	if s.Header.Kind.HasKeys() {
		return int(s.Header.ShardOfKey(question, uint32(s.shards)))
	}
	return int(s.Header.ShardOfIndex(binary.BigEndian.Uint64(question), uint32(s.shards)))
}

func (s *Source) pastTheEnd(question []byte) bool {
	return s.Header.Kind == dataset.Indexed && binary.BigEndian.Uint64(question) >= s.Header.Records
}
