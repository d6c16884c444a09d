package transcript

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

const (
	maxPCRs       = 24
	maxPCRBytes   = 64
	maxQuoteBytes = 1024
)

// A Head describes one batch. Its digest is the quote's qualifying data.
type Head struct {
	Start    [16]byte // drawn when the monitor starts
	Sequence uint64   // 0 for a start's first batch
	Previous Digest   // the digest of the head before, or zero for the first
	Size     uint64   // the number of exchanges
	Root     Digest   // the root of their [Tree]
}

// Digest returns the qualifying data for the head's quote.
func (h Head) Digest() Digest { return hash(labelHead, h.append(nil)) }

func (h *Head) append(b []byte) []byte {
	b = append(b, h.Start[:]...)
	b = binary.BigEndian.AppendUint64(b, h.Sequence)
	b = append(b, h.Previous[:]...)
	b = binary.BigEndian.AppendUint64(b, h.Size)
	return append(b, h.Root[:]...)
}

func (h *Head) read(s *cryptobyte.String) bool {
	return s.CopyBytes(h.Start[:]) &&
		s.ReadUint64(&h.Sequence) &&
		s.CopyBytes(h.Previous[:]) &&
		s.ReadUint64(&h.Size) &&
		s.CopyBytes(h.Root[:])
}

// A PCR is the value of one of the TPM's measurement registers.
type PCR struct {
	Index uint8
	Value []byte
}

// A Quote is a TPM's signature over a [Head] and its PCRs.
type Quote struct {
	Key       Digest // SHA-256 of the attestation key's TPMT_PUBLIC
	Attest    []byte // TPMS_ATTEST
	Signature []byte // TPMT_SIGNATURE; ECDSA's has a twin, so it identifies nothing
	Bank      uint16 // TPM_ALG_ID of the PCR bank
	PCRs      []PCR  // in ascending order of index
}

// A Batch is a head and its quote.
type Batch struct {
	Head  Head
	Quote Quote
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (bt Batch) MarshalBinary() ([]byte, error) { return marshal("batch", &bt) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (bt *Batch) UnmarshalBinary(data []byte) error { return unmarshal("batch", bt, data) }

func (bt *Batch) append(b []byte) []byte {
	q := &bt.Quote
	b = bt.Head.append(b)
	b = append(b, q.Key[:]...)
	b = appendField(b, q.Attest)
	b = appendField(b, q.Signature)
	b = binary.BigEndian.AppendUint16(b, q.Bank)
	b = appendCount(b, len(q.PCRs))
	for _, pcr := range q.PCRs {
		b = append(b, pcr.Index)
		b = appendField(b, pcr.Value)
	}
	return b
}

func (bt *Batch) read(s *cryptobyte.String) bool {
	q := &bt.Quote
	readPCR := func(pcr *PCR) bool { return s.ReadUint8(&pcr.Index) && readField(s, &pcr.Value) }
	return bt.Head.read(s) &&
		s.CopyBytes(q.Key[:]) &&
		readField(s, &q.Attest) &&
		readField(s, &q.Signature) &&
		s.ReadUint16(&q.Bank) &&
		readList(s, &q.PCRs, maxPCRs, readPCR)
}

func (bt *Batch) valid() bool {
	q := &bt.Quote
	for i, pcr := range q.PCRs {
		if pcr.Index >= maxPCRs || len(pcr.Value) > maxPCRBytes {
			return false
		}
		if i > 0 && pcr.Index <= q.PCRs[i-1].Index {
			return false
		}
	}
	return len(q.Attest) <= maxQuoteBytes && len(q.Signature) <= maxQuoteBytes
}
