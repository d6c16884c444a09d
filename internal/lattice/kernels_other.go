//go:build !amd64 || purego

package lattice

// Without assembly, no kernel does any part of the work.

type vectorTables struct{}

func (*Ring) prepareVector() {}

func (*Ring) nttVector(_, _ []uint64) bool                                    { return false }
func (*Ring) inttVector(_, _ []uint64) bool                                   { return false }
func (*Ring) addVector(_, _, _ []uint64) int                                  { return 0 }
func (*Ring) subVector(_, _, _ []uint64) int                                  { return 0 }
func (*Ring) mulVector(_, _, _ []uint64) int                                  { return 0 }
func (*Ring) mulAddVector(_, _, _ []uint64) int                               { return 0 }
func (*Ring) mulScalarVector(_, _ []uint64, _ uint64) int                     { return 0 }
func (*Ring) mulScalarAddVector(_, _ []uint64, _ uint64) int                  { return 0 }
func (*Ring) reduceVector(_, _ []uint64) int                                  { return 0 }
func (*Ring) tensorVector(_, _, _, _, _, _, _ []uint64) int                   { return 0 }
func (*Ring) sumVector(_ []uint64, _ [][]uint64) int                          { return 0 }
func (*Ring) dotVector(_ []uint64, _, _ [][]uint64) int                       { return 0 }
func (*Ring) dot2Vector(_, _ []uint64, _, _, _ [][]uint64) int                { return 0 }
func (*Ring) compressVector(_, _ []uint64, _, _ uint64) int                   { return 0 }
func (*Ring) digitVector(_, _ []uint64, _ digitRule) int                      { return 0 }
func (*Ring) permuteVector(_, _ []uint64, _ []uint32) int                     { return 0 }
func (*Ring) dotPackedVector(_ *[PackedColumns]Pair, _ []Pair, _ []byte) bool { return false }

func packVector(_ []byte, _ []uint64, _ int) int                       { return 0 }
func unpackVector(_ []uint64, _ []byte, _ int) (n int, largest uint64) { return 0, 0 }
