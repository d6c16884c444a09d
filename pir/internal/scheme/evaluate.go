package scheme

import (
	"sync"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
)

// An Evaluation is the server's work on one query: [Expand], then a scan, then [Evaluation.Fold].
type Evaluation struct {
	// Slots starts with a ciphertext for each row after Expand. The scan replaces them with one for
	// each plane of each column, that of plane p and column c in slot p·Columns + c.
	Slots []Ciphertext

	shape Shape
	keys  *Keys
	// bits has an RGSW ciphertext for each bit m of the column: m·s, then m, under the fold gadget.
	bits []gadgetCiphertext
}

// polyStride leaves a cache line after each polynomial. A scan reads the same place in all of them,
// which would otherwise fall in one cache set.
const polyStride = N + 8

func (s Shape) slots() int { return max(s.Rows, s.Columns*s.Planes) }

// ScratchSize returns the bytes of memory that an evaluation needs.
func (s Shape) ScratchSize() int { return (s.slots() + 2*foldDigits*s.folds()) * 2 * polyStride * 8 }

// subtreeLevels is how many levels of expansion or folding make one task for a core.
const subtreeLevels = 4

// Expand starts to evaluate a query, in scratch memory that stays in use until Fold returns. Every
// bit pattern is a valid query.
func Expand(shape Shape, keys *Keys, query *[QuerySize]byte, scratch []uint64) *Evaluation {
	take := func(count int) [][]uint64 {
		polys := make([][]uint64, count)
		for i := range polys {
			polys[i], scratch = scratch[:N], scratch[polyStride:]
		}
		return polys
	}
	e := &Evaluation{shape: shape, keys: keys, Slots: make([]Ciphertext, shape.slots())}
	polys := take(2 * len(e.Slots))
	for i := range e.Slots {
		e.Slots[i] = Ciphertext{polys[2*i], polys[2*i+1]}
	}
	for range shape.folds() {
		e.bits = append(e.bits, gadgetCiphertext{take(2 * foldDigits), take(2 * foldDigits)})
	}

	r, root := Ring(), e.Slots[0]
	lattice.NewStream(lattice.Seed(query[:]), queryLabel).Uniform(r, root.A)
	unpackRounded(root.B, query[lattice.SeedSize:], queryBits)
	r.NTT(root.B, root.B)
	withWorkspace(func(w *workspace) { e.expand(w, 0, 0, subtreeLevels) })
	parallel.For(1<<subtreeLevels, func(task int) {
		// The rows' subtrees are the larger ones, so they go first.
		first := 2*task%(1<<subtreeLevels) + 2*task>>subtreeLevels
		if shape.uses(first) {
			withWorkspace(func(w *workspace) { e.expand(w, subtreeLevels, first, levels) })
		}
	})
	return e
}

// at returns where the value at a position of the query ends up, and its ancestors before it.
func (e *Evaluation) at(position int) Ciphertext {
	i := position / 2
	if position%2 == 0 {
		return e.Slots[i]
	}
	return e.bits[i/foldDigits].row(foldDigits + i%foldDigits)
}

func (g gadgetCiphertext) row(i int) Ciphertext { return Ciphertext{g.a[i], g.b[i]} }

// expand takes the node that holds the positions ≡ first mod 2^level down to level end.
func (e *Evaluation) expand(w *workspace, level, first, end int) {
	if level == levels && first%2 == 1 {
		i := first / 2
		w.timesSecret(e.bits[i/foldDigits].row(i%foldDigits), e.at(first), e.keys)
	}
	if level == end {
		return
	}
	if e.shape.splits(level, first) {
		w.split(e.at(first), e.at(first+1<<level), level, e.keys)
		e.expand(w, level+1, first+1<<level, end)
	}
	e.expand(w, level+1, first, end)
}

