package transcript

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/crypto/cryptobyte"
)

// MaxCalls is the most calls that one exchange can have.
const MaxCalls = 1 << 14

const (
	receiptMagic   = "ARGR"
	receiptVersion = 1
	maxProof       = 64
)

// Evidence is the server's share of a [Receipt]. It carries no copy of the
// statement or the messages, so a client cannot use one by mistake.
type Evidence struct {
	Launch Launch
	Index  uint64   // the exchange's place in the batch
	Proof  []Digest // its inclusion proof, from the leaf up
	Batch  Batch
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (e Evidence) MarshalBinary() ([]byte, error) { return marshal("evidence", &e) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (e *Evidence) UnmarshalBinary(data []byte) error { return unmarshal("evidence", e, data) }

func (e *Evidence) append(b []byte) []byte {
	b = e.Launch.append(b)
	b = binary.BigEndian.AppendUint64(b, e.Index)
	b = appendDigests(b, e.Proof)
	return e.Batch.append(b)
}

func (e *Evidence) read(s *cryptobyte.String) bool {
	readDigest := func(d *Digest) bool { return s.CopyBytes(d[:]) }
	return e.Launch.read(s) &&
		s.ReadUint64(&e.Index) &&
		readList(s, &e.Proof, maxProof, readDigest) &&
		e.Batch.read(s)
}

func (e *Evidence) valid() bool {
	return e.Launch.valid() && len(e.Proof) <= maxProof && e.Batch.valid()
}

// A Receipt is everything needed to verify one exchange offline. It holds no
// plaintext, and shows nothing of other clients but hashes and their number.
type Receipt struct {
	Statement Statement
	Nonce     Nonce
	Calls     []Call
	Evidence
}

// Leaf returns the exchange's digest, which is its entry in the batch's tree.
func (r *Receipt) Leaf() Digest {
	d := Begin(r.Launch.Digest(), r.Statement.Digest(), r.Nonce)
	for _, c := range r.Calls {
		d = d.Extend(c)
	}
	return d
}

// CheckInclusion checks that the exchange is in the batch that the head
// describes. That proves nothing until the head's quote is verified too.
func (r *Receipt) CheckInclusion() error {
	path := make([][]byte, len(r.Proof))
	for i := range r.Proof {
		path[i] = r.Proof[i][:]
	}

	hasher := rfc6962.DefaultHasher
	leaf := r.Leaf()
	head := &r.Batch.Head
	if proof.VerifyInclusion(hasher, r.Index, head.Size, hasher.HashLeaf(leaf[:]), path, head.Root[:]) != nil {
		return errors.New("the inclusion proof does not lead from this exchange to the batch's root")
	}
	return nil
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (r Receipt) MarshalBinary() ([]byte, error) { return marshal("receipt", &r) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (r *Receipt) UnmarshalBinary(data []byte) error {
	rest, ok := bytes.CutPrefix(data, []byte(receiptMagic))
	if !ok || len(rest) == 0 {
		return errors.New("malformed receipt: it does not start with " + receiptMagic + " and a version")
	}
	if version := rest[0]; version != receiptVersion {
		return fmt.Errorf("the receipt has format version %d, and this release reads version %d",
			version, receiptVersion)
	}
	return unmarshal("receipt", r, data)
}

func (r *Receipt) append(b []byte) []byte {
	b = append(b, receiptMagic...)
	b = append(b, receiptVersion)
	b = r.Statement.append(b)
	b = append(b, r.Nonce[:]...)
	b = appendCount(b, len(r.Calls))
	for _, c := range r.Calls {
		b = append(b, c.Input[:]...)
		b = append(b, c.Output[:]...)
	}
	return r.Evidence.append(b)
}

// read skips the magic and the version, which UnmarshalBinary has checked.
func (r *Receipt) read(s *cryptobyte.String) bool {
	readCall := func(c *Call) bool { return s.CopyBytes(c.Input[:]) && s.CopyBytes(c.Output[:]) }
	return s.Skip(len(receiptMagic)+1) &&
		r.Statement.read(s) &&
		s.CopyBytes(r.Nonce[:]) &&
		readList(s, &r.Calls, MaxCalls, readCall) &&
		r.Evidence.read(s)
}

func (r *Receipt) valid() bool {
	return r.Statement.valid() && len(r.Calls) <= MaxCalls && r.Evidence.valid()
}
