package psi

import (
	"bytes"
	"errors"
	"strconv"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/protocol"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

func TestLayoutsMustAddUpToTheHeader(t *testing.T) {
	header := dataset.Header{Kind: dataset.Set, Records: 10}
	for _, c := range []struct {
		items []uint64
		ok    bool
	}{
		{[]uint64{10}, true},
		{[]uint64{4, 6}, true},
		{nil, false},
		{[]uint64{9}, false},
		{[]uint64{4, 7}, false},
		{[]uint64{11, 1<<64 - 1}, false},
	} {
		var statements []transcript.Statement
		for _, items := range c.items {
			statements = append(statements, transcript.Statement{
				Scheme: protocol.Scheme,
				Header: header.Marshal(),
				Layout: protocol.Layout{Header: header, Items: items}.Marshal(),
			})
		}
		if _, err := parseLayouts(statements); c.ok && err != nil || !c.ok && !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("shards of %v: %v", c.items, err)
		}
	}
}

func TestTooManyItems(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	keys := make([]string, MaxItems+1)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	if _, err := newQuestion(Rule{}, keys); err == nil {
		t.Error("they were accepted")
	}
}

func FuzzSecret(f *testing.F) {
	f.Add(marshalSecret(lattice.Seed{1}, &question{items: []Member{{Item: "a"}, {Item: "bc"}}}))
	f.Add([]byte{secretVersion})
	f.Fuzz(func(t *testing.T, secret []byte) {
		if seed, q, err := parseSecret(secret); err == nil && !bytes.Equal(marshalSecret(seed, q), secret) {
			t.Error("one secret has two encodings")
		}
	})
}
