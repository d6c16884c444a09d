package toolquote

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/textfile"
)

// registers is the number of PCRs in a bank.
const registers = 24

// The capacities of tpm2-tools' structures.
const (
	maxBanks      = 16
	maxBitmapSize = 4
	maxListLength = 8
	maxDigestSize = 64
)

// ParsePCRs reads PCR values in any form that tpm2-tools writes: serialized,
// marshaled, bare values in the order of selection, or YAML. It also reads JSON,
// and a list of all 24 values of one bank, one a line.
func ParsePCRs(data []byte, selection []quote.Register) ([]quote.PCR, error) {
	pcrs, err := parseAnyPCRs(data, selection)
	if err != nil {
		return nil, err
	}
	if len(pcrs) == 0 {
		return nil, errors.New("it holds no PCR values")
	}
	if err := checkValues(pcrs); err != nil {
		return nil, err
	}
	return pcrs, nil
}

// checkValues requires one value, of its bank's length, for each register.
func checkValues(pcrs []quote.PCR) error {
	seen := map[quote.Register]bool{}
	for _, pcr := range pcrs {
		if pcr.Bank.Size() == 0 {
			return fmt.Errorf("its bank %v is unknown", pcr.Bank)
		}
		if len(pcr.Value) != pcr.Bank.Size() {
			return fmt.Errorf("%v has %d bytes, not %d", pcr.Register(), len(pcr.Value), pcr.Bank.Size())
		}
		if seen[pcr.Register()] {
			return fmt.Errorf("%v is given twice", pcr.Register())
		}
		seen[pcr.Register()] = true
	}
	return nil
}

func parseAnyPCRs(data []byte, selection []quote.Register) ([]quote.PCR, error) {
	if text := textfile.Decode(data); !bytes.ContainsFunc(text, isBinary) {
		return parseText(text)
	}
	if listed, values, ok := parseSerialized(data); ok {
		return pair(listed, values)
	}
	if listed, values, ok := parseMarshaled(data); ok {
		return pair(listed, values)
	}
	if values, ok := parseBare(data, selection); ok {
		return pair(selection, values)
	}
	return nil, fmt.Errorf("its %d bytes are not YAML, a whole PCR file of tpm2_quote's, "+
		"or the bare values of the quoted PCRs", len(data))
}

// parseBare reads values that follow each other in the order of selection.
func parseBare(data []byte, selection []quote.Register) (values [][]byte, ok bool) {
	in := cryptobyte.String(data)
	for _, register := range selection {
		var value []byte
		if !in.ReadBytes(&value, register.Bank.Size()) {
			return nil, false
		}
		values = append(values, value)
	}
	return values, in.Empty()
}

func isBinary(r rune) bool {
	return r == utf8.RuneError || (unicode.IsControl(r) && !unicode.IsSpace(r))
}

func pair(listed []quote.Register, values [][]byte) ([]quote.PCR, error) {
	if len(listed) != len(values) {
		return nil, fmt.Errorf("it selects %d PCRs and holds %d values", len(listed), len(values))
	}
	pcrs := make([]quote.PCR, len(listed))
	for i, register := range listed {
		pcrs[i] = quote.PCR{Bank: register.Bank, Index: register.Index, Value: values[i]}
	}
	return pcrs, nil
}

// parseSerialized reads tpm2_quote's default, a dump of little-endian C structures.
func parseSerialized(data []byte) (listed []quote.Register, values [][]byte, ok bool) {
	var header struct {
		Count      uint32
		Selections [maxBanks]struct {
			Bank   quote.Bank
			Size   uint8
			Bitmap [maxBitmapSize]byte
			_      byte
		}
		Lists uint32
	}
	var list struct {
		Count   uint32
		Digests [maxListLength]struct {
			Size  uint16
			Value [maxDigestSize]byte
		}
	}

	in := bytes.NewReader(data)
	if binary.Read(in, binary.LittleEndian, &header) != nil || header.Count == 0 || header.Count > maxBanks {
		return nil, nil, false
	}
	for _, s := range header.Selections[:header.Count] {
		if s.Size > maxBitmapSize {
			return nil, nil, false
		}
		listed = append(listed, quote.Selected(s.Bank, s.Bitmap[:s.Size])...)
	}

	for range header.Lists {
		if binary.Read(in, binary.LittleEndian, &list) != nil || list.Count > maxListLength {
			return nil, nil, false
		}
		for _, digest := range list.Digests[:list.Count] {
			if digest.Size > maxDigestSize {
				return nil, nil, false
			}
			values = append(values, slices.Clone(digest.Value[:digest.Size]))
		}
	}
	return listed, values, in.Len() == 0
}

// parseMarshaled reads the same structures in the TPM's own encoding.
func parseMarshaled(data []byte) (listed []quote.Register, values [][]byte, ok bool) {
	var (
		in                    = cryptobyte.String(data)
		banks, lists, digests uint32
		bank                  uint16
		field                 cryptobyte.String
	)
	if !in.ReadUint32(&banks) || banks == 0 || banks > maxBanks {
		return nil, nil, false
	}
	for range banks {
		if !in.ReadUint16(&bank) || !in.ReadUint8LengthPrefixed(&field) || len(field) > maxBitmapSize {
			return nil, nil, false
		}
		listed = append(listed, quote.Selected(quote.Bank(bank), field)...)
	}

	if !in.ReadUint32(&lists) {
		return nil, nil, false
	}
	for range lists {
		if !in.ReadUint32(&digests) {
			return nil, nil, false
		}
		for range digests {
			if !in.ReadUint16LengthPrefixed(&field) {
				return nil, nil, false
			}
			values = append(values, field)
		}
	}
	return listed, values, in.Empty()
}

// bankOfSize picks among SHA-1 and SHA-2, and is 0 if none fits.
func bankOfSize(size int) quote.Bank {
	for _, bank := range []quote.Bank{quote.SHA1, quote.SHA256, quote.SHA384, quote.SHA512} {
		if bank.Size() == size {
			return bank
		}
	}
	return 0
}
