// Package program is the compiled circuit that a client sends and an enclave runs:
// its encoding, its checks and its cost. A client calls [Program.Marshal]. An enclave calls
// [Parse] and then [Program.Check], and can run whatever they accept within its limits.
// docs/spec/fhe.md specifies the bytes.
//
// A program says exactly what to do with each ciphertext. The enclave checks that the
// steps fit together and what they cost. Whether the result will decrypt is the
// concern of the client, which wrote the program.
package program

import "github.com/argos/argos/fhe/internal/scheme"

// The statement of an FHE enclave names these.
const (
	Application = "fhe"
	Scheme      = "rlwe/1"
)

// An Op is the kind of a [Step].
type Op uint8

const (
	Load        Op = 1 + iota // the input, or the table's column, numbered Index
	Combine                   // Constant + Σ Weights[k]·Args[k]
	Multiply                  // Args[0]·Args[1]
	Relinearize               // Args[0], in two parts
	Rescale                   // Args[0], divided by its last prime
	Matrix                    // Columns times the vector in Args[0]
	AddColumn                 // Args[0] + Columns[0]
)

// A Step computes one value from earlier ones.
type Step struct {
	Op       Op
	Index    int
	Primes   int                 // that a Combine of ciphertexts keeps
	Args     []int               // earlier steps of the same list
	Columns  []int               // steps of Program.Plain
	Weights  [][]scheme.Constant // by lane, then by argument
	Constant []scheme.Constant   // by lane
}

// An Output is a step whose value goes back to the client: slot by slot, or as the
// sum over all rows.
type Output struct {
	Step int
	Sum  bool
}

// A Program runs once for each job: one chunk of inputs in one lane. With a table, a
// chunk is one query, and the steps run for each block of N rows of the table.
type Program struct {
	Set        *scheme.Set
	Primes     int    // of an input
	PlainWidth int    // of the plaintext primes; 0 for CKKS
	Lanes      int    // how many plaintext primes
	Inputs     int    // ciphertexts in a job
	Plain      []Step // Load, Combine and Multiply on the table, unencrypted
	Steps      []Step
	Outputs    []Output
}

// Moduli returns each lane's plaintext modulus.
func (p *Program) Moduli() []uint64 {
	if p.PlainWidth == 0 {
		return []uint64{1}
	}
	return scheme.PlainPrimes(p.PlainWidth)[:p.Lanes]
}

// A Table is the size of the server's table. It is zero when there is none.
type Table struct{ Rows, Columns int }

// Blocks returns how often a job runs the steps.
func (t Table) Blocks(set *scheme.Set) int { return max(1, (t.Rows+set.N()-1)/set.N()) }

// Present reports whether there is a table.
func (t Table) Present() bool { return t.Columns > 0 }
