// Package scheme is BGV and CKKS in residue form, over the rings of package lattice.
// A client picks one of [Sets], and encrypts and decrypts with [Set.NewSecret]. An enclave
// decodes with [Set.DecodeInput] and [Set.DecodeKey], which accept one encoding of each
// value, computes in a [Lane], and answers with [Set.AppendOutput].
//
// A ciphertext (c0, c1) under the secret s satisfies t·(c0 + c1·s) = v modulo its
// primes. In BGV, v is the message plus t times an error. In CKKS, t is 1 and v is
// the scaled message plus an error. With t on that side, dropping a prime is plain
// rounding and no key depends on t, so both schemes and every plaintext modulus
// share one evaluator and one format of keys.
//
// Nothing here tracks noise or scales. Package plan does, with the bounds of [Noise].
package scheme

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/argos/argos/internal/lattice"
)

// PrimeBits is the width of every ciphertext prime.
const PrimeBits = 48

// chain holds the largest 48-bit primes that are 1 modulo 2^16. A ciphertext uses
// a prefix of it.
var chain = [...]uint64{
	0xfffffffa0001, 0xfffffff00001, 0xffffffde0001, 0xffffffbb0001, 0xffffffb70001, 0xffffffb10001,
	0xffffff6a0001, 0xffffff670001, 0xffffff280001, 0xffffff150001, 0xffffff070001, 0xffffff060001,
	0xfffffed60001, 0xfffffec50001, 0xfffffec10001, 0xfffffebf0001, 0xfffffebc0001,
}

// special is the extra prime of key switching.
const special = 0xfffffea30001

// plainPrimes holds, for each width, the largest primes of that width that are 1
// modulo 2^16, as multiples of 2^16.
var plainPrimes = map[int][]uint32{
	20: {12},
	22: {57, 55, 42, 37},
	24: {253, 252, 250, 246, 228, 216, 208, 207, 202, 190, 177, 175, 172, 156, 153, 145},
	26: {1023, 1006, 993, 991, 988, 987, 975, 973, 972, 942, 922, 910, 898, 882, 873, 846},
	28: {4095, 4093, 4090, 4075, 4051, 4050, 4038, 4033, 4027, 4020, 4018, 4017, 3997, 3996, 3990, 3981},
	30: {
		16380, 16365, 16350, 16338, 16315, 16305, 16303, 16300,
		16263, 16258, 16246, 16227, 16225, 16221, 16218, 16213,
	},
	32: {
		65520, 65503, 65493, 65491, 65490, 65452, 65442, 65431,
		65427, 65410, 65403, 65400, 65391, 65382, 65370, 65358,
	},
	34: {
		262141, 262137, 262098, 262080, 262065, 262051, 262036, 262033,
		262017, 262012, 262005, 261973, 261955, 261948, 261946, 261925,
	},
	36: {
		1048560, 1048507, 1048485, 1048476, 1048465, 1048462, 1048453, 1048452,
		1048432, 1048431, 1048425, 1048420, 1048417, 1048413, 1048396, 1048380,
	},
}

// Prime returns the i-th ciphertext prime.
func Prime(i int) uint64 { return chain[i] }

// PlainWidths returns the widths of the plaintext primes, narrowest first.
func PlainWidths() []int { return slices.Sorted(maps.Keys(plainPrimes)) }

// PlainPrimes returns the plaintext primes of a width, largest first.
func PlainPrimes(width int) []uint64 {
	var primes []uint64
	for _, k := range plainPrimes[width] {
		primes = append(primes, uint64(k)<<16+1)
	}
	return primes
}

// A Set is a built-in parameter set with 128-bit security.
type Set struct {
	LogN      int
	MaxPrimes int  // of a ciphertext
	Switches  bool // whether the modulus has room for the special prime, and so for keys

	once    sync.Once
	rings   []*lattice.Ring
	special *lattice.Ring
	slotAt  []uint32 // the slot at each position of an NTT
	limbs   sync.Pool
}

// Sets are the built-in parameter sets, smallest first.
var Sets = []*Set{
	{LogN: 12, MaxPrimes: 2},
	{LogN: 13, MaxPrimes: 3, Switches: true},
	{LogN: 14, MaxPrimes: 8, Switches: true},
	{LogN: 15, MaxPrimes: 17, Switches: true},
}

