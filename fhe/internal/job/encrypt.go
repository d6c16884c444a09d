package job

import (
	"fmt"
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/plan"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// Secret derives the job's key from a seed.
func (j *Job) Secret(seed lattice.Seed) *scheme.Secret {
	return j.Program.Set.NewSecret(seed, j.Program.Primes)
}

// KeyMessages returns the upload of the evaluation keys that the program needs.
func (j *Job) KeyMessages(secret *scheme.Secret) (messages [][]byte) {
	p := j.Program
	for i, step := range j.Cost.Keys {
		header := program.KeyHeader{Set: p.Set, Primes: p.Primes, Step: step, Remaining: len(j.Cost.Keys) - 1 - i}
		message := slices.Grow(header.Append(nil), p.Set.KeySize(p.Primes))
		messages = append(messages, secret.AppendKey(message, step))
	}
	return messages
}

// Calls carry as many whole jobs as fit in these sizes. A larger job takes several.
const (
	callSize    = 4 << 20
	maxCallSize = 16 << 20
	callWork    = 1 << 33
)

// Messages encrypts the data, a call at a time. Every size depends on the plan alone.
// The coins must be fresh and secret.
func (j *Job) Messages(secret *scheme.Secret, keys transcript.Digest, coins lattice.Seed) iter.Seq[program.Message] {
	return func(yield func(program.Message) bool) {
		batch := j.batchSize()
		head := program.Request{Keys: keys, Chunks: j.Chunks, Program: j.Encoded}.Append(nil)
		for first := 0; first < j.Cost.Jobs; first += batch {
			jobs := min(batch, j.Cost.Jobs-first)
			stream := j.encryptJobs(head, secret, coins, first, jobs)
			head = nil // only the first call has the request

			for len(stream) > maxCallSize {
				if !yield(program.Message{Input: stream[:maxCallSize]}) {
					return
				}
				stream = stream[maxCallSize:]
			}
			m := program.Message{Input: stream, Reply: jobs * int(j.Cost.JobReply), Last: first+jobs == j.Cost.Jobs}
			if m.Last {
				m.Reply += int(j.Cost.FinalReply)
			}
			if !yield(m) {
				return
			}
		}
	}
}

// batchSize returns how many jobs go in one call, which is at least 1.
func (j *Job) batchSize() int {
	bySize := int(callSize / max(j.Cost.JobInput, j.Cost.JobReply))
	byWork := int(callWork / j.Cost.JobWork)
	return max(1, min(j.Cost.JobsPerCall(), bySize, byWork))
}

// encryptJobs returns head, followed by the ciphertexts of that many jobs from the first.
// Each ciphertext has its own coins, so the bytes do not depend on the order of the work.
func (j *Job) encryptJobs(head []byte, secret *scheme.Secret, coins lattice.Seed, first, jobs int) []byte {
	size := j.Program.Set.InputSize(j.Program.Primes)
	stream := make([]byte, len(head)+jobs*int(j.Cost.JobInput))
	copy(stream, head)

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for k := range jobs * len(j.Sources) {
		group.Go(func() error {
			index := first*len(j.Sources) + k
			own := lattice.NewStream(coins, fmt.Sprint("fhe/input/", index))
			start := len(head) + k*size
			j.encrypt(stream[start:start:start+size], secret, own, index)
			return nil
		})
	}
	_ = group.Wait() // no goroutine returns an error
	return stream
}

// encrypt fills the capacity of dst with one ciphertext of the stream.
func (j *Job) encrypt(dst []byte, secret *scheme.Secret, coins *lattice.Stream, index int) {
	p := j.Program
	source := j.Sources[index%len(j.Sources)]
	job := index / len(j.Sources)
	chunk := job / p.Lanes
	if j.Graph.Approximate {
		secret.AppendReals(dst, coins, j.reals(source, chunk))
		return
	}
	lane := p.Set.Lane(p.Moduli()[job%p.Lanes])
	secret.AppendResidues(dst, coins, lane, j.residues(source, chunk, field{lane.Plain}))
}

// reals returns the CKKS slots of a source in one chunk. A mask is padded with zeros, and a
// column with its first row, which is known to be within every stated range.
func (j *Job) reals(source plan.Source, chunk int) []float64 {
	slots := make([]float64, j.Slots)
	for i := range slots {
		row := chunk*j.Slots + i
		switch {
		case source.Nodes == nil && row < j.Rows:
			slots[i] = source.Mask
		case source.Nodes != nil && row < j.Rows:
			slots[i] = j.Inputs[source.Nodes[0].Index].Real(row)
		case source.Nodes != nil:
			slots[i] = j.Inputs[source.Nodes[0].Index].Real(0)
		}
	}
	return slots
}

// residues returns the BGV slots of a source in one chunk, in [0, t). A column is padded
// with zeros, and the queries with the last one.
func (j *Job) residues(source plan.Source, chunk int, t field) []uint64 {
	slots := make([]uint64, j.Slots)
	if source.Nodes == nil {
		return slots
	}
	if j.Table.Present() {
		query := min(chunk, j.Rows-1)
		vector := graph.NewEvaluator[uint64](t, source.Nodes...).Row(j.leaves(t, query, nil, 0))
		copy(slots, vector)
		for n := scheme.Period(len(vector)); n < len(slots); n *= 2 {
			copy(slots[n:], slots[:n])
		}
		return slots
	}

	values := j.Inputs[source.Nodes[0].Index].Values[min(chunk*j.Slots, j.Rows):]
	for i, x := range values[:min(len(values), j.Slots)] {
		slots[i] = t.Remainder(x)
	}
	return slots
}

// leaves returns the residues of a row of the client's and a row of the table's. A
// negative row, and a nil table, are padding.
func (j *Job) leaves(t field, row int, table [][]int64, tableRow int) func(*graph.Node) uint64 {
	return func(n *graph.Node) uint64 {
		switch {
		case n.Op == graph.Input && row >= 0:
			return t.Remainder(j.Inputs[n.Index].Values[row])
		case n.Op == graph.Column && table != nil:
			return t.Remainder(table[n.Index][tableRow])
		}
		return 0
	}
}
