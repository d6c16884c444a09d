package scheme

import (
	"slices"
	"sync"

	"github.com/argos/argos/internal/lattice"
)

// plainCentre is subtracted from each 9-bit piece of a plane, to make it as small as can be.
const plainCentre = 1 << (plainBits - 1)

var centres = sync.OnceValue(func() []uint64 { return slices.Repeat([]uint64{plainCentre}, N) })

// EncodePlane sets poly to the NTT of a plane's PlaneSize bytes. The failure bound assumes that they
// look random.
func EncodePlane(poly []uint64, plane []byte) {
	mustUnpack(poly, plane, plainBits)
	Ring().Sub(poly, poly, centres())
	Ring().NTT(poly, poly)
}

// AppendPlane undoes [EncodePlane]. It overwrites poly.
func AppendPlane(dst []byte, poly []uint64) []byte {
	Ring().INTT(poly, poly)
	Ring().Add(poly, poly, centres())
	return lattice.AppendPacked(dst, poly, plainBits)
}