// Fold picks the query's column from the scanned slots, and writes the reply to dst, which has
// [Shape.ReplySize] bytes.
func (e *Evaluation) Fold(dst []byte) {
	columns := e.shape.Columns
	for level := 0; level < len(e.bits); level += subtreeLevels {
		height := min(level+subtreeLevels, len(e.bits))
		subtrees := (columns-1)>>height + 1
		parallel.For(e.shape.Planes*subtrees, func(task int) {
			plane := e.Slots[task/subtrees*columns:][:columns]
			withWorkspace(func(w *workspace) { e.fold(w, plane[task%subtrees<<height:], level, height) })
		})
	}
	r := Ring()
	for plane := range e.shape.Planes {
		c := e.Slots[plane*columns]
		r.INTT(c.A, c.A)
		r.INTT(c.B, c.B)
		r.Compress(c.A, c.A, replyABits)
		r.Compress(c.B, c.B, replyBBits)
		out := dst[plane*PlaneReplySize:][:0]
		lattice.AppendPacked(lattice.AppendPacked(out, c.A, replyABits), c.B, replyBBits)
	}
}

// fold leaves in columns[0] the chosen one of the first 2^height, whose bits below done are folded
// already. The last subtree may be incomplete.
func (e *Evaluation) fold(w *workspace, columns []Ciphertext, done, height int) {
	if height == done {
		return
	}
	e.fold(w, columns, done, height-1)
	if half := 1 << (height - 1); half < len(columns) {
		e.fold(w, columns[half:], done, height-1)
		w.choose(columns[0], columns[half], e.bits[height-1])
	}
}

// A workspace is one core's temporary polynomials.
type workspace struct {
	digits [][]uint64
	t      []uint64
	sum    Ciphertext
}

var workspaces = sync.Pool{New: func() any {
	polys := Ring().NewPolys(3 + maxDigits)
	return &workspace{t: polys[0], sum: Ciphertext{polys[1], polys[2]}, digits: polys[3:]}
}}

func withWorkspace(f func(*workspace)) {
	w := workspaces.Get().(*workspace)
	f(w)
	workspaces.Put(w)
}

// shifts has the NTT of X^(-2^j) for each level j.
var shifts = sync.OnceValue(func() [][]uint64 {
	polys := Ring().NewPolys(levels)
	for j, poly := range polys {
		poly[N-1<<j] = modulus - 1
		Ring().NTT(poly, poly)
	}
	return polys
})

// multiply sets dst to an encryption of x times the key's message. x is an NTT, and may be w.t.
func (w *workspace) multiply(dst Ciphertext, x []uint64, key gadgetCiphertext, g lattice.Gadget) {
	r := Ring()
	r.INTT(w.t, x)
	r.Decompose(w.digits, w.t, g)
	r.Dot2(dst.A, dst.B, key.a, key.b, w.digits[:g.Digits])
}

// split leaves c's even terms in c and its odd terms, moved down one place, in odd; both doubled.
func (w *workspace) split(c, odd Ciphertext, level int, keys *Keys) {
	r, image, index := Ring(), w.sum, automorphisms()[level]
	r.Permute(w.t, c.A, index)
	w.multiply(image, w.t, keys.levels[level], levelGadgets[level])
	r.Permute(w.t, c.B, index)
	r.Add(image.B, image.B, w.t)
	for _, part := range [][3][]uint64{{c.A, image.A, odd.A}, {c.B, image.B, odd.B}} {
		r.Sub(w.t, part[0], part[1])
		r.Add(part[0], part[0], part[1])
		r.Mul(part[2], w.t, shifts()[level])
	}
}

// timesSecret sets dst to an encryption of c's message times s, which is B·s + A·s².
func (w *workspace) timesSecret(dst, c Ciphertext, keys *Keys) {
	w.multiply(dst, c.A, keys.square, squareGadget)
	Ring().Add(dst.A, dst.A, c.B)
}

// choose sets zero to zero + bit·(one - zero).
func (w *workspace) choose(zero, one Ciphertext, bit gadgetCiphertext) {
	r := Ring()
	for i, part := range [][2][]uint64{{one.A, zero.A}, {one.B, zero.B}} {
		r.Sub(w.t, part[0], part[1])
		r.INTT(w.t, w.t)
		r.Decompose(w.digits[i*foldDigits:], w.t, foldGadget)
	}
	r.Dot2(w.sum.A, w.sum.B, bit.a, bit.b, w.digits[:2*foldDigits])
	r.Add(zero.A, zero.A, w.sum.A)
	r.Add(zero.B, zero.B, w.sum.B)
}
