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
	e := newEvaluation(shape, keys, scratch)

	r := Ring()
	root := e.Slots[0]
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

// newEvaluation lays the slots and the column's bits out in scratch.
func newEvaluation(shape Shape, keys *Keys, scratch []uint64) *Evaluation {
	take := func(count int) [][]uint64 {
		polys := make([][]uint64, count)
		for i := range polys {
			polys[i] = scratch[:N]
			scratch = scratch[polyStride:]
		}
		return polys
	}

	e := &Evaluation{shape: shape, keys: keys, Slots: make([]Ciphertext, shape.slots())}
	polys := take(2 * len(e.Slots))
	for i := range e.Slots {
		e.Slots[i] = Ciphertext{A: polys[2*i], B: polys[2*i+1]}
	}
	for range shape.folds() {
		e.bits = append(e.bits, gadgetCiphertext{a: take(2 * foldDigits), b: take(2 * foldDigits)})
	}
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
			subtree := plane[(task%subtrees)<<height:]
			withWorkspace(func(w *workspace) { e.fold(w, subtree, level, height) })
		})
	}
	for plane := range e.shape.Planes {
		writeReply(dst[plane*PlaneReplySize:], e.Slots[plane*columns])
	}
}

// writeReply rounds one plane's ciphertext, which it overwrites, into the start of dst.
func writeReply(dst []byte, c Ciphertext) {
	r := Ring()
	r.INTT(c.A, c.A)
	r.INTT(c.B, c.B)
	r.Compress(c.A, c.A, replyABits)
	r.Compress(c.B, c.B, replyBBits)
	dst = lattice.AppendPacked(dst[:0], c.A, replyABits)
	lattice.AppendPacked(dst, c.B, replyBBits)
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
	r := Ring()
	index := automorphisms()[level]
	image := w.sum
	r.Permute(w.t, c.A, index)
	w.multiply(image, w.t, keys.levels[level], levelGadgets[level])
	r.Permute(w.t, c.B, index)
	r.Add(image.B, image.B, w.t)

	w.splitPoly(c.A, odd.A, image.A, level)
	w.splitPoly(c.B, odd.B, image.B, level)
}

// splitPoly sets x to x + image, and odd to (x - image)·X^(-2^level).
func (w *workspace) splitPoly(x, odd, image []uint64, level int) {
	r := Ring()
	r.Sub(w.t, x, image)
	r.Add(x, x, image)
	r.Mul(odd, w.t, shifts()[level])
}

// timesSecret sets dst to an encryption of c's message times s, which is B·s + A·s².
func (w *workspace) timesSecret(dst, c Ciphertext, keys *Keys) {
	w.multiply(dst, c.A, keys.square, squareGadget)
	Ring().Add(dst.A, dst.A, c.B)
}

// choose sets zero to zero + bit·(one - zero).
func (w *workspace) choose(zero, one Ciphertext, bit gadgetCiphertext) {
	r := Ring()
	w.decomposeDifference(w.digits, one.A, zero.A)
	w.decomposeDifference(w.digits[foldDigits:], one.B, zero.B)
	r.Dot2(w.sum.A, w.sum.B, bit.a, bit.b, w.digits[:2*foldDigits])
	r.Add(zero.A, zero.A, w.sum.A)
	r.Add(zero.B, zero.B, w.sum.B)
}

// decomposeDifference writes the digits of x - y under the fold gadget.
func (w *workspace) decomposeDifference(digits [][]uint64, x, y []uint64) {
	r := Ring()
	r.Sub(w.t, x, y)
	r.INTT(w.t, w.t)
	r.Decompose(digits, w.t, foldGadget)
}
