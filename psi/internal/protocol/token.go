package protocol

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/interpolate"
	"github.com/argos/argos/psi/internal/oprf"
)

const (
	// planeBits is how much of a value fits in a slot.
	planeBits = 17
	// endOfLabel follows a label, before the zeros that bring it to the length of the longest.
	endOfLabel = 0x80
	// valueLabel leaves room for a secret and a nonce in one block of SHA-256.
	valueLabel = "psi/value/1"
)

// A Nonce is drawn for each build of a shard's tables, once their items are fixed, and every value
// in them depends on it. A delta keeps the OPRF key, so its author could otherwise pick items whose
// polynomial passes through a stranger's value.
type Nonce = [chacha20poly1305.NonceSize]byte

// A Token is an item's OPRF output, cut up: all that either side uses of the item.
type Token struct {
	// secret is the key of the item's label. In a set without labels, the value is its hash.
	secret [chacha20poly1305.KeySize]byte
	// Point is where the polynomials take the item's value. It is never zero.
	Point uint32
	// Bins are the item's bin in each table.
	Bins [cuckoo.Tables]uint16
}

// NewToken cuts up an output.
func NewToken(output *oprf.Output) Token {
	t := Token{secret: [32]byte(output[:32])}
	t.Point = uint32(1 + binary.LittleEndian.Uint64(output[32:])%(interpolate.T-1))
	for table := range t.Bins {
		t.Bins[table] = binary.LittleEndian.Uint16(output[40+2*table:]) % cuckoo.Bins
	}
	return t
}

func (t *Token) aead() cipher.AEAD {
	aead, _ := chacha20poly1305.New(t.secret[:]) // fails only for a key of another size
	return aead
}

func (l Layout) sealedSize() int { return int(l.Header.MaxValue) + 1 + chacha20poly1305.Overhead }

// Values converts between items and their values in the tables. It is not safe for concurrent use.
type Values struct {
	layout Layout
	nonce  Nonce
	buffer []byte
	planes []uint64
}

// Values returns a converter for the tables that were built with nonce.
func (l Layout) Values(nonce Nonce) *Values {
	return &Values{
		layout: l,
		nonce:  nonce,
		// The buffer has room for reading four bytes at the last plane.
		buffer: make([]byte, lattice.PackedSize(l.Planes, planeBits)+4),
		planes: make([]uint64, l.Planes),
	}
}

// Make returns an item's value, one number a plane, which is valid until the next call. The label
// must be no longer than the header's longest.
func (v *Values) Make(t *Token, label string) []uint64 {
	clear(v.buffer)
	if v.layout.Labelled() {
		end := copy(v.buffer, label)
		v.buffer[end] = endOfLabel
		padded := v.buffer[:v.layout.Header.MaxValue+1]
		t.aead().Seal(padded[:0], v.nonce[:], padded, nil)
	} else {
		input := make([]byte, 0, len(valueLabel)+len(t.secret)+len(v.nonce))
		input = append(input, valueLabel...)
		input = append(input, t.secret[:]...)
		input = append(input, v.nonce[:]...)
		value := sha256.Sum256(input)
		copy(v.buffer, value[:])
	}

	for plane := range v.planes {
		bit := plane * planeBits
		v.planes[plane] = uint64(binary.LittleEndian.Uint32(v.buffer[bit/8:])>>(bit%8)) & (1<<planeBits - 1)
	}
	return v.planes
}

// Recognize reports whether a candidate, one slot a plane, is the item's value, and returns the
// label in it.
func (v *Values) Recognize(t *Token, candidate []uint64) (label []byte, ok bool) {
	if v.layout.Labelled() {
		return v.openLabel(t, candidate)
	}
	var difference uint64
	for plane, want := range v.Make(t, "") {
		difference |= candidate[plane] ^ want
	}
	return nil, difference == 0
}

func (v *Values) openLabel(t *Token, candidate []uint64) (label []byte, ok bool) {
	var excess uint64
	for _, slot := range candidate {
		excess |= slot >> planeBits
	}
	if excess != 0 {
		return nil, false
	}

	sealed := lattice.AppendPacked(v.buffer[:0], candidate, planeBits)[:v.layout.sealedSize()]
	padded, err := t.aead().Open(sealed[:0], v.nonce[:], sealed, nil)
	if err != nil {
		return nil, false
	}
	label, ok = bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{endOfLabel})
	return bytes.Clone(label), ok
}
