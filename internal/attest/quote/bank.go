package quote

import (
	"crypto"
	_ "crypto/sha1" // Some TPMs have no other bank. Callers decide whether to accept it.
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"fmt"
	"strings"

	"github.com/argos/argos/transcript"
)

// A Bank is a TPM hash algorithm identifier. It names a set of PCRs, or the
// hash of a signature.
type Bank uint16

// The hash algorithms of the TCG algorithm registry.
const (
	SHA1     Bank = 0x0004
	SHA256   Bank = 0x000b
	SHA384   Bank = 0x000c
	SHA512   Bank = 0x000d
	SM3      Bank = 0x0012
	SHA3_256 Bank = 0x0027
	SHA3_384 Bank = 0x0028
	SHA3_512 Bank = 0x0029
)

var banks = map[Bank]struct {
	name string
	size int
	hash crypto.Hash // zero for SM3, which the standard library lacks
}{
	SHA1:     {"sha1", 20, crypto.SHA1},
	SHA256:   {"sha256", 32, crypto.SHA256},
	SHA384:   {"sha384", 48, crypto.SHA384},
	SHA512:   {"sha512", 64, crypto.SHA512},
	SM3:      {"sm3_256", 32, 0},
	SHA3_256: {"sha3_256", 32, crypto.SHA3_256},
	SHA3_384: {"sha3_384", 48, crypto.SHA3_384},
	SHA3_512: {"sha3_512", 64, crypto.SHA3_512},
}

// ParseBank reads a name such as "sha256" or "SHA-256".
func ParseBank(name string) (Bank, error) {
	bare := strings.NewReplacer("-", "", "_", "")
	want := bare.Replace(strings.ToLower(name))
	for bank, about := range banks {
		if want == bare.Replace(about.name) || bank == SM3 && want == "sm3" {
			return bank, nil
		}
	}
	return 0, fmt.Errorf("%q is not a PCR bank such as sha256", name)
}

// String gives the name that tpm2-tools uses.
func (b Bank) String() string {
	if about, ok := banks[b]; ok {
		return about.name
	}
	return fmt.Sprintf("0x%04x", uint16(b))
}

// MarshalText gives the bank's name.
func (b Bank) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads what ParseBank reads.
func (b *Bank) UnmarshalText(text []byte) (err error) {
	*b, err = ParseBank(string(text))
	return err
}

// Size is the length of a digest in bytes, or 0 for an unknown algorithm.
func (b Bank) Size() int { return banks[b].size }

// canSign reports whether a signature with this hash can be checked.
func (b Bank) canSign() bool { return banks[b].hash != 0 }

// Sum hashes the concatenation of parts. It is nil for an unknown algorithm.
func (b Bank) Sum(parts ...[]byte) []byte {
	if b == SM3 {
		return sumSM3(parts)
	}
	about, ok := banks[b]
	if !ok {
		return nil
	}
	h := about.hash.New()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// A Register names one PCR of one bank.
type Register struct {
	Bank  Bank
	Index uint8
}

// String gives, for example, "sha256 PCR 7".
func (r Register) String() string { return fmt.Sprintf("%v PCR %d", r.Bank, r.Index) }

// A PCR is a register with its value.
type PCR struct {
	Bank  Bank
	Index uint8
	Value []byte
}

// Register names the PCR.
func (p PCR) Register() Register { return Register{p.Bank, p.Index} }

// PCRsOf lists the values that came with a batch's quote, each with the bank
// that the batch names. They are a claim until [Quote.CheckPCRs] passes.
func PCRsOf(q transcript.Quote) []PCR {
	pcrs := make([]PCR, len(q.PCRs))
	for i, pcr := range q.PCRs {
		pcrs[i] = PCR{Bank: Bank(q.Bank), Index: pcr.Index, Value: pcr.Value}
	}
	return pcrs
}
