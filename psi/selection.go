package psi

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

// A selection is the caller's items, and which of them are asked about.
type selection struct {
	items       []string
	normalizer  func(Rule) (normalize.Func, error)
	skipInvalid bool

	indexes []int // in items, of each key
	skipped []ItemError
}

// keys returns the normal forms under a set's rule.
func (s *selection) keys(rule Rule) ([]string, error) {
	normal, err := s.normalizer(rule)
	if err != nil {
		return nil, err
	}
	s.indexes = nil
	s.skipped = nil
	var keys []string
	for i, item := range s.items {
		key, err := normal(item)
		if err != nil {
			s.skipped = append(s.skipped, ItemError{Index: i, Err: err})
			continue
		}
		keys = append(keys, key)
		s.indexes = append(s.indexes, i)
	}
	if len(s.skipped) > 0 && !s.skipInvalid {
		return nil, &s.skipped[0]
	}
	return keys, nil
}

// restore turns a result about the keys into one about the items.
func (s *selection) restore(result *Result) {
	result.Skipped = s.skipped
	for i := range result.Matches {
		member := &result.Matches[i]
		member.Index = s.indexes[member.Index]
		member.Item = s.items[member.Index]
		for j, repeat := range member.Repeats {
			member.Repeats[j] = s.indexes[repeat]
		}
	}
}

func byRule(rule Rule) (normalize.Func, error) { return normalize.New(rule.Name, rule.Region) }

// asHashes refuses a set of anything else, which would report every hash as absent.
func asHashes(rule Rule) (normalize.Func, error) {
	if rule.Name != normalize.HIBP {
		return nil, errors.New("the dataset is not a list of password hashes")
	}
	return normalHash, nil
}

func normalHash(text string) (string, error) {
	hash, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(hash) != sha1.Size {
		return "", errors.New("it is not a SHA-1 hash, which has 40 hexadecimal digits")
	}
	return fmt.Sprintf("%X", hash), nil
}
