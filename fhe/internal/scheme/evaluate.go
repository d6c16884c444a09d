package scheme

import "github.com/argos/argos/internal/lattice"

// A Poly is one polynomial, as its NTT modulo each of a prefix of the primes.
type Poly [][]uint64

// A Ciphertext has two parts or, after a product, three. Operations return a new
// one and leave their operands alone, unless they say otherwise.
type Ciphertext []Poly

// Primes returns the number of primes that remain.
func (c Ciphertext) Primes() int { return len(c[0]) }

func (s *Set) ciphertext(parts, primes int) Ciphertext {
	c := make(Ciphertext, parts)
	for i := range c {
		c[i] = s.NewPoly(primes)
	}
	return c
}

// A Constant is the integer Mantissa·2^Shift.
type Constant struct {
	Mantissa int64
	Shift    uint8
}

// Residue returns c modulo the ring's prime, in [0, q).
func (c Constant) Residue(r *lattice.Ring) uint64 {
	x := r.Residue(c.Mantissa % int64(r.Q()))
	if c.Shift != 0 {
		x = r.Product(x, r.Pow(2, uint64(c.Shift)))
	}
	return x
}

// Combine returns constant + Σ weights[k]·terms[k], modulo the first primes.
func (l *Lane) Combine(primes int, terms []Ciphertext, weights []Constant, constant Constant) Ciphertext {
	parts := 2
	for _, c := range terms {
		parts = max(parts, len(c))
	}
	out := l.ciphertext(parts, primes)
	for i, r := range l.rings[:primes] {
		for p := range out {
			var offset uint64
			if p == 0 && constant.Mantissa != 0 {
				offset = r.Product(constant.Residue(r), r.Inverse(l.T))
			}
			dst := out[p][i]
			Fill(dst, offset)
			for k, c := range terms {
				if p < len(c) {
					r.MulScalarAdd(dst, c[p][i], weights[k].Residue(r))
				}
			}
		}
	}
	return out
}

// Fill sets every element of dst, which must not be empty, to x.
func Fill(dst []uint64, x uint64) {
	dst[0] = x
	for n := 1; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Clone returns a copy of c.
func (s *Set) Clone(c Ciphertext) Ciphertext {
	out := s.ciphertext(len(c), c.Primes())
	for p := range c {
		for i := range c[p] {
			copy(out[p][i], c[p][i])
		}
	}
	return out
}

// AddTo adds c to total, which has the same shape.
func (s *Set) AddTo(total, c Ciphertext) {
	for p := range c {
		s.add(total[p], c[p])
	}
}

func (s *Set) add(total, p Poly) {
	for i := range total {
		s.rings[i].Add(total[i], total[i], p[i])
	}
}

// Multiply returns the three-part product of two-part ciphertexts with equally many primes.
func (l *Lane) Multiply(a, b Ciphertext) Ciphertext {
	out := l.ciphertext(3, a.Primes())
	scaled := l.NewPoly(2) // t·a: each operand stands for v/t, and so must the product
	for i, r := range l.rings[:a.Primes()] {
		r.MulScalar(scaled[0], a[0][i], l.T)
		r.MulScalar(scaled[1], a[1][i], l.T)
		r.Tensor(out[0][i], out[1][i], out[2][i], scaled[0], scaled[1], b[0][i], b[1][i])
	}
	l.Release(scaled)
	return out
}

// Rescale divides c by its last prime, with rounding, and drops that prime.
func (s *Set) Rescale(c Ciphertext) Ciphertext {
	out := make(Ciphertext, len(c))
	for p := range c {
		out[p] = s.divide(c[p], s.rings[c.Primes()-1])
	}
	return out
}

// divide rounds p to a multiple of the prime of its last limb, and divides by it.
func (s *Set) divide(p Poly, last *lattice.Ring) Poly {
	out := s.NewPoly(len(p) - 1)
	remainder := s.NewPoly(1)
	last.INTT(remainder[0], p[len(out)])
	for i, dst := range out {
		r := s.rings[i]
		r.Lift(dst, remainder[0], last)
		r.NTT(dst, dst)
		r.Sub(dst, p[i], dst)
		r.MulScalar(dst, dst, r.Inverse(last.Q()%r.Q()))
	}
	s.Release(remainder)
	return out
}

// Relinearize turns a three-part ciphertext into one of two parts.
func (s *Set) Relinearize(c Ciphertext, keys Keys) Ciphertext {
	out := s.switchKey(c[2], keys[Relinearization])
	s.AddTo(out, c[:2])
	return out
}

// rotate moves each half of the slots of a two-part ciphertext left by its key's step.
func (s *Set) rotate(c Ciphertext, key *Key) Ciphertext {
	moved := Ciphertext{s.permute(c[0], key.permutation), s.permute(c[1], key.permutation)}
	out := s.switchKey(moved[1], key)
	s.add(out[0], moved[0])
	s.Release(moved...)
	return out
}

func (s *Set) permute(p Poly, index []uint32) Poly {
	out := s.NewPoly(len(p))
	for i, src := range p {
		s.rings[i].Permute(out[i], src, index)
	}
	return out
}

// switchKey returns an encryption of p times the key's source. The digits of p are
// its centred residues.
func (s *Set) switchKey(p Poly, key *Key) Ciphertext {
	primes := len(p)
	digits := s.NewPoly(primes)
	for i := range p {
		s.rings[i].INTT(digits[i], p[i])
	}

	// The inner product of the digits and the key, modulo each prime and the special one.
	lifted := s.NewPoly(primes)
	wide := s.ciphertext(2, primes+1)
	column := make([][]uint64, primes)
	for j, r := range s.extended(primes) {
		for i := range p {
			if i == j {
				column[i] = p[i] // modulo its own prime, a digit is p's limb
				continue
			}
			r.Lift(lifted[i], digits[i], s.rings[i])
			r.NTT(lifted[i], lifted[i])
			column[i] = lifted[i]
		}
		limb := key.limbs[j]
		if j == primes {
			limb = key.limbs[len(key.limbs)-1] // the key may have more primes than p
		}
		r.Dot2(wide[0][j], wide[1][j], limb.b[:primes], limb.a[:primes], column)
	}

	out := Ciphertext{s.divide(wide[0], s.special), s.divide(wide[1], s.special)}
	s.Release(digits, lifted, wide[0], wide[1])
	return out
}