// FindSet returns the set of degree 2^logN, if it allows that many primes.
func FindSet(logN, primes int) (*Set, error) {
	for _, s := range Sets {
		if s.LogN == logN && primes >= 1 && primes <= s.MaxPrimes {
			return s, nil
		}
	}
	return nil, fmt.Errorf("no built-in parameter set has degree 2^%d and %d primes", logN, primes)
}

// N returns the ring degree.
func (s *Set) N() int { return 1 << s.LogN }

// Name identifies the set for good.
func (s *Set) Name() string { return fmt.Sprintf("n%d-q48", s.N()) }

// LimbSize returns the encoded size of one polynomial modulo one prime.
func (s *Set) LimbSize() int { return lattice.PackedSize(s.N(), PrimeBits) }

// Ring returns the ring of the i-th ciphertext prime.
func (s *Set) Ring(i int) *lattice.Ring {
	s.once.Do(s.build)
	return s.rings[i]
}

// extended returns the rings of a ciphertext's primes, and then the special one.
func (s *Set) extended(primes int) []*lattice.Ring {
	s.once.Do(s.build)
	return append(s.rings[:primes:primes], s.special)
}

func (s *Set) build() {
	primes := slices.Clone(chain[:s.MaxPrimes])
	if s.Switches {
		primes = append(primes, special)
	}
	rings, err := lattice.NewRings(s.N(), primes...)
	if err != nil {
		panic(err) // the sets are constants
	}
	s.rings = rings[:s.MaxPrimes]
	if s.Switches {
		s.special = rings[s.MaxPrimes]
	}
	s.slotAt = s.slotOrder()
}

// slotOrder returns the slot at each position of an NTT. Slot j of the two halves is the
// value at ψ^(5^j) and at ψ^(-5^j), so that X → X^5 rotates each half by one.
func (s *Set) slotOrder() []uint32 {
	n := s.N()
	// An NTT holds the values at the odd powers of ψ, in bit-reversed order.
	position := func(exponent int) uint32 { return bits.Reverse32(uint32(exponent/2)) >> (32 - s.LogN) }

	slotAt := make([]uint32, n)
	exponent := 1 // 5^j, in [1, 2N)
	for j := range n / 2 {
		slotAt[position(exponent)] = uint32(j)
		slotAt[position(2*n-exponent)] = uint32(n/2 + j)
		exponent = exponent * 5 % (2 * n)
	}
	return slotAt
}

// limb returns a polynomial with arbitrary content.
func (s *Set) limb() []uint64 {
	if p, ok := s.limbs.Get().(*[]uint64); ok {
		return *p
	}
	return lattice.Aligned(s.N())
}

// NewPoly returns that many limbs, with arbitrary content.
func (s *Set) NewPoly(primes int) Poly {
	p := make(Poly, primes)
	for i := range p {
		p[i] = s.limb()
	}
	return p
}

// Release recycles polynomials, which must not be used again.
func (s *Set) Release(polys ...Poly) {
	for _, p := range polys {
		for _, limb := range p {
			s.limbs.Put(&limb)
		}
	}
}

// A Lane is a parameter set with one plaintext modulus. It is safe for concurrent use.
type Lane struct {
	*Set
	T     uint64        // 1 for CKKS
	Plain *lattice.Ring // modulo T; nil for CKKS
}

type laneKey struct {
	set *Set
	t   uint64
}

// lanes keeps the recent lanes, whose rings take time to build.
var lanes, _ = lru.New[laneKey, *Lane](48)

// Lane returns the lane of t, which is 1 or one of [PlainPrimes].
func (s *Set) Lane(t uint64) *Lane {
	if l, ok := lanes.Get(laneKey{s, t}); ok {
		return l
	}
	s.once.Do(s.build)
	l := &Lane{Set: s, T: t}
	if t != 1 {
		plain, err := lattice.NewRing(s.N(), t)
		if err != nil {
			panic(err) // the primes are constants
		}
		l.Plain = plain
	}
	lanes.Add(laneKey{s, t}, l)
	return l
}
