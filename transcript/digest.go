// Package transcript defines what Argos attests: the digest of an exchange,
// the tree that gathers exchanges into a batch, and the receipt that ties one
// exchange to a TPM quote.
//
// A monitor follows an exchange with [Begin] and [Digest.Extend], and gathers
// the results with [NewTree]. A client puts what it sent and received into a
// [Receipt]. Nothing here checks a signature or decides whom to trust: that is
// package verifier's job.
//
// All functions are pure. Every value has one encoding, and decoders refuse
// any other. The specification in docs/spec gives each byte.
package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Each use of the hash has its own label.
const (
	labelLaunch     = "argos/v1/launch"
	labelStatement  = "argos/v1/statement"
	labelCommitment = "argos/v1/commitment"
	labelBegin      = "argos/v1/begin"
	labelMessage    = "argos/v1/message"
	labelKeys       = "argos/v1/keys"
	labelHead       = "argos/v1/head"
)

// A Digest is a SHA-256 value. Its text form is hexadecimal.
type Digest [sha256.Size]byte

// A Nonce is the client's fresh random contribution to one exchange.
type Nonce [32]byte

// ParseDigest reads 64 hexadecimal digits, in either case.
func ParseDigest(s string) (Digest, error) {
	b, err := hex.DecodeString(s)
	if err != nil || len(b) != sha256.Size {
		return Digest{}, fmt.Errorf("%.80q is not a digest: want 64 hexadecimal digits", s)
	}
	return Digest(b), nil
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDigest(string(text))
	return err
}

// hash returns SHA-256(len(label) ‖ label ‖ parts). At most one part may vary
// in length. The first byte is never 0 or 1, which RFC 9162 trees use.
func hash(label string, parts ...[]byte) Digest {
	data := make([]byte, 0, 160) // what an exchange hashes fits, and so stays on the stack
	data = append(data, byte(len(label)))
	data = append(data, label...)
	for _, p := range parts {
		data = append(data, p...)
	}
	return sha256.Sum256(data)
}

// Commit returns the commitment to a dataset with the given public header and
// root. The root of a private set is already salted.
func Commit(header []byte, root Digest) Digest {
	return hash(labelCommitment, root[:], header)
}

// KeysDigest names a set of evaluation keys by the SHA-256 of each input of the
// exchange that uploaded them.
func KeysDigest(messages []Digest) Digest {
	return hash(labelKeys, appendDigests(nil, messages))
}

// A Call is the SHA-256 of one input to an enclave and of its output.
type Call struct{ Input, Output Digest }

// Begin returns the digest of an exchange before its first call, from the
// digests of its [Launch] and [Statement].
func Begin(launch, statement Digest, nonce Nonce) Digest {
	return hash(labelBegin, launch[:], statement[:], nonce[:])
}

// Extend returns the digest of the exchange d after one more call.
func (d Digest) Extend(c Call) Digest {
	const in, out = 0, 1
	d = hash(labelMessage, d[:], []byte{in}, c.Input[:])
	return hash(labelMessage, d[:], []byte{out}, c.Output[:])
}
