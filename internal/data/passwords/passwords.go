// Package passwords says how a list of breached passwords was made. A publisher writes [Details] into
// the header of a Hashes dataset. A client reads them with [ParseDetails], and hashes its passwords
// with their [Algorithm]. docs/spec/passwords.md specifies both.
package passwords

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/crypto/md4" //nolint:staticcheck // NTLM is MD4, and nothing here relies on its strength

	"github.com/argos/argos/internal/data/dataset"
)

// An Algorithm is how a list hashes its passwords.
type Algorithm uint8

const (
	SHA1 Algorithm = 1 + iota // SHA-1 of the bytes
	NTLM                      // MD4 of the text in little-endian UTF-16
)

// WithDigits returns the algorithm whose hashes have so many hexadecimal digits.
func WithDigits(digits int) (a Algorithm, ok bool) {
	switch digits {
	case 2 * sha1.Size:
		return SHA1, true
	case 2 * md4.Size:
		return NTLM, true
	}
	return 0, false
}

func (a Algorithm) String() string {
	if a == NTLM {
		return "NTLM"
	}
	return "SHA-1"
}

// Digits returns the length of a hash in hexadecimal.
func (a Algorithm) Digits() int {
	if a == NTLM {
		return 2 * md4.Size
	}
	return 2 * sha1.Size
}

// Hash returns the hash of exactly this password. An error does not quote it.
func (a Algorithm) Hash(password string) ([]byte, error) {
	if a == SHA1 {
		sum := sha1.Sum([]byte(password))
		return sum[:], nil
	}
	if !utf8.ValidString(password) {
		return nil, errors.New("the password is not UTF-8, so it has no NTLM hash")
	}
	var text []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		text = binary.LittleEndian.AppendUint16(text, unit)
	}
	h := md4.New()
	h.Write(text)
	return h.Sum(nil), nil
}

// ParseHash reads a hash in hexadecimal of either case. An error does not quote the text, which may be
// a password that was given by mistake.
func (a Algorithm) ParseHash(text string) ([]byte, error) {
	hash, err := hex.DecodeString(text)
	found, ok := WithDigits(len(text))
	switch {
	case err != nil || !ok:
		return nil, fmt.Errorf("want %d hexadecimal digits, since the list holds %v hashes", a.Digits(), a)
	case found != a:
		return nil, fmt.Errorf("the hash has the length of %v, and the list holds %v hashes", found, a)
	}
	return hash, nil
}

// Details are what a client must know to ask a list, and to judge a miss.
type Details struct {
	Algorithm Algorithm
	// MinCount is how often a password must have been seen to be listed. It is at least 1.
	MinCount uint64
	// Gaps says that the source lacked some ranges of hashes, or a part of one.
	Gaps bool
}

// Encoded details are the version, the algorithm, the flags and MinCount in eight big-endian bytes.
const (
	detailsVersion = 1
	detailsSize    = 11
	flagGaps       = 1
)

func (d Details) marshal() []byte {
	var flags byte
	if d.Gaps {
		flags = flagGaps
	}
	return binary.BigEndian.AppendUint64([]byte{detailsVersion, byte(d.Algorithm), flags}, d.MinCount)
}

// Header returns the header of a list with these details, without its counts.
func (d Details) Header() dataset.Header {
	return dataset.Header{Kind: dataset.Hashes, Scheme: dataset.Scan, Details: d.marshal()}
}

var errMalformed = fmt.Errorf("%w: its details are not those of a list of passwords", dataset.ErrInvalid)

// ParseDetails undoes [Details.Header].
func ParseDetails(h dataset.Header) (Details, error) {
	data := h.Details
	if h.Kind != dataset.Hashes || len(data) == 0 {
		return Details{}, errMalformed
	}
	if data[0] != detailsVersion {
		return Details{}, fmt.Errorf("%w: a list of passwords of version %d needs a newer Argos",
			dataset.ErrInvalid, data[0])
	}
	if len(data) != detailsSize {
		return Details{}, errMalformed
	}

	d := Details{Algorithm: Algorithm(data[1]), Gaps: data[2] == flagGaps, MinCount: binary.BigEndian.Uint64(data[3:])}
	if d.Algorithm != SHA1 && d.Algorithm != NTLM || d.MinCount == 0 || !bytes.Equal(d.marshal(), data) {
		return Details{}, errMalformed
	}
	return d, nil
}
