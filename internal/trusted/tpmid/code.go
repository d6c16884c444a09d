package tpmid

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/argos/argos/transcript"
)

// A Code is a confirmation code. The appliance shows it, and an auditor who
// reads it there learns that this TPM and this boot are that machine's. It has
// 160 bits, since an operator can vary both sides of a collision.
type Code [20]byte

// CodePCRs are the PCRs that a code covers: the firmware's and the image's.
var CodePCRs = []uint8{0, 2, 4, 7, 9, 11, 12, 13}

const (
	codeDomain = "argos confirmation code/1\n"
	codeLength = 32
	codeGroup  = 4
)

// codeEncoding is Crockford's base 32, which has no I, L, O or U.
var codeEncoding = base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ").WithPadding(base32.NoPadding)

// Code returns the confirmation code of the TPM while its SHA-256 bank holds
// pcrs, which must include [CodePCRs]. It covers the AK and every EK in order,
// so no key of another TPM can stand among them.
func (id *Identity) Code(pcrs []transcript.PCR) (Code, error) {
	data := appendSized([]byte(codeDomain), id.AK)
	data = binary.BigEndian.AppendUint32(data, uint32(len(id.EKs)))
	for _, ek := range id.EKs {
		data = appendSized(data, ek.Public)
	}
	for _, index := range CodePCRs {
		at := slices.IndexFunc(pcrs, func(pcr transcript.PCR) bool { return pcr.Index == index })
		if at < 0 || len(pcrs[at].Value) != sha256.Size {
			return Code{}, fmt.Errorf("there is no SHA-256 value of PCR %d, which a confirmation code covers", index)
		}
		data = append(data, pcrs[at].Value...)
	}
	digest := sha256.Sum256(data)
	return Code(digest[:]), nil
}

func appendSized(data, field []byte) []byte {
	data = binary.BigEndian.AppendUint32(data, uint32(len(field)))
	return append(data, field...)
}

// String gives eight groups of four characters, joined by dashes.
func (c Code) String() string {
	var groups []string
	for group := range slices.Chunk(codeEncoding.AppendEncode(nil, c[:]), codeGroup) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, "-")
}

// ParseCode reads a code as people type it: in either case, with any spaces or
// dashes, and with O for 0 and I or L for 1.
func ParseCode(text string) (Code, error) {
	plain := strings.Map(codeCharacter, text)
	data, err := codeEncoding.DecodeString(plain)
	if err != nil || len(plain) != codeLength || len(data) != len(Code{}) {
		return Code{}, fmt.Errorf("%.100q is not a confirmation code, "+
			"which has eight groups of four letters and digits, and no U", text)
	}
	return Code(data), nil
}

// codeCharacter returns the character that r stands for, or -1 for a separator.
func codeCharacter(r rune) rune {
	if unicode.IsSpace(r) || unicode.Is(unicode.Dash, r) {
		return -1
	}
	switch r = unicode.ToUpper(r); r {
	case 'O':
		return '0'
	case 'I', 'L':
		return '1'
	}
	return r
}
