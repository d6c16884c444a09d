package toolquote

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/quote"
)

// parseText reads nodes and not values, because YAML takes 0x… for a number.
func parseText(data []byte) ([]quote.PCR, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("it is not YAML or JSON: %w", err)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has a second YAML document")
	}

	switch top := root.Content[0]; top.Kind {
	case yaml.ScalarNode:
		return parseList(strings.Fields(top.Value))
	case yaml.MappingNode:
		return parseMapping(top)
	}
	return nil, errors.New("it does not map banks such as sha256 to PCR values")
}

func parseMapping(mapping *yaml.Node) ([]quote.PCR, error) {
	banks, err := findBanks(mapping)
	if err != nil {
		return nil, err
	}
	var pcrs []quote.PCR
	for entry := range slices.Chunk(banks, 2) {
		values, err := parseBank(entry[0], entry[1])
		if err != nil {
			return nil, err
		}
		pcrs = append(pcrs, values...)
	}
	return pcrs, nil
}

// findBanks returns each bank's name and then its values. tpm2_quote,
// tpm2_checkquote and tpm2_eventlog print them under "pcrs", among other things.
func findBanks(mapping *yaml.Node) ([]*yaml.Node, error) {
	var banks []*yaml.Node
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		_, notBank := quote.ParseBank(key.Value)
		switch {
		case strings.EqualFold(key.Value, "pcrs") && value.Kind == yaml.MappingNode:
			banks = append(banks, value.Content...)
		case notBank == nil:
			banks = append(banks, key, value)
		case isNumber(key) || isBank(value):
			return nil, fmt.Errorf("line %d: %q is not a PCR bank such as sha256", key.Line, key.Value)
		}
	}
	return banks, nil
}

// isBank reports whether a node looks like PCR values, so that a misspelt bank
// is an error and not a part of a reference that goes unchecked.
func isBank(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) > 0 && isNumber(node.Content[0])
}

func isNumber(node *yaml.Node) bool {
	_, err := strconv.Atoi(node.Value)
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
		key, text := entry[0], entry[1]
		index, err := strconv.ParseUint(key.Value, 10, 8)
		if err != nil || index >= registers {
			return nil, fmt.Errorf("line %d: %q is not a PCR number from 0 to %d", key.Line, key.Value, registers-1)
		}
		value, err := ParseHex(text.Value)
		if err != nil || text.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: the value of PCR %d is not hexadecimal", key.Line, index)
		}
		pcrs = append(pcrs, quote.PCR{Bank: bank, Index: uint8(index), Value: value})
	}
	return pcrs, nil
}

// parseList reads all values of one bank, which the size of the first one gives.
func parseList(lines []string) ([]quote.PCR, error) {
	if len(lines) != registers {
		return nil, fmt.Errorf("it is neither YAML that maps banks to PCR values nor a list of all %d values",
			registers)
	}
	var bank quote.Bank
	pcrs := make([]quote.PCR, registers)
	for i, line := range lines {
		value, err := ParseHex(line)
		if err != nil {
			return nil, fmt.Errorf("the value of PCR %d is not hexadecimal", i)
		}
		if i == 0 {
			bank = bankOfSize(len(value))
		}
		if bank == 0 {
			return nil, fmt.Errorf("no bank has values of %d bytes", len(value))
		}
		pcrs[i] = quote.PCR{Bank: bank, Index: uint8(i), Value: value}
	}
	return pcrs, nil
}

// ParseHex reads hexadecimal in either case, with or without 0x.
func ParseHex(s string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "0x"))
}
