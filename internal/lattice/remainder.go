package lattice

// UnsignedRemainder returns x mod q, for any x. Unlike the operator, it suits secrets: a hardware
// division's time can depend on its operands.
func (m *modulus) UnsignedRemainder(x uint64) uint64 { return fold(m.one.times(x, m.q), m.q) }

// Remainder is [Ring.UnsignedRemainder] for a signed x. The result is in [0, q).
func (m *modulus) Remainder(x int64) uint64 {
	// As an unsigned number, a negative x is 2^64 too large.
	excess := m.word.w & uint64(x>>63)
	return fold(m.UnsignedRemainder(uint64(x))+m.q-excess, m.q)
}
