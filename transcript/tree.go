package transcript

import "github.com/transparency-dev/merkle/rfc6962"

// A Tree is the RFC 9162 Merkle tree whose entries are exchange digests.
type Tree struct {
	levels [][]Digest // leaf hashes first; an odd node moves up unchanged
}

// NewTree returns the tree over the given exchanges.
func NewTree(exchanges []Digest) *Tree {
	level := make([]Digest, len(exchanges))
	for i := range exchanges {
		level[i] = Digest(rfc6962.DefaultHasher.HashLeaf(exchanges[i][:]))
	}
	t := &Tree{levels: [][]Digest{level}}
	for len(level) > 1 {
		above := make([]Digest, (len(level)+1)/2)
		for i := range above {
			above[i] = level[2*i]
			if 2*i+1 < len(level) {
				above[i] = Digest(rfc6962.DefaultHasher.HashChildren(level[2*i][:], level[2*i+1][:]))
			}
		}
		t.levels = append(t.levels, above)
		level = above
	}
	return t
}

// Root returns the tree's root.
func (t *Tree) Root() Digest {
	top := t.levels[len(t.levels)-1]
	if len(top) == 0 {
		return Digest(rfc6962.DefaultHasher.EmptyRoot())
	}
	return top[0]
}

// Prove returns the inclusion proof of the exchange at index, which
// [Receipt.CheckInclusion] checks.
func (t *Tree) Prove(index int) []Digest {
	var proof []Digest
	for _, level := range t.levels {
		if sibling := index ^ 1; sibling < len(level) {
			proof = append(proof, level[sibling])
		}
		index /= 2
	}
	return proof
}
