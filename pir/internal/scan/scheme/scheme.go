// Package scheme is the arithmetic of rlwe-scan/1, which fetches one row of a table of bytes.
//
// The enclave fills a [Draft] for each block of the table and has a [Sealer] make it a [Block]. A
// client writes a query with a new [Secret], the enclave calls [ParseKeys], [ParseQuery] and
// [Block.Answer], and the secret decrypts the reply. Names follow docs/spec/pir.md.
package scheme

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/scan/kernel"
)

// Name is the scheme's name in a statement. Any change to a constant here needs a new one.
const Name = "rlwe-scan/1"

const (
	// N is the ring's degree, the rows in a band and the columns in a block.
	N       = kernel.N
	modulus = 1<<50 - 1<<14 + 1

	cellBits   = 16
	replyABits = 26
	replyBBits = 18
	nonceSize  = 16
	digits     = 2
)

// Sizes in bytes.
const (
	// BlockRowSize is the part of a row that lies in one block.
	BlockRowSize = N * cellBits / 8
	// BandSize is the part of a band that lies in one block.
	BandSize = N * BlockRowSize
	// KeysSize is the two packing keys of a lookup.
	KeysSize = 2 * digits * N * 50 / 8
	// BlockReplySize is the reply from one block.
	BlockReplySize = nonceSize + N*(replyABits+replyBBits)/8

	packingSize = digits * N * N * 3
)

// Limits of a lookup.
const (
	// MaxTables is how many tables one secret may query.
	MaxTables = 2
	// MaxBands keeps the noise within its bound.
	MaxBands = 128
	// MaxBlocks keeps the replies to a full call within one message.
	MaxBlocks = 256
)

var gadget = lattice.Gadget{Digits: digits, Width: 16}

var ring = sync.OnceValue(func() *lattice.Ring {
	rings, err := lattice.NewRings(N, modulus)
	if err != nil {
		panic(err)
	}
	return rings[0]
})

// A Shape is the size of a table, in bands of N rows and blocks of N columns.
type Shape struct{ Bands, Blocks int }

// Rows returns the number of rows.
func (s Shape) Rows() int { return s.Bands * N }

// RowSize returns the bytes in a row.
func (s Shape) RowSize() int { return s.Blocks * BlockRowSize }

// QuerySize returns the bytes in a query, without the keys.
func (s Shape) QuerySize() int { return lattice.PackedSize(s.Rows(), s.queryBits()) }

// ReplySize returns the bytes in a reply.
func (s Shape) ReplySize() int { return s.Blocks * BlockReplySize }

// Memory returns the bytes that the sealed table takes, all of which a query reads.
func (s Shape) Memory() uint64 { return uint64(s.Blocks) * (uint64(s.Bands)*BandSize + packingSize) }

// queryBits gives a tall table one more bit, since more rows add up more rounding errors.
func (s Shape) queryBits() int {
	if s.Rows() <= 1<<16 {
		return kernel.Bits - 1
	}
	return kernel.Bits
}

// The two packing keys.
const (
	rotation    = iota // K, from τ_5(s) to s
	conjugation        // K′, from τ_−1(s) to s
)

// keyMasks has the NTTs of u_d and v_d.
var keyMasks = sync.OnceValue(func() [2][][]uint64 {
	return [2][][]uint64{
		rotation:    expandMasks("pir/scan/rotation", digits),
		conjugation: expandMasks("pir/scan/conjugation", digits),
	}
})

// bandMasks has the NTTs of each table's a_k. Tables share a lookup's secret, so they must never share
// a mask: the difference of two queries would show both rows.
var bandMasks = func() (masks [MaxTables][MaxBands]func() []uint64) {
	for table := range masks {
		for band := range masks[table] {
			masks[table][band] = sync.OnceValue(func() []uint64 {
				return expandMasks(fmt.Sprintf("pir/scan/table %d/band %d", table, band), 1)[0]
			})
		}
	}
	return masks
}()

// expandMasks draws from the seed of zeros, so that nobody chooses the masks.
func expandMasks(label string, count int) [][]uint64 {
	stream := lattice.NewStream(lattice.Seed{}, label)
	masks := ring().NewPolys(count)
	for _, mask := range masks {
		stream.Uniform(ring(), mask)
	}
	return masks
}

// A nonce is the key under which a block's cells are masked.
//
// A reply's noise is the query's noise times the cells. The nonce is public and hides nothing. It is
// drawn after the content is fixed, so that the cells are uniform whatever the publisher wrote.
type nonce [nonceSize]byte

// mask masks or unmasks, in place, whole rows of a block from the given one on.
func (n nonce) mask(rows []byte, first int) {
	block, err := aes.NewCipher(n[:])
	if err != nil {
		panic(err) // 16 bytes are always a valid key
	}
	var counter [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(first)*BlockRowSize/aes.BlockSize)
	cipher.NewCTR(block, counter[:]).XORKeyStream(rows, rows)
}

// mustUnpack reads values of which every bit pattern is valid, from a source that is long enough.
func mustUnpack(dst []uint64, src []byte, width int) (rest []byte) {
	rest, err := lattice.Unpack(dst, src, width, 1<<width)
	if err != nil {
		panic(err)
	}
	return rest
}
