// Command enclave counts how often a word occurs in the operator's text.
//
// The question travels in the clear. What Argos adds is proof that this program
// answered it from exactly the text that the client's policy pins.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"log"
	"strconv"
	"strings"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/transcript"
)

const maxText = 16 << 20

// A corpus is one version. It never changes, so it can be its own exchange too.
type corpus struct {
	root   transcript.Digest
	counts map[string]int
}

// load computes the root itself, from the bytes that it will answer from.
func load(dataset io.Reader) (enclave.Version, error) {
	text, err := io.ReadAll(io.LimitReader(dataset, maxText+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxText {
		return nil, errors.New("the text is over 16 MiB")
	}
	c := &corpus{root: sha256.Sum256(text), counts: map[string]int{}}
	for word := range strings.FieldsSeq(string(text)) {
		c.counts[word]++
	}
	return c, nil
}

func (c *corpus) Statement() transcript.Statement {
	return transcript.Statement{
		Application: "wordcount",
		Scheme:      "plain/1",
		Header:      []byte("wordcount text 1"),
		Root:        c.root,
	}
}

func (c *corpus) Open() enclave.Exchange { return c }

func (c *corpus) Call(_ context.Context, word []byte) ([]byte, error) {
	return strconv.AppendInt(nil, int64(c.counts[string(word)]), 10), nil
}

func main() {
	if err := enclave.Serve(load); err != nil {
		log.Fatal(err)
	}
}
