package lattice

// NTT writes the negacyclic transform of src to dst, in lattigo's order: dst[i] is src at
// ψ^(2·reverse(i)+1). Inputs may be as large as 2q-1.
func (r *Ring) NTT(dst, src []uint64) {
	sameLength(r.n, dst, src)
	if !r.nttVector(dst, src) {
		r.nttGeneric(dst, src)
	}
}

// INTT undoes [Ring.NTT]. Inputs may be as large as 2q-1.
func (r *Ring) INTT(dst, src []uint64) {
	sameLength(r.n, dst, src)
	if !r.inttVector(dst, src) {
		r.inttGeneric(dst, src)
	}
}

// nttGeneric uses Harvey's butterflies, which keep values in [0, 4q).
func (r *Ring) nttGeneric(dst, src []uint64) {
	copy(dst, src)
	q := r.q
	for groups, half := 1, r.n/2; half > 1; groups, half = 2*groups, half/2 {
		for g, w := range r.forward[groups : 2*groups] {
			forwardButterflies(dst[2*g*half:][:half], dst[(2*g+1)*half:][:half], w, q)
		}
	}

	// The last stage also reduces.
	for g, w := range r.forward[r.n/2:] {
		pair := dst[2*g:][:2]
		x, y := fold(pair[0], 2*q), w.times(pair[1], q)
		pair[0], pair[1] = fold(fold(x+y, 2*q), q), fold(fold(x-y+2*q, 2*q), q)
	}
}

// The butterfly loops stay out of line, where their values fit in registers.
//
//go:noinline
func forwardButterflies(xs, ys []uint64, w factor, q uint64) {
	ys = ys[:len(xs)]
	for i := range xs {
		x, y := fold(xs[i], 2*q), w.times(ys[i], q)
		xs[i], ys[i] = x+y, x-y+2*q
	}
}

// inttGeneric keeps values in [0, 2q).
func (r *Ring) inttGeneric(dst, src []uint64) {
	q := r.q
	// The first stage also copies.
	for g, w := range r.inverse[r.n/2:] {
		x, y := src[2*g], src[2*g+1]
		dst[2*g], dst[2*g+1] = fold(x+y, 2*q), w.times(x-y+2*q, q)
	}

	for groups, half := r.n/4, 2; groups > 1; groups, half = groups/2, 2*half {
		for g, w := range r.inverse[groups : 2*groups] {
			inverseButterflies(dst[2*g*half:][:half], dst[(2*g+1)*half:][:half], w, q)
		}
	}

	// The last stage also divides by N, and reduces.
	scale, w := r.scale, r.lastInverse()
	xs, ys := dst[:r.n/2], dst[r.n/2:]
	for i, x := range xs {
		y := ys[i]
		xs[i], ys[i] = fold(scale.times(x+y, q), q), fold(w.times(x-y+2*q, q), q)
	}
}

// lastInverse is the last stage's twiddle factor with 1/N folded in.
func (r *Ring) lastInverse() factor { return r.factor(r.Product(r.inverse[1].w, r.scale.w)) }

//go:noinline
func inverseButterflies(xs, ys []uint64, w factor, q uint64) {
	ys = ys[:len(xs)]
	for i, x := range xs {
		y := ys[i]
		xs[i], ys[i] = fold(x+y, 2*q), w.times(x-y+2*q, q)
	}
}
