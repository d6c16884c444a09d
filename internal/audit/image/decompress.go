package image

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// This is the UEFI specification's compression, which option ROMs use: LZ77 in
// blocks, each with three Huffman codes.
const (
	maxDriverSize = 32 << 20
	maxCodeLength = 16
	minMatch      = 3

	literals       = 256
	symbolCount    = 510 // the literals, then the lengths of matches
	extraCount     = 19  // the symbols that spell the first code's lengths
	positionCount  = 15
	symbolBits     = 9 // the widths of the fields that count those three
	extraBits      = 5
	positionBits   = 4
	extraZerosFrom = 3 // after this many lengths of the extra code comes a count of zeros
)

var errCompressed = errors.New("its compressed data is cut short or damaged")

// decompress reads two sizes, packed and unpacked, and then the blocks.
func decompress(data []byte) ([]byte, error) {
	const headerSize = 8
	if len(data) < headerSize || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-headerSize) {
		return nil, errCompressed
	}
	size := binary.LittleEndian.Uint32(data[4:])
	if size > maxDriverSize {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxDriverSize>>20)
	}

	in := &bitReader{data: data[headerSize:][:binary.LittleEndian.Uint32(data)]}
	var out []byte
	for len(out) < int(size) && !in.failed {
		out = appendBlock(out, in, int(size))
	}
	if in.failed {
		return nil, errCompressed
	}
	return out[:size], nil
}

// appendBlock unpacks one block, or as much as brings out to size.
func appendBlock(out []byte, in *bitReader, size int) []byte {
	count := in.bits(16)
	if count == 0 {
		count = 1 << 16
	}
	extra := readSmallCode(in, extraCount, extraBits, extraZerosFrom)
	symbols := readSymbolCode(in, extra)
	positions := readSmallCode(in, positionCount, positionBits, 0)

	for ; count > 0 && len(out) < size && !in.failed; count-- {
		symbol := symbols.decode(in)
		if symbol < literals {
			out = append(out, byte(symbol))
			continue
		}
		distance := readDistance(in, positions)
		if distance > len(out) {
			in.failed = true
			break
		}
		for range symbol - literals + minMatch {
			out = append(out, out[len(out)-distance])
		}
	}
	return out
}

func readDistance(in *bitReader, positions huffman) int {
	width := positions.decode(in)
	if width <= 1 {
		return width + 1
	}
	return 1<<(width-1) + in.bits(width-1) + 1
}

// readSmallCode reads lengths of three bits each, of which 7 goes on in unary.
func readSmallCode(in *bitReader, limit, countBits, zerosFrom int) huffman {
	count := in.below(countBits, limit+1)
	if count == 0 {
		return huffman{symbols: []int{in.below(countBits, limit)}, constant: true}
	}
	var lengths []int
	for len(lengths) < count && !in.failed {
		length := in.bits(3)
		for length >= 7 && in.bits(1) == 1 {
			length++
		}
		lengths = append(lengths, length)
		if len(lengths) == zerosFrom {
			lengths = append(lengths, make([]int, in.bits(2))...)
		}
	}
	return newHuffman(lengths)
}

// readSymbolCode reads lengths in the extra code, whose first three symbols are runs of zeros.
func readSymbolCode(in *bitReader, extra huffman) huffman {
	count := in.below(symbolBits, symbolCount+1)
	if count == 0 {
		return huffman{symbols: []int{in.below(symbolBits, symbolCount)}, constant: true}
	}
	var lengths []int
	for len(lengths) < count && !in.failed {
		switch symbol := extra.decode(in); symbol {
		case 0:
			lengths = append(lengths, 0)
		case 1:
			lengths = append(lengths, make([]int, in.bits(4)+3)...)
		case 2:
			lengths = append(lengths, make([]int, in.bits(symbolBits)+20)...)
		default:
			lengths = append(lengths, symbol-2)
		}
	}
	return newHuffman(lengths)
}

// A huffman is a canonical code.
type huffman struct {
	counts   [maxCodeLength + 1]int // of the codes of each length
	symbols  []int                  // in the order of their codes
	constant bool                   // there is one symbol, which takes no bits
}

func newHuffman(lengths []int) huffman {
	var h huffman
	for length := 1; length <= maxCodeLength; length++ {
		for symbol, its := range lengths {
			if its == length {
				h.counts[length]++
				h.symbols = append(h.symbols, symbol)
			}
		}
	}
	return h
}

func (h *huffman) decode(in *bitReader) int {
	if h.constant {
		return h.symbols[0]
	}
	code := 0    // counted from the first code of this length
	shorter := 0 // how many symbols have shorter codes
	for _, count := range h.counts[1:] {
		code = code<<1 | in.bits(1)
		if code < count {
			return h.symbols[shorter+code]
		}
		code -= count
		shorter += count
	}
	in.failed = true
	return 0
}

// A bitReader takes the high bit of each byte first. After a fault it gives zeros.
type bitReader struct {
	data   []byte
	offset int // in bits
	failed bool
}

func (r *bitReader) bits(n int) int {
	if r.failed || r.offset+n > 8*len(r.data) {
		r.failed = true
		return 0
	}
	value := 0
	for range n {
		value = value<<1 | int(r.data[r.offset/8]>>(7-r.offset%8)&1)
		r.offset++
	}
	return value
}

// below reads a number of n bits that must be less than limit.
func (r *bitReader) below(n, limit int) int {
	value := r.bits(n)
	if value >= limit {
		r.failed = true
		return 0
	}
	return value
}
