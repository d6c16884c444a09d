package scheme

import "math/bits"

// Period returns how many slots a vector takes before it repeats: the least power of two
// that holds its length, which must be at least 1.
func Period(length int) int { return 1 << bits.Len(uint(length-1)) }

// Steps splits a period into the baby steps and giant steps of a matrix product.
func Steps(period int) (baby, giant int) {
	baby = 1 << (bits.Len(uint(period)) / 2)
	return baby, period / baby
}

// Rotations returns the steps of the keys that a product with this many columns needs.
func Rotations(columns int) []int {
	baby, giant := Steps(Period(columns))
	switch {
	case giant > 1:
		return []int{1, baby}
	case baby > 1:
		return []int{1}
	}
	return nil
}

// interpolate writes the polynomial whose slots hold N residues in [0, t).
func (l *Lane) interpolate(dst, slots []uint64) {
	for at, j := range l.slotAt {
		dst[at] = slots[j]
	}
	l.Plain.INTT(dst, dst)
}

// EncodeMatrix prepares columns of N residues in [0, t) for [Lane.MatrixProduct], as
// diagonals that are already rotated back by their giant steps. A single column also
// serves for [Lane.AddColumn].
func (l *Lane) EncodeMatrix(columns [][]uint64, primes int) []Poly {
	period := Period(len(columns))
	baby, _ := Steps(period)
	slots := l.NewPoly(baby)
	plain := l.NewPoly(1)
	defer l.Release(slots, plain)

	diagonals := make([]Poly, 0, period)
	for back := 0; back < period; back += baby {
		l.gatherDiagonals(slots, columns, back)
		for _, diagonal := range slots {
			l.interpolate(plain[0], diagonal)
			diagonals = append(diagonals, l.lift(plain[0], primes))
		}
	}
	return diagonals
}

// gatherDiagonals writes the slots of diagonal back+b to dst[b], with each half rotated
// right by back.
//
// Diagonal d has column k in the rows k − d, modulo the period. Those of one giant step
// are neighbours, so they are gathered together.
func (l *Lane) gatherDiagonals(dst, columns [][]uint64, back int) {
	n := l.N()
	half := n / 2
	period := Period(len(columns))
	for _, diagonal := range dst {
		clear(diagonal)
	}
	for k, column := range columns {
		for first := 0; first < n; first += period {
			for b, diagonal := range dst {
				// The period and half are powers of two, so the masks reduce modulo them.
				row := first + (k-back-b)&(period-1)
				slot := row&half | (row+back)&(half-1)
				diagonal[slot] = column[row]
			}
		}
	}
}

// lift takes a polynomial modulo t, centred, to its NTT modulo the first primes.
func (l *Lane) lift(plain []uint64, primes int) Poly {
	p := l.NewPoly(primes)
	for i, r := range l.rings[:primes] {
		r.Lift(p[i], plain, l.Plain)
		r.NTT(p[i], p[i])
	}
	return p
}

// AddColumn returns c plus an encoded column.
func (l *Lane) AddColumn(c Ciphertext, column Poly) Ciphertext {
	out := l.Clone(c)
	for i, r := range l.rings[:c.Primes()] {
		r.MulScalarAdd(out[0][i], column[i], r.Inverse(l.T))
	}
	return out
}

// MatrixProduct multiplies a matrix by the vector that a two-part ciphertext repeats
// in its slots. With one column, that is the product slot by slot. The giant steps
// follow Horner's rule, so two keys are enough for any width.
func (l *Lane) MatrixProduct(diagonals []Poly, vector Ciphertext, keys Keys) Ciphertext {
	baby, giant := Steps(len(diagonals))
	shifted := []Ciphertext{vector}
	for b := 1; b < baby; b++ {
		shifted = append(shifted, l.rotate(shifted[b-1], keys[1]))
	}

	var total Ciphertext
	c0, c1, plain := make([][]uint64, baby), make([][]uint64, baby), make([][]uint64, baby)
	for g := giant - 1; g >= 0; g-- {
		part := l.ciphertext(2, vector.Primes())
		for i, r := range l.rings[:vector.Primes()] {
			for b, c := range shifted {
				c0[b], c1[b] = c[0][i], c[1][i]
				plain[b] = diagonals[g*baby+b][i]
			}
			r.Dot2(part[0][i], part[1][i], c0, c1, plain)
		}
		if total != nil {
			moved := l.rotate(total, keys[baby])
			l.AddTo(part, moved)
			l.Release(total[0], total[1], moved[0], moved[1])
		}
		total = part
	}

	for _, c := range shifted[1:] {
		l.Release(c...)
	}
	return total
}
