package inference

// A packing places a batch of rows in one ciphertext, and finds their outputs in the results.
type packing interface {
	// capacity counts the rows of a full batch.
	capacity() int
	// pack returns the polynomial for a batch's features.
	pack(rows [][]float64) []int64
	// results counts the ciphertexts that answer one batch.
	results() int
	// positions lists the coefficients of a result that carry the outputs of that many rows.
	// A reply has no others.
	positions(rows int) []int
	// unpack returns the outputs of each row, from those coefficients of each result.
	unpack(results [][]int64, rows int) [][]float64
}

// A coefficientPacking puts the features of row r at X^(r·inputs) and up. An output's
// weights stand in reverse order, so their product with the batch has that row's output at
// the place of its last feature.
type coefficientPacking struct {
	set             *parameterSet
	inputs, outputs int
}

func (p coefficientPacking) capacity() int { return p.set.n() / p.inputs }
func (p coefficientPacking) results() int  { return p.outputs }

func (p coefficientPacking) pack(rows [][]float64) []int64 {
	scale := p.set.scale()
	coefficients := make([]int64, p.set.n())
	for r, row := range rows {
		for j, x := range row {
			coefficients[r*p.inputs+j] = round(x * scale)
		}
	}
	return coefficients
}

func (p coefficientPacking) positions(rows int) []int {
	positions := make([]int, rows)
	for r := range positions {
		positions[r] = (r+1)*p.inputs - 1
	}
	return positions
}

func (p coefficientPacking) unpack(results [][]int64, rows int) [][]float64 {
	unit := 1 / p.set.outputScale()
	outputs := make([][]float64, rows)
	for r := range outputs {
		for _, result := range results {
			outputs[r] = append(outputs[r], float64(result[r])*unit)
		}
	}
	return outputs
}

// A slotPacking puts value j of row r in slot j·stride + r, and repeats a layer's values
// until the slots are full. Rotating by stride slots then turns every row's values in a
// circle, and never mixes rows.
//
// The first half of the features are real parts, and the second half imaginary ones,
// which halves the first matrix.
type slotPacking struct {
	set    *parameterSet
	stride int
	// inputPeriod and outputPeriod are the values after which a row's repeat.
	inputPeriod, outputPeriod int
	outputs                   int
}

func (p slotPacking) capacity() int { return p.stride }
func (p slotPacking) results() int  { return 1 }

// width counts the slots of one row.
func (p slotPacking) width() int { return p.set.n() / 2 / p.stride }

// spread returns the polynomial with scale·value(j) in position j of the first rows, and
// zero in the other rows.
func (p slotPacking) spread(rows int, scale float64, value func(j int) complex128) []int64 {
	slots := make([]complex128, p.set.n()/2)
	for j := range p.width() {
		v := value(j)
		for r := range rows {
			slots[j*p.stride+r] = v
		}
	}
	return p.set.slots.encode(slots, scale)
}

func (p slotPacking) pack(rows [][]float64) []int64 {
	slots := make([]complex128, p.set.n()/2)
	for r, row := range rows {
		for j := range p.width() {
			k := j % p.inputPeriod
			slots[j*p.stride+r] = complex(orZero(row, k), orZero(row, k+p.inputPeriod))
		}
	}
	return p.set.slots.encode(slots, p.set.scale())
}

// positions returns every so-manyth coefficient. Those alone are the polynomial whose slots
// are the averages over all repeats of the outputs. So leaving the others out both adds up
// the last matrix's partial sums, and hides them.
func (p slotPacking) positions(int) []int {
	gap := p.width() / p.outputPeriod
	positions := make([]int, p.set.n()/gap)
	for i := range positions {
		positions[i] = i * gap
	}
	return positions
}

func (p slotPacking) unpack(results [][]int64, rows int) [][]float64 {
	coefficients := make([]int64, p.set.n())
	for i, at := range p.positions(rows) {
		coefficients[at] = results[0][i]
	}
	slots := p.set.slots.decode(coefficients, p.set.outputScale())

	outputs := make([][]float64, rows)
	for r := range outputs {
		for j := range p.outputs {
			outputs[r] = append(outputs[r], slots[j*p.stride+r])
		}
	}
	return outputs
}

// orZero returns values[i], or zero past the end.
func orZero(values []float64, i int) float64 {
	if i < len(values) {
		return values[i]
	}
	return 0
}
