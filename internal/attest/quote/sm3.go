package quote

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// sumSM3 is the hash of GB/T 32905-2016, which TPMs sold in China use for a PCR bank.
func sumSM3(parts [][]byte) []byte {
	message := slices.Concat(parts...)
	length := uint64(len(message))
	message = append(message, 0x80)
	for len(message)%64 != 56 {
		message = append(message, 0)
	}
	message = binary.BigEndian.AppendUint64(message, 8*length)

	state := [8]uint32{0x7380166f, 0x4914b2b9, 0x172442d7, 0xda8a0600, 0xa96f30bc, 0x163138aa, 0xe38dee4d, 0xb0fb0e4e}
	for block := range slices.Chunk(message, 64) {
		compressSM3(&state, block)
	}
	var sum []byte
	for _, word := range state {
		sum = binary.BigEndian.AppendUint32(sum, word)
	}
	return sum
}

// compressSM3 is the standard's function CF, with its names.
func compressSM3(state *[8]uint32, block []byte) {
	rotate := bits.RotateLeft32
	var w [68]uint32
	for j := range 16 {
		w[j] = binary.BigEndian.Uint32(block[4*j:])
	}
	for j := 16; j < len(w); j++ {
		x := w[j-16] ^ w[j-9] ^ rotate(w[j-3], 15)
		w[j] = x ^ rotate(x, 15) ^ rotate(x, 23) ^ rotate(w[j-13], 7) ^ w[j-6]
	}

	a, b, c, d, e, f, g, h := state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
	for j := range 64 {
		t := uint32(0x79cc4519)
		ff := a ^ b ^ c
		gg := e ^ f ^ g
		if j >= 16 {
			t = 0x7a879d8a
			ff = a&b | a&c | b&c
			gg = e&f | ^e&g
		}
		ss1 := rotate(rotate(a, 12)+e+rotate(t, j), 7)
		tt1 := ff + d + (ss1 ^ rotate(a, 12)) + (w[j] ^ w[j+4])
		tt2 := gg + h + ss1 + w[j]
		a, b, c, d = tt1, a, rotate(b, 9), c
		e, f, g, h = tt2^rotate(tt2, 9)^rotate(tt2, 17), e, rotate(f, 19), g
	}
	for i, word := range [8]uint32{a, b, c, d, e, f, g, h} {
		state[i] ^= word
	}
}
