package toolquote

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/internal/attest/quote"
)

const registers = 24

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
	seen := map[quote.Register]bool{}
	for _, pcr := range pcrs {
		if pcr.Bank.Size() == 0 {
			return nil, fmt.Errorf("its bank %v is unknown", pcr.Bank)
		}
		if len(pcr.Value) != pcr.Bank.Size() {
			return nil, fmt.Errorf("%v has %d bytes, not %d", pcr.Register(), len(pcr.Value), pcr.Bank.Size())
		}
		if seen[pcr.Register()] {
			return nil, fmt.Errorf("%v is given twice", pcr.Register())
		}
		seen[pcr.Register()] = true
	}
	return pcrs, nil
}

func parseAnyPCRs(data []byte, selection []quote.Register) ([]quote.PCR, error) {
	if decoded := text(data); !bytes.ContainsFunc(decoded, isBinary) {
		return parseText(decoded)
	}
	for _, parse := range []func([]byte) ([]quote.Register, [][]byte, bool){parseSerialized, parseMarshaled} {
		if listed, values, ok := parse(data); ok {
			return pair(listed, values)
		}
	}
	var values [][]byte
	in := cryptobyte.String(data)
	for _, register := range selection {
		if value := []byte(nil); in.ReadBytes(&value, register.Bank.Size()) {
			values = append(values, value)
		}
	}
	if len(values) != len(selection) || !in.Empty() {
		return nil, fmt.Errorf("its %d bytes are not YAML, a whole PCR file of tpm2_quote's, or the bare values of the quoted PCRs", len(data))
	}
	return pair(selection, values)
}

func isBinary(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }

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
		Selections [16]struct {
			Bank   quote.Bank
			Size   uint8
			Bitmap [4]byte
			_      byte
		}
		Lists uint32
	}
	var list struct {
		Count   uint32
		Digests [8]struct {
			Size  uint16
			Value [64]byte
		}
	}
	in := bytes.NewReader(data)
	if binary.Read(in, binary.LittleEndian, &header) != nil || header.Count == 0 || header.Count > 16 {
		return nil, nil, false
	}
	for _, s := range header.Selections[:header.Count] {
		if s.Size > 4 {
			return nil, nil, false
		}
		listed = append(listed, quote.Selected(s.Bank, s.Bitmap[:s.Size])...)
	}
	for range header.Lists {
		if binary.Read(in, binary.LittleEndian, &list) != nil || list.Count > 8 {
			return nil, nil, false
		}
		for _, digest := range list.Digests[:list.Count] {
			if digest.Size > 64 {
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
	if !in.ReadUint32(&banks) || banks == 0 || banks > 16 {
		return nil, nil, false
	}
	for range banks {
		if !in.ReadUint16(&bank) || !in.ReadUint8LengthPrefixed(&field) || len(field) > 4 {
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

// parseText reads nodes and not values, because YAML takes 0x… for a number.
func parseText(data []byte) ([]quote.PCR, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("it is not YAML or JSON: %w", err)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has a second YAML document")
	}
	banks := root.Content[0]
	if banks.Kind == yaml.ScalarNode {
		return parseList(strings.Fields(banks.Value))
	}
	if banks.Kind != yaml.MappingNode {
		return nil, errors.New("it does not map banks such as sha256 to PCR values")
	}
	// tpm2_quote, tpm2_checkquote and tpm2_eventlog print the banks under "pcrs", among other things.
	var sections []*yaml.Node
	for entry := range slices.Chunk(banks.Content, 2) {
		if strings.EqualFold(entry[0].Value, "pcrs") && entry[1].Kind == yaml.MappingNode {
			sections = append(sections, entry[1].Content...)
		} else if _, err := quote.ParseBank(entry[0].Value); err == nil {
			sections = append(sections, entry...)
		} else if _, err := strconv.Atoi(entry[0].Value); err == nil || isBank(entry[1]) {
			return nil, fmt.Errorf("line %d: %q is not a PCR bank such as sha256", entry[0].Line, entry[0].Value)
		}
	}
	var pcrs []quote.PCR
	for entry := range slices.Chunk(sections, 2) {
		values, err := parseBank(entry[0], entry[1])
		if err != nil {
			return nil, err
		}
		pcrs = append(pcrs, values...)
	}
	return pcrs, nil
}

// isBank reports whether a node looks like PCR values, so that a misspelt bank
// is an error and not a part of a reference that goes unchecked.
func isBank(node *yaml.Node) bool {
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return false
	}
	_, err := strconv.Atoi(node.Content[0].Value)
	return err == nil
}

func parseBank(name, values *yaml.Node) ([]quote.PCR, error) {
	bank, err := quote.ParseBank(name.Value)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", name.Line, err)
	}
	if values.Kind != yaml.MappingNode && values.Tag != "!!null" {
		return nil, fmt.Errorf("line %d: %v does not map PCR numbers to values", name.Line, bank)
	}
	var pcrs []quote.PCR
	for entry := range slices.Chunk(values.Content, 2) {
		index, err := strconv.ParseUint(entry[0].Value, 10, 8)
		if err != nil || index >= registers {
			return nil, fmt.Errorf("line %d: %q is not a PCR number from 0 to %d", entry[0].Line, entry[0].Value, registers-1)
		}
		value, err := ParseHex(entry[1].Value)
		if err != nil || entry[1].Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: the value of PCR %d is not hexadecimal", entry[0].Line, index)
		}
		pcrs = append(pcrs, quote.PCR{Bank: bank, Index: uint8(index), Value: value})
	}
	return pcrs, nil
}

func parseList(lines []string) ([]quote.PCR, error) {
	if len(lines) != registers {
		return nil, fmt.Errorf("it is neither YAML that maps banks to PCR values nor a list of all %d values", registers)
	}
	pcrs := make([]quote.PCR, registers)
	for i, line := range lines {
		value, err := ParseHex(line)
		if err != nil {
			return nil, fmt.Errorf("the value of PCR %d is not hexadecimal", i)
		}
		pcrs[i] = quote.PCR{Index: uint8(i), Value: value}
		if pcrs[i].Bank = bankOfSize(len(pcrs[0].Value)); pcrs[i].Bank == 0 {
			return nil, fmt.Errorf("no bank has values of %d bytes", len(value))
		}
	}
	return pcrs, nil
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

// ParseHex reads hexadecimal in either case, with or without 0x.
func ParseHex(s string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "0x"))
}
