package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// A file starts with the magic string, a major and a minor version of one byte each, and the length
// of the header: two little-endian bytes in version 1, and four later. The header is a Python
// dictionary, padded with spaces, and the values follow it:
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (100000, 384), }
type header struct {
	dtype   dtype
	fortran bool
	shape   []int
}

// maxHeader is far more than an array of numbers needs.
const maxHeader = 1 << 16

var (
	errHeader     = errors.New("the .npy header is malformed")
	errStructured = errors.New("the array has named fields, not plain numbers")
)

func readHeader(file io.Reader) (header, error) {
	length, err := readLength(file)
	if err != nil {
		return header{}, err
	}
	if length > maxHeader {
		return header{}, fmt.Errorf("the .npy header claims %d bytes, and the limit is %d", length, maxHeader)
	}
	text := make([]byte, length)
	if err := readFull(file, text); err != nil {
		return header{}, err
	}
	return parseHeader(string(text))
}

func readLength(file io.Reader) (uint32, error) {
	var start [len(Magic) + 2]byte
	if err := readFull(file, start[:]); err != nil {
		return 0, err
	}
	version, ok := strings.CutPrefix(string(start[:]), Magic)
	if !ok {
		return 0, errors.New("it is not a .npy file")
	}

	var length [4]byte
	var err error
	switch version {
	case "\x01\x00":
		err = readFull(file, length[:2])
	case "\x02\x00", "\x03\x00":
		err = readFull(file, length[:])
	default:
		err = fmt.Errorf("version %d.%d of the .npy format is unknown", version[0], version[1])
	}
	return binary.LittleEndian.Uint32(length[:]), err
}

func readFull(file io.Reader, dst []byte) error {
	_, err := io.ReadFull(file, dst)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short: it ends inside the .npy header")
	}
	return err
}

var (
	dictionary = regexp.MustCompile(`(?s)^\s*\{(.*)\}\s*$`)
	// An entry's value is a string, a truth value, a tuple of counts, or the list that describes fields.
	entry = regexp.MustCompile(
		`(?s)^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([\dL,\s]*\)|\[.*\])\s*(?:,\s*|$)`)
)

// parseHeader takes the entries in any order and with either quote, as other programs write them.
func parseHeader(text string) (h header, err error) {
	entries, err := splitEntries(text)
	if err != nil {
		return header{}, err
	}
	if h.dtype, err = parseDescr(entries["descr"]); err != nil {
		return header{}, err
	}
	order := entries["fortran_order"]
	if len(entries) != 3 || order != "True" && order != "False" {
		return header{}, errHeader
	}
	h.fortran = order == "True"
	h.shape, err = parseShape(entries["shape"])
	return h, err
}

func splitEntries(text string) (map[string]string, error) {
	inside := dictionary.FindStringSubmatch(text)
	if inside == nil {
		return nil, errHeader
	}
	entries := map[string]string{}
	for rest := inside[1]; rest != ""; {
		match := entry.FindStringSubmatch(rest)
		if match == nil || entries[match[1]] != "" {
			return nil, errHeader
		}
		entries[match[1]] = match[2]
		rest = rest[len(match[0]):]
	}
	return entries, nil
}

func parseShape(tuple string) (shape []int, err error) {
	if !strings.HasPrefix(tuple, "(") {
		return nil, errHeader
	}
	counts := strings.Split(strings.Trim(tuple, "()"), ",")
	for i, count := range counts {
		count = strings.TrimSpace(count)
		if count == "" && i == len(counts)-1 {
			break
		}
		n, err := strconv.Atoi(strings.TrimSuffix(count, "L")) // Python 2 marks long integers
		if err != nil {
			return nil, errHeader
		}
		shape = append(shape, n)
	}
	return shape, nil
}
