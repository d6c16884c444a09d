//go:build !amd64 || purego

package kernel

// Without assembly, no kernel does any part of the work.
func mulAddVector[C Cell](_ [][]Sum, _ [][N]C, _ []*Vector) int { return 0 }
