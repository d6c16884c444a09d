package psi

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/cloudflare/circl/group"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/test/vectortest"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/psi/internal/protocol"
	"github.com/argos/argos/psi/server"
	"github.com/argos/argos/transcript"
)

var update = flag.Bool("update", false, "write docs/vectors/psi.json")

type hexBytes = vectortest.Hex

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVectors(t *testing.T) {
	var file struct{ Exchanges []exchangeVector }
	if *update {
		file.Exchanges = recordExchanges(t)
	} else {
		vectortest.Read(t, "psi.json", &file)
	}
	for i := range file.Exchanges {
		file.Exchanges[i].replay(t)
	}

	var padding []any
	for _, items := range []int{0, 1, 2, 16, 17, 1024, 1025, 2048, 2049, 4000, 4001, MaxItems} {
		padded := protocol.Padded(items)
		padding = append(padding, map[string]int{"items": items, "padded": padded, "queries": protocol.Queries(padded)})
	}
	vectortest.Check(t, "psi.json", map[string]any{
		"padding":    padding,
		"layouts":    layoutVectors(t),
		"tokens":     tokenVectors(t),
		"placements": placementVectors(),
		"exchanges":  file.Exchanges,
	}, *update)
}

// setOf returns the header of a set, which has labels if longest is not zero.
func setOf(records uint64, longest uint32) dataset.Header {
	h := dataset.Header{Kind: dataset.Set, Records: records, MaxValue: longest}
	if longest > 0 {
		h.Columns = []dataset.Column{{Name: "Tag"}}
	}
	return h
}

func statementsOf(h dataset.Header, items ...uint64) (all []transcript.Statement) {
	for shard, count := range items {
		all = append(all, transcript.Statement{
			Application: protocol.Application,
			Scheme:      protocol.Scheme,
			Layout:      protocol.Layout{Header: h, Items: count}.Marshal(),
			Header:      h.Marshal(),
			Shard:       uint32(shard),
			Shards:      uint32(len(items)),
		})
	}
	return all
}

type layoutCase struct {
	name       string
	statements []transcript.Statement
	accepted   bool
}

func layoutCases() []layoutCase {
	otherScheme := statementsOf(setOf(1, 0), 1)
	otherScheme[0].Scheme = "oprf-powers/1"
	short := statementsOf(setOf(0, 0), 0)
	short[0].Layout = short[0].Layout[:7]
	cases := []layoutCase{
		{"shards", statementsOf(setOf(1<<20, 0), 1<<20-9000, 9000, 0), true},
		{"shards that need a fifth plane", statementsOf(setOf(5<<20, 0), slices.Repeat([]uint64{1 << 20}, 5)...), true},
		{"too few items", statementsOf(setOf(10, 0), 4, 5), false},
		{"too many items", statementsOf(setOf(10, 0), 4, 7), false},
		{"items that wrap around", statementsOf(setOf(10, 0), 11, 1<<64-1), false},
		{"too long a label", statementsOf(setOf(1, 1025), 1), false},
		{"too large a set", statementsOf(setOf(1<<30, 0), 1<<30), false},
		{"too large a set for its labels", statementsOf(setOf(1<<23, 1024), 1<<23), false},
		{"a keyed dataset", statementsOf(dataset.Header{Kind: dataset.Keyed}, 0), false},
		{"another scheme", otherScheme, false},
		{"a short layout", short, false},
	}
	for _, size := range [][2]uint64{
		{0, 0}, {1, 0}, {8192, 0}, {8193, 0}, {1 << 16, 0}, {1 << 20, 0}, {10 << 20, 0}, {1 << 26, 0},
		{8192, 32}, {8193, 32}, {409_600, 1024}, {409_601, 1024}, {1 << 20, 9}, {1 << 20, 32},
	} {
		name := fmt.Sprintf("%d items with labels of %d bytes", size[0], size[1])
		cases = append(cases, layoutCase{name, statementsOf(setOf(size[0], uint32(size[1])), size[0]), true})
	}
	return cases
}

func layoutVectors(t *testing.T) (all []any) {
	for _, c := range layoutCases() {
		v := struct {
			Name       string                 `json:"name"`
			Statements []vectortest.Statement `json:"statements"`
			Refused    bool                   `json:"refused,omitempty"`
			Shapes     []map[string]int       `json:"shapes,omitempty"`
		}{Name: c.name, Refused: !c.accepted}
		for _, s := range c.statements {
			v.Statements = append(v.Statements, vectortest.NewStatement(s))
		}

		shards, err := parseLayouts(c.statements)
		if c.accepted != (err == nil) {
			t.Errorf("%s: got %v", c.name, err)
		}
		for _, shard := range shards {
			l := shard.layout
			v.Shapes = append(v.Shapes, map[string]int{"powers": l.Powers, "groups": l.Groups, "planes": l.Planes})
		}
		all = append(all, v)
	}
	return all
}

