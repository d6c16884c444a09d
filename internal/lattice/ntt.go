package lattice

// NTT writes the negacyclic transform of src to dst, in lattigo's order: dst[i] is src at
// ψ^(2·reverse(i)+1). Inputs may be as large as 2q-1.
func (r *Ring) NTT(dst, src []uint64) {
	sameLength(r.n, dst, src)
	if !r.nttVector(dst, src) {
		r.sub.NTT(src, dst)
	}
}

// INTT undoes [Ring.NTT]. Inputs may be as large as 2q-1.
func (r *Ring) INTT(dst, src []uint64) {
	sameLength(r.n, dst, src)
	if !r.inttVector(dst, src) {
		r.sub.INTT(src, dst)
	}
}
