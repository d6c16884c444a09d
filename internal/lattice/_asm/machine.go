package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// A constant is a row of the table that kernels take as their first argument. The order is that of
// Ring.constants in package lattice.
type constant int

const (
	cQ constant = iota
	cTwoQ
	cFourQ
	cShift      // the width of q, less one
	cCoShift    // 64 - cShift
	cBarrett    // ⌊2^(cShift+64) / q⌋
	cReciprocal // ⌊2^64 / q⌋
	cLow32
	cLow52
	cNegQ52       // 2^52 - q
	cCoShift52    // 52 - cShift
	cBarrett52    // cBarrett / 2^12
	cReciprocal52 // cReciprocal / 2^12
	cLimb         // 2^52 mod q, then its quotient
	cLimbQuotient
	cLimb2 // 2^104 mod q, then its quotient
	cLimb2Quotient
	cFloatQ
	cFloatInverse // 1/q
	cFloatRound   // 1.5 · 2^52: adding it rounds to an integer
	cFloatUnit    // 2^52: its mantissa holds an integer unchanged
	cFloatUnitQ   // 2^52 + q
)

// A machine emits AVX2 or AVX-512. Its methods return a new register and leave their operands alone.
// Only a last operand may be in memory.
type machine struct {
	name  string
	lanes int
	table Register
	held  map[constant]Register
}

func (m *machine) base() *machine { return m }
func (m *machine) is512() bool    { return m.lanes == 8 }
func (m *machine) bytes() int     { return 8 * m.lanes }

// begin opens a kernel. With AVX-512 the constants named stay in registers; AVX2 has none to spare.
func (m *machine) begin(name, parameters string, hold ...constant) {
	TEXT(name, NOSPLIT, fmt.Sprintf("func(c *uint64, %s)", parameters))
	Pragma("noescape")
	m.table = argument("c")
	m.held = map[constant]Register{}
	for _, c := range hold {
		if m.is512() && m.held[c] == nil {
			m.held[c] = m.load(m.constant(c))
		}
	}
}

func end() {
	VZEROUPPER()
	RET()
}

func argument(name string) Register { return Load(Param(name), GP64()) }

func duplicate(r Register) Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// repeat emits a loop that runs while count, less step a turn, stays positive. It runs at least once.
func repeat(label string, count Register, step int, body func()) {
	Label(label)
	body()
	SUBQ(U32(step), count)
	JG(LabelRef(label))
}

func advance(bytes int, pointers ...Register) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p)
	}
}

func (m *machine) constant(c constant) Op {
	if r := m.held[c]; r != nil {
		return r
	}
	return Mem{Base: m.table, Disp: 64 * int(c)}
}

func (m *machine) vector() VecVirtual {
	if m.is512() {
		return ZMM()
	}
	return YMM()
}

// load also copies a register, for instructions that overwrite an operand.
func (m *machine) load(from Op) Register {
	v := m.vector()
	m.store(v, from)
	return v
}

func (m *machine) store(to, from Op) {
	if m.is512() {
		VMOVDQU64(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

func (m *machine) broadcast(from Op) Register {
	v := m.vector()
	VPBROADCASTQ(from, v)
	return v
}

func (m *machine) broadcastArgument(name string) Register {
	slot, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return m.broadcast(slot.Addr)
}

// repeated loads count words and repeats them across a vector.
func (m *machine) repeated(from Mem, count int) Register {
	v := m.vector()
	switch {
	case count == 1:
		VPBROADCASTQ(from, v)
	case count == m.lanes:
		m.store(v, from)
	case !m.is512():
		VBROADCASTI128(from, v)
	case count == 2:
		VBROADCASTI64X2(from, v)
	default:
		VBROADCASTI64X4(from, v)
	}
	return v
}

func (m *machine) zero() Register {
	v := m.vector()
	if !m.is512() {
		VPXOR(v, v, v)
		return v
	}
	xor, err := x86.VPXORQ(v, v, v)
	if err != nil {
		panic(err)
	}
	xor.CancellingInputs = true // or avo keeps v alive from the start of the function
	Instruction(xor)
	return v
}

func (m *machine) apply(instruction func(...Op), a Register, b Op) Register {
	v := m.vector()
	instruction(b, a, v)
	return v
}

// plain adapts an instruction that has no masked form.
func plain(instruction func(a, b, c Op)) func(...Op) {
	return func(ops ...Op) { instruction(ops[0], ops[1], ops[2]) }
}

func (m *machine) either(avx512 func(...Op), avx2 func(a, b, c Op)) func(...Op) {
	if m.is512() {
		return avx512
	}
	return plain(avx2)
}

func (m *machine) add(a Register, b Op) Register   { return m.apply(VPADDQ, a, b) }
func (m *machine) sub(a Register, b Op) Register   { return m.apply(VPSUBQ, a, b) }
func (m *machine) mul32(a Register, b Op) Register { return m.apply(VPMULUDQ, a, b) }
func (m *machine) and(a Register, b Op) Register   { return m.apply(m.either(VPANDQ, VPAND), a, b) }
func (m *machine) or(a Register, b Op) Register    { return m.apply(m.either(VPORQ, VPOR), a, b) }
func (m *machine) shr(a Register, n int) Register  { return m.apply(VPSRLQ, a, U8(n)) }
func (m *machine) shl(a Register, n int) Register  { return m.apply(VPSLLQ, a, U8(n)) }

// fold maps [0, 2·bound) to [0, bound).
func (m *machine) fold(x Register, bound constant) Register {
	less := m.sub(x, m.constant(bound))
	if m.is512() {
		return m.apply(VPMINUQ, x, less)
	}
	VBLENDVPD(less, x, less, less)
	return less
}

func (m *machine) addMod(a Register, b Op) Register { return m.fold(m.add(a, b), cQ) }

var globals = map[string]Mem{}

// words returns a read-only table, which it emits once.
func words(name string, values ...uint64) Mem {
	if _, ok := globals[name]; !ok {
		globals[name] = GLOBL(name, RODATA|NOPTR)
		for i, v := range values {
			DATA(8*i, U64(v))
		}
	}
	return globals[name]
}