func tokenVectors(t *testing.T) (all []any) {
	nonce := protocol.Nonce(vectortest.Sum([]byte("nonce")))
	plain, err := protocol.NewLayout(setOf(1, 0), 1, 1)
	noError(t, err)
	labelled, err := protocol.NewLayout(setOf(1, 8), 1, 1)
	noError(t, err)
	key := group.Ristretto255.HashToScalar([]byte("key"), []byte("vectors"))

	for _, c := range []struct {
		item, label string
		reply       []byte // in place of the enclave's
	}{
		{item: "+447700900123", label: "\x03Ann"},
		{item: "zoë", label: "\x07full\x80\x00\x00"},
		{item: "a"},
		{item: "the identity", reply: make([]byte, oprf.ElementSize)},
		{item: "no element", reply: bytes.Repeat([]byte{0xff}, oprf.ElementSize)},
	} {
		input := dataset.KeyHash([]byte(c.item))
		blind := vectortest.Sum([]byte(c.item))
		blind[31] &= 0x0f
		state, blinded := oprf.Blind([][]byte{input[:]}, bytes.NewReader(blind))

		evaluated := c.reply
		if evaluated == nil {
			element := group.Ristretto255.NewElement()
			noError(t, element.UnmarshalBinary(blinded))
			evaluated, err = element.Mul(element, key).MarshalBinary()
			noError(t, err)
		}
		outputs, malformed := state.Finalize(evaluated)
		token := protocol.NewToken(&outputs[0])
		all = append(all, map[string]any{
			"item":      c.item,
			"input":     hexBytes(input[:]),
			"blind":     blind,
			"blinded":   hexBytes(blinded),
			"evaluated": hexBytes(evaluated),
			"malformed": malformed != nil,
			"output":    hexBytes(outputs[0][:]),
			"point":     token.Point,
			"bins":      token.Bins,
			"nonce":     hexBytes(nonce[:]),
			"value":     plain.Values(nonce).Make(&token, ""),
			"label":     hexBytes(c.label),
			"sealed":    labelled.Values(nonce).Make(&token, c.label),
		})
	}
	return all
}

func drawBins(count int, limit uint64) [][cuckoo.Tables]uint16 {
	stream := lattice.NewStream(lattice.Seed{}, "placement")
	bins := make([][cuckoo.Tables]uint16, count)
	for i := range bins {
		for table := range bins[i] {
			bins[i][table] = uint16(stream.Uint64() % limit)
		}
	}
	return bins
}

func placementVectors() (all []any) {
	// Few bins give cores, chains of evictions, and tokens that are left out.
	for _, size := range [][2]int{{16, 2048}, {3, 1}, {4, 1}, {16, 8}, {16, 6}, {16, 5}, {32, 11}, {32, 12}, {64, 22}} {
		bins := drawBins(size[0], uint64(size[1]))
		all = append(all, map[string]any{"bins": bins, "cells": cuckoo.Place(bins)})
	}
	for _, count := range []int{2048, cuckoo.Capacity} {
		var cells []byte
		for _, cell := range cuckoo.Place(drawBins(count, cuckoo.Bins)) {
			cells = binary.LittleEndian.AppendUint16(cells, uint16(cell))
		}
		all = append(all, map[string]any{"count": count, "sha256": vectortest.Sum(cells)})
	}
	return all
}

// An exchangeVector is one match. Its statements and outputs are an enclave's.
type exchangeVector struct {
	Name    string        `json:"name"`
	Items   []string      `json:"items"`
	Shards  []shardVector `json:"shards"`
	Matches []matchVector `json:"matches,omitempty"`
}

type shardVector struct {
	Statement vectortest.Statement `json:"statement"`
	Seed      hexBytes             `json:"seed"`
	Inputs    []hexBytes           `json:"inputs"`
	Outputs   [][]byte             `json:"outputs"`
}

type matchVector struct {
	Index   int        `json:"index"`
	Repeats []int      `json:"repeats,omitempty"`
	Labels  [][]string `json:"labels,omitempty"`
}

