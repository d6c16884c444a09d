// Package quote checks TPM 2.0 quotes strictly.
//
// Parse the attestation key once with [ParseKey]. For each quote call
// [Key.Verify], then [Quote.CheckPCRs] and [Quote.CheckNonce]: a quote proves
// nothing about PCR values or freshness until those two pass.
//
// The structures are parsed here because the usual libraries are lax. They
// accept unrestricted keys, a wrong magic value, trailing bytes, a quote over
// no PCRs, repeated PCRs, and PCR values of the wrong length, which lets one
// register's value pass as another's. All of those are refused.
//
// An ECDSA signature has a twin that also verifies, so identify a quote by its
// attested bytes and never by its signature.
package quote

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Every error of this package wraps exactly one of these.
var (
	ErrMalformed = errors.New("malformed TPM structure")
	ErrKey       = errors.New("not an attestation key")
	ErrSignature = errors.New("the signature is not the attestation key's over this quote")
	ErrNotQuote  = errors.New("not a quote made by a TPM")
	ErrSelection = errors.New("the PCRs given are not the ones quoted")
	ErrPCRDigest = errors.New("the PCR values do not hash to the quote's digest")
	ErrNonce     = errors.New("the quote is for other qualifying data")
)

const (
	generatedValue = 0xff544347 // a restricted key signs no outside data that starts so
	attestQuote    = 0x8018
	maxBanks       = 16
	maxSelectBytes = 32
)

// A Quote is the content of a TPMS_ATTEST. Its slices alias the parsed bytes.
type Quote struct {
	Signer []byte // the key's qualified name
	Nonce  []byte // the qualifying data

	// Clock counts the milliseconds for which the TPM has been powered. After
	// a power loss it resumes from a saved, earlier value, and Safe is false
	// until it cannot repeat a value that it has reported.
	Clock uint64
	Safe  bool
	// Resets counts boots, and Restarts resumptions since the last boot. The
	// TPM offsets both, and Firmware, for keys outside the endorsement and
	// platform hierarchies.
	Resets, Restarts uint32
	Firmware         uint64

	Selection []Register // in the order in which the TPM hashed them
	PCRDigest []byte

	Scheme string // "RSASSA", "RSAPSS" or "ECDSA"; empty unless verified
	Hash   Bank   // of the signature and of PCRDigest; 0 unless verified
}

// Verify checks that sig, a TPMT_SIGNATURE, is the key's over attest, and that
// attest is a TPM-generated quote over at least one PCR.
func (k *Key) Verify(attest, sig []byte) (*Quote, error) {
	parsed, err := parseSignature(sig)
	if err != nil {
		return nil, err
	}
	if err := k.check(attest, parsed); err != nil {
		return nil, err
	}
	q, err := Parse(attest)
	if err != nil {
		return nil, err
	}
	q.Scheme = schemeNames[parsed.scheme]
	q.Hash = parsed.hash
	return q, nil
}

// Parse reads a TPMS_ATTEST without authenticating it. CheckPCRs always fails
// on the result.
func Parse(attest []byte) (*Quote, error) {
	in := cryptobyte.String(attest)
	if err := readQuoteHeader(&in); err != nil {
		return nil, err
	}

	var q Quote
	if !readSized(&in, &q.Signer) || !readSized(&in, &q.Nonce) {
		return nil, errQuoteTruncated
	}
	if err := q.readCounters(&in); err != nil {
		return nil, err
	}
	if err := q.readSelection(&in); err != nil {
		return nil, err
	}
	if !readSized(&in, &q.PCRDigest) {
		return nil, errQuoteTruncated
	}
	if !in.Empty() {
		return nil, fmt.Errorf("%w: %d bytes follow the quote", ErrMalformed, len(in))
	}
	return &q, nil
}

var errQuoteTruncated = fmt.Errorf("%w: the quote is truncated", ErrMalformed)

func readSized(in *cryptobyte.String, out *[]byte) bool {
	return in.ReadUint16LengthPrefixed((*cryptobyte.String)(out))
}

func readBank(in *cryptobyte.String, out *Bank) bool { return in.ReadUint16((*uint16)(out)) }

// readQuoteHeader requires a structure that a TPM generated, and of those a quote.
func readQuoteHeader(in *cryptobyte.String) error {
	var (
		magic uint32
		kind  uint16
	)
	if !in.ReadUint32(&magic) || !in.ReadUint16(&kind) {
		return errQuoteTruncated
	}
	if magic != generatedValue {
		return fmt.Errorf("%w: it starts with %08x, not %08x", ErrNotQuote, magic, uint32(generatedValue))
	}
	if kind != attestQuote {
		return fmt.Errorf("%w: it is an attestation of type 0x%04x", ErrNotQuote, kind)
	}
	return nil
}

