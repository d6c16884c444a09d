package job

import (
	"math/big"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
)

// outputs holds the values of the server's outputs, in the order of their positions.
type outputs struct {
	*Job
	residues [][][]uint64 // BGV: by output, then by lane
	reals    [][]float64  // CKKS: by output

	modulus *big.Int   // the product of the lanes' moduli
	basis   []*big.Int // 1 modulo its own lane's, and 0 modulo the others
	least   []*big.Int // of each output's range
}

func (j *Job) newOutputs() *outputs {
	o := &outputs{Job: j, reals: make([][]float64, len(j.Outputs))}
	if j.Graph.Approximate {
		return o
	}
	o.modulus, o.basis = crtBasis(j.Program.Moduli())
	for _, out := range j.Outputs {
		least := out.Node.Range().Lo
		if out.Sum {
			least = graph.Mul(least, graph.Int(int64(j.summed())))
		}
		o.least = append(o.least, least.Num())
		o.residues = append(o.residues, make([][]uint64, j.Program.Lanes))
	}
	return o
}

// crtBasis returns the product of the primes and, for the Chinese remainder theorem, a
// number for each that is 1 modulo it and 0 modulo the others.
func crtBasis(primes []uint64) (product *big.Int, basis []*big.Int) {
	product = big.NewInt(1)
	for _, t := range primes {
		product.Mul(product, new(big.Int).SetUint64(t))
	}
	for _, t := range primes {
		prime := new(big.Int).SetUint64(t)
		others := new(big.Int).Quo(product, prime)
		inverse := new(big.Int).ModInverse(others, prime)
		basis = append(basis, others.Mul(others, inverse))
	}
	return product, basis
}

// summed returns the number of rows in a sum, without the padding.
func (j *Job) summed() int {
	if j.Table.Present() {
		return j.Table.Rows
	}
	return j.Rows
}

func (o *outputs) nodes() (nodes []*graph.Node) {
	for _, out := range o.Outputs {
		nodes = append(nodes, out.Node)
	}
	return nodes
}

func (o *outputs) Size() finish.Position { return finish.Position{Row: o.Rows, TableRow: o.Table.Rows} }

func (o *outputs) Value(output int, at finish.Position) finish.Ball {
	sum := o.Outputs[output].Sum
	index := at.Row
	if o.Table.Present() && !sum {
		index = at.Row*o.Table.Rows + at.TableRow
	}
	if !o.Graph.Approximate {
		return finish.Ball{Mid: new(big.Rat).SetInt(o.reconstruct(output, index))}
	}

	opening := o.Openings[output]
	radius := opening.Error
	if sum {
		radius = opening.Error*float64(o.Rows) + opening.Padding
	}
	return finish.Ball{Mid: new(big.Rat).SetFloat64(o.reals[output][index]), Radius: radius}
}

// reconstruct returns the one integer in [least, least + modulus) that has a value's
// residues. The plan makes that interval cover the output's range.
func (o *outputs) reconstruct(output, index int) *big.Int {
	least := o.least[output]
	x := new(big.Int).Neg(least)
	term := new(big.Int)
	for lane, residues := range o.residues[output] {
		term.SetUint64(residues[index])
		x.Add(x, term.Mul(term, o.basis[lane]))
	}
	x.Mod(x, o.modulus)
	return x.Add(x, least)
}

// Plain computes the server's outputs without encryption, from the table's columns if
// there is a table.
func (j *Job) Plain(table [][]int64) finish.Source {
	o := j.newOutputs()
	if j.Graph.Approximate {
		o.computeReals()
		return o
	}
	for lane := range j.Program.Lanes {
		o.computeResidues(lane, table)
	}
	return o
}

func (o *outputs) computeReals() {
	e := graph.NewEvaluator[float64](graph.Reals{}, o.nodes()...)
	for row := range o.Rows {
		leaves := func(n *graph.Node) float64 { return o.Inputs[n.Index].Real(row) }
		for i, x := range e.Row(leaves) {
			if o.Outputs[i].Sum && row > 0 {
				o.reals[i][0] += x
			} else {
				o.reals[i] = append(o.reals[i], x)
			}
		}
	}
}

func (o *outputs) computeResidues(lane int, table [][]int64) {
	t := o.field(lane)
	e := graph.NewEvaluator[uint64](t, o.nodes()...)
	tableRows := max(o.Table.Rows, 1)
	for position := range o.Rows * tableRows {
		row, tableRow := position/tableRows, position%tableRows
		for i, x := range e.Row(o.leaves(t, row, table, tableRow)) {
			values := o.residues[i][lane]
			// The first row of a sum starts a value, and the others add to it.
			if o.Outputs[i].Sum && position%o.summed() > 0 {
				values[len(values)-1] = t.UnsignedRemainder(values[len(values)-1] + x)
			} else {
				o.residues[i][lane] = append(values, x)
			}
		}
	}
}
