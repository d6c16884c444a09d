package verifier_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/binary"
	"maps"
	"math/big"
	"slices"

	"github.com/argos/argos/internal/attest/quote"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/transcript"
)

// This file encodes evidence from the specification, with no regard for its limits.
// ECDSA signs deterministically, so that vectors with equal inputs share a receipt.

const (
	algRSA    = 0x0001
	algNull   = 0x0010
	algRSASSA = 0x0014
	algRSAPSS = 0x0016
	algECDSA  = 0x0018
	algECC    = 0x0023

	attestationAttributes = 0x00050472
)

var (
	hashes = map[quote.Bank]crypto.Hash{
		quote.SHA1: crypto.SHA1, quote.SHA256: crypto.SHA256, quote.SHA384: crypto.SHA384, quote.SHA512: crypto.SHA512,
	}
	curves = map[uint16]elliptic.Curve{3: elliptic.P256(), 4: elliptic.P384(), 5: elliptic.P521()}
)

func u16[T ~uint16 | int](n T) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }
func u32[T uint32 | int](n T) []byte  { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
func u64(n uint64) []byte             { return binary.BigEndian.AppendUint64(nil, n) }
func sized(data []byte) []byte        { return append(u16(len(data)), data...) }

func field[T string | []byte](data T) []byte { return append(u32(len(data)), data...) }

// A softKey is the fields of a TPMT_PUBLIC, and its private key.
type softKey struct {
	kind, symmetric, scheme uint16
	nameHash, hash          quote.Bank
	attributes              uint32

	curve, kdf uint16
	x, y       []byte

	bits    int
	modulus []byte
	salt    int

	private crypto.Signer
}

func newKey(kind, scheme uint16, private crypto.Signer) softKey {
	return softKey{
		kind:       kind,
		symmetric:  algNull,
		scheme:     scheme,
		nameHash:   quote.SHA256,
		hash:       quote.SHA256,
		attributes: attestationAttributes,
		private:    private,
	}
}

func eccKey(curve uint16, seed string) softKey {
	size := (curves[curve].Params().BitSize + 7) / 8
	scalar := sha256.Sum256([]byte(seed))
	private := Must(ecdsa.ParseRawPrivateKey(curves[curve], append(make([]byte, size-len(scalar)), scalar[:]...)))
	point := Must(private.PublicKey.Bytes())

	key := newKey(algECC, algECDSA, private)
	key.curve = curve
	key.kdf = algNull
	key.x, key.y = point[1:1+size], point[1+size:]
	return key
}

func rsaKey(private *rsa.PrivateKey, scheme uint16) softKey {
	key := newKey(algRSA, scheme, private)
	key.bits = private.N.BitLen()
	key.modulus = private.N.Bytes()
	return key
}

func (k softKey) area() []byte {
	header := slices.Concat(
		u16(k.kind), u16(k.nameHash), u32(k.attributes), sized(nil), u16(k.symmetric), u16(k.scheme), u16(k.hash))
	if k.kind == algRSA {
		return slices.Concat(header, u16(k.bits), u32(0), sized(k.modulus))
	}
	return slices.Concat(header, u16(k.curve), u16(k.kdf), sized(k.x), sized(k.y))
}

// sign returns a TPMT_SIGNATURE.
func (k softKey) sign(message []byte) []byte {
	header := slices.Concat(u16(k.scheme), u16(k.hash))
	digest := k.hash.Sum(message)
	switch k.scheme {
	case algRSASSA:
		return append(header, sized(Must(k.private.Sign(nil, digest, hashes[k.hash])))...)
	case algRSAPSS:
		options := &rsa.PSSOptions{SaltLength: k.salt, Hash: hashes[k.hash]}
		return append(header, sized(Must(k.private.Sign(rand.Reader, digest, options)))...)
	}

	var pair struct{ R, S *big.Int }
	Must(asn1.Unmarshal(Must(k.private.Sign(nil, digest, hashes[k.hash])), &pair))
	return slices.Concat(header, sized(pair.R.Bytes()), sized(pair.S.Bytes()))
}

// An attestation is the fields of a TPMS_ATTEST.
type attestation struct {
	magic      uint32
	kind       uint16
	signer     []byte
	nonce      []byte
	clock      uint64
	safe       byte
	selections []selection
	values     [][]byte // that the digest covers
	trailer    []byte
}

type selection struct {
	bank   quote.Bank
	bitmap []byte
}

func (s selection) flip(index uint8) { s.bitmap[index/8] ^= 1 << (index % 8) }

func (a *attestation) encode(hash quote.Bank) []byte {
	out := slices.Concat(u32(a.magic), u16(a.kind), sized(a.signer), sized(a.nonce),
		u64(a.clock), u32(3), u32(0), []byte{a.safe}, u64(1), u32(len(a.selections)))
	for _, s := range a.selections {
		out = slices.Concat(out, u16(s.bank), []byte{byte(len(s.bitmap))}, s.bitmap)
	}
	return slices.Concat(out, sized(hash.Sum(a.values...)), a.trailer)
}

// forgeReceipt attests the scene's exchange as the second of a batch of three.
func (s *scene) forgeReceipt() []byte {
	r := &transcript.Receipt{Statement: s.Statement, Nonce: transcript.Nonce(Digest("nonce")), Calls: s.calls}
	r.Launch = s.Launch
	r.Index = 1
	tree := transcript.NewTree([]transcript.Digest{Digest("first"), r.Leaf(), Digest("third")})
	r.Proof = tree.Prove(1)
	r.Batch.Head = transcript.Head{Start: [16]byte{1}, Sequence: 7, Previous: Digest("6"), Size: 3, Root: tree.Root()}
	r.Batch.Quote = s.forgeQuote(r.Batch.Head.Digest())
	s.editReceipt(r)
	return s.editBytes(encodeReceipt(r))
}

func (s *scene) forgeQuote(head transcript.Digest) transcript.Quote {
	q := transcript.Quote{Key: sha256.Sum256(s.key.area()), Bank: uint16(s.Bank)}
	a := &attestation{
		magic:      0xff544347,
		kind:       0x8018,
		signer:     append(u16(quote.SHA256), bytes.Repeat([]byte{7}, 32)...),
		nonce:      head[:],
		safe:       1,
		selections: []selection{{bank: s.Bank, bitmap: make([]byte, 3)}},
	}
	for _, index := range slices.Sorted(maps.Keys(s.PCRs)) {
		q.PCRs = append(q.PCRs, transcript.PCR{Index: index, Value: s.PCRs[index]})
		a.selections[0].flip(index)
		a.values = append(a.values, s.PCRs[index])
	}
	s.editAttest(a)

	signer := s.key
	s.editSigner(&signer)
	q.Attest = a.encode(signer.hash)
	q.Signature = signer.sign(q.Attest)
	return q
}

func encodeReceipt(r *transcript.Receipt) []byte {
	var out bytes.Buffer
	write := func(parts ...[]byte) { out.Write(slices.Concat(parts...)) }
	st, head, q := &r.Statement, &r.Batch.Head, &r.Batch.Quote

	write([]byte("ARGR\x01"), field(st.Application), field(st.Scheme), field(st.Layout), field(st.Header))
	write(st.Root[:], u32(st.Shard), u32(st.Shards), r.Nonce[:], u32(len(r.Calls)))
	for _, call := range r.Calls {
		write(call.Input[:], call.Output[:])
	}
	write(r.Launch.Program[:], u32(len(r.Launch.Args)))
	for _, arg := range r.Launch.Args {
		write(field(arg))
	}
	write(u64(r.Index), u32(len(r.Proof)))
	for _, digest := range r.Proof {
		write(digest[:])
	}
	write(head.Start[:], u64(head.Sequence), head.Previous[:], u64(head.Size), head.Root[:])
	write(q.Key[:], field(q.Attest), field(q.Signature), u16(q.Bank), u32(len(q.PCRs)))
	for _, pcr := range q.PCRs {
		write([]byte{pcr.Index}, field(pcr.Value))
	}
	return out.Bytes()
}
