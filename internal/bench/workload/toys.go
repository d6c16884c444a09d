package workload

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/bench/papercircuit"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/transcript"
)

// echo answers each input with itself.
type echo struct{}

// newEcho first touches some memory, which it holds until the process ends.
func newEcho(mebibytes string) (enclave.Version, error) {
	size, err := strconv.ParseUint(mebibytes, 10, 20)
	if err != nil || size == 0 {
		return echo{}, err
	}
	memory, err := offheap.Alloc(int(size << 20))
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return echo{}, err
}

func (echo) Statement() transcript.Statement {
	return transcript.Statement{Application: "echo", Scheme: "echo/1"}
}

func (e echo) Open() enclave.Exchange { return e }

func (echo) Call(_ context.Context, input []byte) ([]byte, error) { return input, nil }

// coefficientBytes is what a bit of modulus takes in a polynomial of degree 8192.
const coefficientBytes = 8192 / 8

// Traffic is the bit-packed size of each circuit's ciphertexts, in and out. A
// circuit keeps its operands, so messages of these sizes stand in for them.
var Traffic = map[string]struct{ Up, Down int }{
	"Tiny":   {4 * 86 * coefficientBytes, 3 * 86 * coefficientBytes},
	"Small":  {2 * 119 * coefficientBytes, 2 * 119 * coefficientBytes},
	"Medium": {2 * 137 * coefficientBytes, 3 * 91 * coefficientBytes},
}

// A circuit is evaluated once for each input but the empty one. That has it
// evaluated several times, and is answered with the fastest, as a duration in JSON.
// A single run is so short that it would time the scheduler and cold caches.
type circuit struct {
	mu sync.Mutex
	// Empty inputs go round the copies: where a process's pages happen to lie moves
	// a time by a few percent, which would pass for the sandbox's doing.
	copies [8]*papercircuit.Circuit
	next   int
	output []byte
}

func newCircuit(name string) (_ enclave.Version, err error) {
	c := &circuit{output: make([]byte, Traffic[name].Down)}
	for i := range c.copies {
		if c.copies[i], err = papercircuit.New(name); err != nil {
			return nil, err
		}
	}
	c.copies[0].Evaluate()
	return c, c.copies[0].Check()
}

func (*circuit) Statement() transcript.Statement {
	return transcript.Statement{Application: "circuit", Scheme: "paper/1"}
}

func (c *circuit) Open() enclave.Exchange { return c }

func (c *circuit) Call(_ context.Context, input []byte) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(input) > 0 {
		c.copies[0].Evaluate()
		return c.output, nil
	}
	c.next = (c.next + 1) % len(c.copies)
	var runs [4]time.Duration
	for i := range runs {
		began := time.Now()
		c.copies[c.next].Evaluate()
		runs[i] = time.Since(began)
	}
	return json.Marshal(slices.Min(runs[:]))
}