func (x *exchangeVector) question(t *testing.T, h dataset.Header) (*selection, *question) {
	mine := &selection{items: x.Items, normalizer: byRule, skipInvalid: true}
	rule := Rule{Name: h.Normalize, Region: h.Region}
	keys, err := mine.keys(rule)
	noError(t, err)
	q, err := newQuestion(rule, keys)
	noError(t, err)
	return mine, q
}

// replay works out all that the client makes of the items, the statements, the seeds and the outputs.
func (x *exchangeVector) replay(t *testing.T) {
	var statements []transcript.Statement
	for _, s := range x.Shards {
		statements = append(statements, s.Statement.Transcript())
	}
	shards, err := parseLayouts(statements)
	noError(t, err)
	mine, q := x.question(t, shards[0].layout.Header)

	for i, c := range shards {
		s := &x.Shards[i]
		receiver, request := protocol.NewReceiver(c.layout, q.inputs, lattice.Seed(s.Seed))
		s.Inputs = []hexBytes{vectortest.Sum(request)}
		for query := range receiver.Queries(s.Outputs[0]) {
			s.Inputs = append(s.Inputs, vectortest.Sum(query))
		}
		c.receiver = receiver
		c.verified = s.Outputs[1:]
	}
	if len(shards[0].verified) == 0 {
		return
	}

	result, err := q.answer(shards)
	noError(t, err)
	mine.restore(result)
	x.Matches = nil
	for _, m := range result.Matches {
		x.Matches = append(x.Matches, matchVector{m.Index, m.Repeats, m.Labels})
	}
}

// servedFrom has the enclave's code answer the exchange from a set.
func (x exchangeVector) servedFrom(t *testing.T, shards int, h dataset.Header, set []dataset.Record) exchangeVector {
	file, err := dataset.Encode(h, dataset.Salt{1}, set)
	noError(t, err)
	parts := make([]dataset.Buffer, shards)
	var writers []io.WriterAt
	for i := range parts {
		writers = append(writers, &parts[i])
	}
	_, err = dataset.Split(bytes.NewReader(file), writers)
	noError(t, err)

	_, q := x.question(t, h)
	for i, part := range parts {
		seed := vectortest.Sum(fmt.Append(nil, x.Name, i))
		x.Shards = append(x.Shards, recordShard(t, part, q, seed))
	}
	return x
}

func recordShard(t *testing.T, file []byte, q *question, seed hexBytes) shardVector {
	version, err := server.Load(bytes.NewReader(file))
	noError(t, err)
	defer version.(io.Closer).Close()
	layout, err := protocol.ParseLayout(version.Statement())
	noError(t, err)

	s := shardVector{Statement: vectortest.NewStatement(version.Statement()), Seed: seed}
	exchange := version.Open()
	call := func(input []byte) {
		output, err := exchange.Call(t.Context(), input)
		noError(t, err)
		s.Outputs = append(s.Outputs, output)
	}
	receiver, request := protocol.NewReceiver(layout, q.inputs, lattice.Seed(seed))
	call(request)
	for query := range receiver.Queries(s.Outputs[0]) {
		call(query)
	}
	return s
}

// recordExchanges keeps its sets tiny, since each plane of each group adds 12 KB to a reply.
func recordExchanges(t *testing.T) []exchangeVector {
	var words []dataset.Record
	for i := range 7 {
		words = append(words, dataset.Record{Key: fmt.Append(nil, "word", i)})
	}
	lower := dataset.Header{Kind: dataset.Set, Normalize: "lower"}
	items := []string{"Word1", "stranger", " ", " WORD1", "word100"}
	for i := range 10 {
		items = append(items, fmt.Sprint("word", i))
	}

	phones := setOf(0, 1)
	phones.Normalize = "phone"
	phones.Region = "GB"
	phones.Repeats = true
	contacts := []dataset.Record{
		{Key: []byte("+447700900123"), Value: []byte("\x00\x01a")},
		{Key: []byte("+447700900124"), Value: []byte("\x03Ann")},
	}

	sharded := exchangeVector{Name: "shards", Items: []string{"word1", " word1", ""}}.
		servedFrom(t, 2, setOf(0, 0), words)
	for i := range sharded.Shards {
		sharded.Shards[i].Outputs = sharded.Shards[i].Outputs[:1]
	}
	return []exchangeVector{
		exchangeVector{Name: "many items", Items: items}.servedFrom(t, 1, lower, words),
		exchangeVector{Name: "labels", Items: []string{"07700 900123", "+44 7700 900123"}}.
			servedFrom(t, 1, phones, contacts),
		sharded,
	}
}
