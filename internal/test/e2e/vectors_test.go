//go:build linux

package e2e

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var remake = flag.Bool("remake-vectors", false, "make docs/vectors anew, which only a new protocol version may do")

type vectors struct {
	Digests  map[string]transcript.Digest `json:"digests"` // of the first receipt
	Receipts []vector                     `json:"receipts"`
}

type vector struct {
	Name    string `json:"name"`
	Dataset string `json:"dataset"`
	Result  string `json:"result"`
	Receipt string `json:"receipt"`
}

var steps = map[string]error{
	"ok":        nil,
	"key":       verifier.ErrUnknownAK,
	"quote":     verifier.ErrQuote,
	"pcrs":      verifier.ErrPCRs,
	"head":      verifier.ErrHead,
	"inclusion": verifier.ErrInclusion,
	"program":   verifier.ErrProgram,
	"dataset":   verifier.ErrDataset,
}

func digestsOf(r *transcript.Receipt) map[string]transcript.Digest {
	return map[string]transcript.Digest{
		"launch":     r.Launch.Digest(),
		"statement":  r.Statement.Digest(),
		"commitment": r.Statement.Commitment(),
		"begin":      transcript.Begin(r.Launch.Digest(), r.Statement.Digest(), r.Nonce),
		"exchange":   r.Leaf(),
		"head":       r.Batch.Head.Digest(),
		"keys":       transcript.KeysDigest([]transcript.Digest{r.Calls[0].Input, r.Calls[1].Input}),
	}
}

func TestVectors(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), "docs", "vectors")
	if *remake {
		makeVectors(t, dir)
	}
	text, err := os.ReadFile(filepath.Join(dir, "policy.yaml"))
	must(t, err)
	policy, err := verifier.ParsePolicy(text)
	must(t, err)
	text, err = os.ReadFile(filepath.Join(dir, "receipts.json"))
	var all vectors
	must(t, err, json.Unmarshal(text, &all))

	verify := func(encoded []byte, dataset string) (*transcript.Receipt, error) {
		r := new(transcript.Receipt)
		if err := r.UnmarshalBinary(encoded); err != nil {
			return nil, err
		}
		_, err := policy.Verify(r, verifier.Dataset{Name: dataset}, time.Now())
		return r, err
	}
	results := map[string]bool{}
	for i, v := range all.Receipts {
		encoded, err := hex.DecodeString(v.Receipt)
		must(t, err)
		r, err := verify(encoded, v.Dataset)
		results[v.Result] = true
		if (r == nil) != (v.Result == "malformed") || r != nil && !errors.Is(err, steps[v.Result]) {
			t.Fatalf("%s: got %v, want %s", v.Name, err, v.Result)
		}
		if i > 0 {
			continue
		}
		for name, got := range digestsOf(r) {
			if got != all.Digests[name] {
				t.Errorf("the %s digest is %s, want %s", name, got, all.Digests[name])
			}
		}
		for at := range encoded {
			flipped := bytes.Clone(encoded)
			flipped[at] ^= 0x10
			if _, err := verify(flipped, v.Dataset); err == nil {
				t.Errorf("byte %d of the receipt can change", at)
			}
		}
	}
	if len(results) != len(steps)+1 {
		t.Errorf("the vectors cover only %v", results)
	}
}

