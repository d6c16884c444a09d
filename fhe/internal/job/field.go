package job

import (
	"math/big"

	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/internal/lattice"
)

// A field is a [graph.Field] modulo a plaintext prime, which never divides the client's data.
type field struct{ *lattice.Ring }

func (j *Job) field(lane int) field { return field{j.Program.Set.Lane(j.Program.Moduli()[lane]).Plain} }

// Of returns the residue of one of the circuit's constants.
func (f field) Of(x *big.Rat) uint64 { return graph.Modulo(f.Q()).Of(x) }

// MulAdd returns a·b + c in [0, t), for a, b and c in [0, t).
func (f field) MulAdd(a, b, c uint64) uint64 { return f.UnsignedRemainder(f.Product(a, b) + c) }
