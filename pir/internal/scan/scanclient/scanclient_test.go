package scanclient_test

import (
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scanclient"
	"github.com/argos/argos/transcript"
)

// One key is asked for nine times, so padding and a second call take part, as do both tables.
func TestNoSecretIsUsedTwice(t *testing.T) {
	const shards = 3
	h := dataset.Header{Kind: dataset.Keyed, Scheme: dataset.Scan}
	l := layout.Layout{{Bands: 1, Blocks: 1}, {Bands: 1, Blocks: 1}}
	var statements []transcript.Statement
	for shard := range uint32(shards) {
		statements = append(statements, transcript.Statement{
			Scheme: scanclient.Name, Header: h.Marshal(), Layout: l.Marshal(h), Shard: shard, Shards: shards,
		})
	}
	source, err := request.NewSource(statements, request.Schemes{scanclient.Name: scanclient.Parse})
	pirtest.Must(t, err)
	var questions [][]byte
	for range 9 {
		questions = append(questions, []byte("key"))
	}

	var layouts []layout.Layout
	var calls [][]byte
	for nonce := range byte(2) {
		r, err := source.Request(questions, lattice.Seed{}, lattice.Seed{nonce})
		pirtest.Must(t, err)
		for shard := range shards {
			for call := range r.Calls() {
				layouts = append(layouts, l)
				calls = append(calls, r.Input(transcript.Digest{}, shard, call))
			}
		}
	}
	pirtest.CheckFreshSecrets(t, layouts, calls)
}
