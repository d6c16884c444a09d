package lattice

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
)

// SeedSize is the length of a [Seed].
const SeedSize = 32

// A Seed stands for everything that a [Stream] draws from it. A public one replaces the uniform
// half of a ciphertext on the wire; errors and secrets must come from another, private one.
type Seed = [SeedSize]byte

// NewSeed returns a fresh random seed.
func NewSeed() (seed Seed) {
	rand.Read(seed[:])
	return seed
}

// A Stream is the key stream of AES-256-CTR from a zero counter, under the key
// SHA-256("argos/lattice/stream/1" ‖ seed ‖ label). Samplers take it as little-endian 64-bit words.
// It is not safe for concurrent use.
type Stream struct {
	ctr    cipher.Stream
	buffer [streamBuffer]byte
	used   int
}

const streamBuffer = 4096

var zeros [streamBuffer]byte

// NewStream expands a seed. Different labels give independent streams.
func NewStream(seed Seed, label string) *Stream {
	key := sha256.Sum256([]byte("argos/lattice/stream/1" + string(seed[:]) + label))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // 32 bytes are always a valid key
	}
	return &Stream{ctr: cipher.NewCTR(block, zeros[:aes.BlockSize]), used: streamBuffer}
}

// unread returns the buffered bytes, of which there is at least one.
func (s *Stream) unread() []byte {
	if s.used == streamBuffer {
		s.ctr.XORKeyStream(s.buffer[:], zeros[:])
		s.used = 0
	}
	return s.buffer[s.used:]
}

// Read fills p and never fails.
func (s *Stream) Read(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(rest, s.unread())
		s.used += n
		rest = rest[n:]
	}
	return len(p), nil
}

// Seed returns the next SeedSize bytes. Publishing them reveals nothing of the rest.
func (s *Stream) Seed() (seed Seed) {
	_, _ = s.Read(seed[:])
	return seed
}

// words returns up to limit whole words, and at least one, after skipping to a word boundary.
func (s *Stream) words(limit int) []byte {
	s.used = (s.used + 7) &^ 7
	words := s.unread()
	words = words[:min(len(words), 8*limit)]
	s.used += len(words)
	return words
}

// Uint64 returns the next word.
func (s *Stream) Uint64() uint64 { return binary.LittleEndian.Uint64(s.words(1)) }

// Uniform fills dst with uniform residues: each word is cut to the prime's width, and skipped unless
// it is below the prime. A uniform polynomial is also a uniform NTT.
func (s *Stream) Uniform(r *Ring, dst []uint64) {
	mask := uint64(1)<<r.Bits() - 1
	q := r.q
	for filled := 0; filled < len(dst); {
		for words := s.words(len(dst) - filled); len(words) >= 8; words = words[8:] {
			x := binary.LittleEndian.Uint64(words) & mask
			dst[filled] = x
			filled += int((x - q) >> 63) // 1 if x < q
		}
	}
}

// Ternary fills dst with -1, 0 and 1, equally likely to within 2^-62. It takes one word a value, and
// no branch or address depends on the result.
func (s *Stream) Ternary(dst []int64) {
	const third = 1 << 63 / 3
	for i := range dst {
		x := int64(s.Uint64() >> 1)
		dst[i] = (x-third)>>63 - (2*third-x)>>63
	}
}

// Gaussian fills dst with discrete Gaussian errors of deviation [Sigma], cut at ±[MaxError]. It takes
// one word a value, and no branch or address depends on the result.
func (s *Stream) Gaussian(dst []int64) {
	for i := range dst {
		word := s.Uint64()
		x := int64(word >> 1)
		sign := -int64(word & 1) // 0 or -1
		var magnitude int64
		for _, threshold := range &gaussianTable {
			magnitude += 1 + (x-threshold)>>63 // 1 if x ≥ threshold
		}
		dst[i] = (magnitude ^ sign) - sign
	}
}

// gaussianTable[k] is ⌊2^63 · P(|e| ≤ k)⌋.
var gaussianTable = [MaxError]int64{
	0x0ff52b40a5917f1d, 0x2e5a25d4bf0e400e, 0x489ae26955b04bd6, 0x5d2bc20f621bf185,
	0x6bc8694c3cc80ff4, 0x7532d89ac6ba7dce, 0x7ab396cb74436798, 0x7d9e4e916643eb07,
	0x7f05495819eb2051, 0x7fa1ce9c0039a957, 0x7fdfb3f212e8c4e8, 0x7ff5e6f9d2314fcc,
	0x7ffd1f97bc4406a2, 0x7fff40fa0088d11d, 0x7fffd2e835e1c57d, 0x7ffff6524386ff1e,
	0x7ffffe1db4769da5, 0x7fffffac0a1dcb08, 0x7ffffff428673853,
}