// readCounters reads a TPMS_CLOCK_INFO and the firmware's version.
func (q *Quote) readCounters(in *cryptobyte.String) error {
	var safe uint8
	whole := in.ReadUint64(&q.Clock) &&
		in.ReadUint32(&q.Resets) &&
		in.ReadUint32(&q.Restarts) &&
		in.ReadUint8(&safe) &&
		in.ReadUint64(&q.Firmware)
	if !whole {
		return errQuoteTruncated
	}
	if safe > 1 {
		return fmt.Errorf("%w: the quote's clock flag is %d", ErrMalformed, safe)
	}
	q.Safe = safe == 1
	return nil
}

// readSelection reads a TPML_PCR_SELECTION that names at least one register.
func (q *Quote) readSelection(in *cryptobyte.String) error {
	var count uint32
	if !in.ReadUint32(&count) {
		return errQuoteTruncated
	}
	if count > maxBanks {
		return fmt.Errorf("%w: the quote lists %d banks", ErrMalformed, count)
	}

	q.Selection = make([]Register, 0, 24)
	for range count {
		if err := q.readBankSelection(in); err != nil {
			return err
		}
	}
	if len(q.Selection) == 0 {
		return fmt.Errorf("%w: the quote covers no PCR", ErrSelection)
	}
	return nil
}

// readBankSelection adds the registers of one TPMS_PCR_SELECTION. A bank that
// selects nothing may be an unknown one.
func (q *Quote) readBankSelection(in *cryptobyte.String) error {
	var (
		bank   Bank
		bitmap cryptobyte.String
	)
	if !readBank(in, &bank) || !in.ReadUint8LengthPrefixed(&bitmap) {
		return errQuoteTruncated
	}
	if len(bitmap) > maxSelectBytes {
		return fmt.Errorf("%w: the quote's selection has %d bytes", ErrMalformed, len(bitmap))
	}

	for _, register := range Selected(bank, bitmap) {
		if bank.Size() == 0 {
			return fmt.Errorf("%w: the quote's bank %v is unknown", ErrMalformed, bank)
		}
		if slices.Contains(q.Selection, register) {
			return fmt.Errorf("%w: the quote selects %v twice", ErrSelection, register)
		}
		q.Selection = append(q.Selection, register)
	}
	return nil
}

// Selected lists the registers of a TPMS_PCR_SELECTION bitmap of at most 32 bytes.
func Selected(bank Bank, bitmap []byte) []Register {
	registers := make([]Register, 0, 8*len(bitmap))
	for i := range 8 * len(bitmap) {
		if bitmap[i/8]>>(i%8)&1 == 1 {
			registers = append(registers, Register{bank, uint8(i)})
		}
	}
	return registers
}

// CheckPCRs checks that pcrs, in any order, are exactly the quoted registers
// and hold the quoted values.
func (q *Quote) CheckPCRs(pcrs []PCR) error {
	values := make([][]byte, len(q.Selection))
	for _, pcr := range pcrs {
		at := slices.Index(q.Selection, pcr.Register())
		switch {
		case at < 0:
			return fmt.Errorf("%w: the quote does not cover %v", ErrSelection, pcr.Register())
		case values[at] != nil:
			return fmt.Errorf("%w: %v is given twice", ErrSelection, pcr.Register())
		case len(pcr.Value) != pcr.Bank.Size():
			return fmt.Errorf("%w: %v has %d bytes, not %d",
				ErrSelection, pcr.Register(), len(pcr.Value), pcr.Bank.Size())
		}
		values[at] = pcr.Value
	}
	for at, value := range values {
		if value == nil {
			return fmt.Errorf("%w: %v has no value", ErrSelection, q.Selection[at])
		}
	}

	if q.Hash == 0 || !bytes.Equal(q.Hash.Sum(values...), q.PCRDigest) {
		return ErrPCRDigest
	}
	return nil
}

// CheckNonce checks that the quote's qualifying data is nonce.
func (q *Quote) CheckNonce(nonce []byte) error {
	if !bytes.Equal(q.Nonce, nonce) {
		return fmt.Errorf("%w: it holds \"%x\", not \"%x\"", ErrNonce, q.Nonce, nonce)
	}
	return nil
}
