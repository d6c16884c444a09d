// Command testenclave is the enclave that the tests drive. An input is a word
// and an argument, and any other input is echoed.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/transcript"
)

// A dataset is its own header.
type version struct{ header []byte }

func (v version) Statement() transcript.Statement {
	return transcript.Statement{Application: "echo", Scheme: "echo/1", Header: v.header}
}

func (v version) Open() enclave.Exchange { return new(exchange) }

type exchange struct{ calls int }

var (
	keys    sync.Map
	meeting = make(chan struct{})
	hoard   [][]byte
)

func (x *exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	x.calls++
	word, argument, _ := bytes.Cut(input[:min(len(input), 100)], []byte(" "))
	switch string(word) {
	case "count":
		return fmt.Append(nil, x.calls), nil
	case "discard":
		return nil, nil
	case "refuse":
		return nil, errors.New(string(argument))
	case "panic":
		panic("as asked")
	case "exit":
		os.Exit(7)
	case "hoard":
		exhaustMemory()
	case "block":
		<-ctx.Done()
		return nil, ctx.Err()
	case "meet":
		return input, meet(ctx)
	case "work":
		return input, work(string(argument))
	case "read":
		return os.ReadFile(string(argument))
	case "upload":
		keys.Store(transcript.KeysDigest([]transcript.Digest{sha256.Sum256(input)}).String(), true)
	case "use":
		if _, ok := keys.Load(string(argument)); !ok {
			return nil, enclave.ErrKeysMissing
		}
	case "forget":
		keys.Clear()
	}
	return input, nil
}

func exhaustMemory() {
	for {
		hoard = append(hoard, bytes.Repeat([]byte{1}, 16<<20))
	}
}

// meet returns only while another call is inside the enclave too.
func meet(ctx context.Context) error {
	select {
	case meeting <- struct{}{}:
	case <-meeting:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// work keeps a core busy for a duration.
func work(duration string) error {
	d, err := time.ParseDuration(duration)
	for began := time.Now(); time.Since(began) < d; {
	}
	return err
}

func main() {
	if slices.Contains(os.Args, "exit") {
		os.Exit(7)
	}
	err := enclave.Serve(func(dataset io.Reader) (enclave.Version, error) {
		header, err := io.ReadAll(dataset)
		return version{header}, err
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
