// Command _asm generates package kernel's assembly. Run it with go generate there.
//
// One kernel is written once, and made for each instruction set, size of cell and number of vectors.
package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These repeat package kernel's constants and the layout of its types.
const (
	n          = 2048
	lowBits    = 11
	carrySteps = 32
	groupSize  = 32
	limbSize   = 2 * groupSize
	sumSize    = 128
	highOffset = 64
	cacheLine  = 64
)

// A machine is an instruction set.
type machine struct {
	name     string
	lanes    int // 16-bit values in a register
	columns  int // in a tile: as many as leave registers for two vectors' sums
	register func() reg.VecVirtual
	// multiplyAdd adds the products of a's and b's values, in pairs, to the 32-bit lanes of sum.
	multiplyAdd func(a, b, sum reg.VecVirtual)
}

func main() {
	ConstraintExpr("amd64,!purego")
	avx2 := machine{name: "AVX2", lanes: 16, columns: 2, register: YMM}
	avx2.multiplyAdd = func(a, b, sum reg.VecVirtual) {
		product := YMM()
		VPMADDWD(a, b, product)
		VPADDD(product, sum, sum)
	}
	avx512 := machine{name: "AVX512", lanes: 32, columns: 4, register: ZMM}
	avx512.multiplyAdd = func(a, b, sum reg.VecVirtual) { VPDPWSSD(a, b, sum) }

	for _, m := range []machine{avx2, avx512} {
		for cellSize := 1; cellSize <= 2; cellSize++ {
			for vectors := 1; vectors <= 2; vectors++ {
				(&tile{machine: m, cellSize: cellSize, count: vectors}).generate()
			}
		}
	}
	Generate()
}

// A tile is the kernel that multiplies a few columns by one or two vectors.
type tile struct {
	machine
	cellSize, count int

	cells, ahead, stride reg.Register
	vectors              []reg.Register
	sums                 [][][3]reg.VecVirtual // by vector, column and limb
}

func (t *tile) generate() {
	TEXT(fmt.Sprintf("tile%dx%d%s", 8*t.cellSize, t.count, t.name), NOSPLIT,
		"func(sums0, sums1 *uint32, vector0, vector1 *int16, cells *byte, ahead, share int)")
	Pragma("noescape")
	t.loadArguments()
	t.loadSums()

	runs, groups := GP32(), GP32()
	MOVL(U32(n/t.lanes/carrySteps), runs)
	Label("run")
	MOVL(U32(carrySteps*t.lanes/groupSize), groups)
	Label("group")
	t.group()
	DECL(groups)
	JNZ(LabelRef("group"))
	t.carry()
	DECL(runs)
	JNZ(LabelRef("run"))

	t.storeSums()
	VZEROUPPER()
	RET()
}

// prefetches returns how many cache lines a step asks for.
func (t *tile) prefetches() int { return max(1, t.columns*t.lanes*t.cellSize/cacheLine) }

func (t *tile) loadArguments() {
	t.cells = Load(Param("cells"), GP64())
	t.ahead = Load(Param("ahead"), GP64())
	ADDQ(t.cells, t.ahead)
	t.stride = Load(Param("share"), GP64())
	SHRQ(U8(bits.TrailingZeros(uint(n/t.lanes*t.prefetches()))), t.stride)
	for v := range t.count {
		t.vectors = append(t.vectors, Load(Param(fmt.Sprint("vector", v)), GP64()))
	}
}

func (t *tile) loadSums() {
	t.sums = make([][][3]reg.VecVirtual, t.count)
	for v := range t.sums {
		at := Mem{Base: Load(Param(fmt.Sprint("sums", v)), GP64())}
		for c := range t.columns {
			low, middle, high := t.register(), t.register(), t.register()
			VMOVUPS(at.Offset(c*sumSize), low)
			VMOVUPS(at.Offset(c*sumSize+highOffset), middle)
			VXORPS(high, high, high)
			t.sums[v] = append(t.sums[v], [3]reg.VecVirtual{low, middle, high})
		}
	}
}

// group takes one group of each vector.
func (t *tile) group() {
	for first := 0; first < groupSize; first += t.lanes {
		t.step(first)
	}
	ADDQ(U8(groupSize*t.cellSize), t.cells)
	for _, vector := range t.vectors {
		ADDQ(U32(3*limbSize), vector)
	}
}

// step takes one register of each column, from a place in the group on.
func (t *tile) step(first int) {
	for range t.prefetches() {
		PREFETCHT0(Mem{Base: t.ahead})
		ADDQ(t.stride, t.ahead)
	}

	cells := make([]reg.VecVirtual, t.columns)
	for c := range cells {
		cells[c] = t.register()
		at := Mem{Base: t.cells, Disp: (c*n + first) * t.cellSize}
		if t.cellSize == 1 {
			VPMOVSXBW(at, cells[c])
		} else {
			VMOVUPS(at, cells[c])
		}
	}

	for v, vector := range t.vectors {
		for i := range 3 {
			limb := t.register()
			VMOVUPS(Mem{Base: vector, Disp: i*limbSize + 2*first}, limb)
			for c := range cells {
				t.multiplyAdd(limb, cells[c], t.sums[v][c][i])
			}
		}
	}
}

// carry moves all but the last lowBits of each low sum into the middle one.
func (t *tile) carry() {
	for _, columns := range t.sums {
		for _, sum := range columns {
			carried := t.register()
			VPSRAD(U8(lowBits), sum[0], carried)
			VPADDD(carried, sum[1], sum[1])
			VPSLLD(U8(32-lowBits), sum[0], sum[0])
			VPSRLD(U8(32-lowBits), sum[0], sum[0])
		}
	}
}

func (t *tile) storeSums() {
	for v, columns := range t.sums {
		at := Mem{Base: Load(Param(fmt.Sprint("sums", v)), GP64())}
		for c, sum := range columns {
			VPSLLD(U8(16), sum[2], sum[2])
			VPADDD(sum[2], sum[1], sum[1])
			VMOVUPS(sum[0], at.Offset(c*sumSize))
			VMOVUPS(sum[1], at.Offset(c*sumSize+highOffset))
		}
	}
}