func makeVectors(t *testing.T, dir string) {
	work := t.TempDir()
	echo := testenv.Program(t, "./internal/test/testenv/testenclave")
	write(t, work, "header", "a public header")
	config := "  words: {program: " + echo + ", dataset: " + work + "/header}\n" +
		"  rogue: {program: " + echo + ", args: [unlisted]}\n"
	s := testenv.Start(t, testenv.Options{Echo: true, Args: chip, Config: config})
	s.Pin("words", transcript.Commit([]byte("a public header"), transcript.Digest{}))
	s.Pin("other", transcript.Digest{1})

	var good *transcript.Receipt
	for good == nil || good.Batch.Head.Size < 3 {
		var clients sync.WaitGroup
		var mu sync.Mutex
		for range 6 {
			clients.Go(func() {
				must(t, s.Client().Run(t.Context(), "echo", "words", func(shards []*client.Target) error {
					x := shards[0].Open()
					_, err := x.Call(t.Context(), []byte("hello"))
					result, finishErr := x.Finish(t.Context(), []byte("count"))
					must(t, err, finishErr)
					mu.Lock()
					defer mu.Unlock()
					good = result.Receipt
					return nil
				}))
			})
		}
		clients.Wait()
	}
	all := vectors{Digests: digestsOf(good)}
	encode := func(r *transcript.Receipt) []byte {
		encoded, err := r.MarshalBinary()
		must(t, err)
		return encoded
	}
	add := func(name, dataset, result string, encoded []byte) {
		all.Receipts = append(all.Receipts, vector{name, dataset, result, hex.EncodeToString(encoded)})
	}
	change := func(name, result string, f func(*transcript.Receipt)) {
		r := new(transcript.Receipt)
		must(t, r.UnmarshalBinary(encode(good)))
		f(r)
		add(name, "words", result, encode(r))
	}
	probe := func(s *testenv.Server, service string) []byte {
		r, err := raw(t, s).Probe(t.Context(), service, transcript.Nonce{1})
		must(t, err)
		return encode(r)
	}

	add(`two calls: "hello" gave "hello", and "count" gave "2"`, "words", "ok", encode(good))
	add("no calls and no dataset, alone in its batch", "", "ok", probe(s, "echo"))
	add("a trailing byte", "words", "malformed", append(encode(good), 0))
	add("truncated", "words", "malformed", encode(good)[:len(encode(good))-1])
	add("an unknown version", "words", "malformed", append([]byte("ARGR\x00"), encode(good)[5:]...))
	add("another TPM", "", "key", probe(testenv.Start(t, testenv.Options{Echo: true}), "echo"))
	change("a changed signature", "quote", func(r *transcript.Receipt) { r.Batch.Quote.Signature[20] ^= 1 })
	change("a byte after the signature", "quote", func(r *transcript.Receipt) {
		r.Batch.Quote.Signature = append(r.Batch.Quote.Signature, 0)
	})
	change("a changed PCR value", "quote", func(r *transcript.Receipt) { r.Batch.Quote.PCRs[0].Value[0] ^= 1 })
	change("a byte moved from one PCR value to the next", "quote", func(r *transcript.Receipt) {
		pcrs := r.Batch.Quote.PCRs
		pcrs[0].Value, pcrs[1].Value = pcrs[0].Value[:31], append([]byte{pcrs[0].Value[31]}, pcrs[1].Value...)
	})
	change("a changed sequence number", "head", func(r *transcript.Receipt) { r.Batch.Head.Sequence++ })
	change("a changed output", "inclusion", func(r *transcript.Receipt) { r.Calls[1].Output[0] ^= 1 })
	change("calls reordered", "inclusion", func(r *transcript.Receipt) {
		r.Calls[0], r.Calls[1] = r.Calls[1], r.Calls[0]
	})
	change("another nonce", "inclusion", func(r *transcript.Receipt) { r.Nonce[0] ^= 1 })
	change("a changed layout", "inclusion", func(r *transcript.Receipt) { r.Statement.Layout = []byte{1} })
	change("an index past the end", "inclusion", func(r *transcript.Receipt) { r.Index += 8 })
	add("an enclave with other arguments", "", "program", probe(s, "rogue"))
	add("another dataset than the pinned one", "other", "dataset", encode(good))
	add("a dataset where none was asked for", "", "dataset", encode(good))
	add("no dataset where one was asked for", "words", "dataset", probe(s, "echo"))
	s.Program = alteredInstallation(t, "argos-monitor")
	s.Restart()
	add("another monitor", "", "pcrs", probe(s, "echo"))

	text, err := json.MarshalIndent(all, "", "  ")
	must(t, err, os.WriteFile(filepath.Join(dir, "receipts.json"), append(text, '\n'), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), s.Policy().Bytes(), 0o644))
}
