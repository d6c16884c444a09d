package image

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// The layout of edk2's store of authenticated variables: a firmware volume
// header, a store header, and then variables at 4-byte boundaries up to erased
// flash. Each is a variableHeader, a UTF-16 name and the data.
const (
	volumeMagicOffset      = 0x28
	volumeHeaderSizeOffset = 0x30
	storeGUID              = "aaf32c78-947b-439a-a180-2e144ec37792"
	storeSizeOffset        = 16
	storeHeaderSize        = 28

	variableMagic = 0x55aa
	stateOffset   = 2
	stateAdded    = 0x3f
	stateDeleted  = 0x3d
)

type variableHeader struct {
	Magic              uint16
	State, _           uint8
	Attributes         uint32
	_                  [28]byte // a counter, a time and a key index, for signed variables
	NameSize, DataSize uint32
	Vendor             [16]byte
}

// SetVariable returns a copy of an OVMF variable store (OVMF_VARS.fd) with one
// variable set. The value is as efivarfs has it: four bytes of attributes, then
// the data.
func SetVariable(store []byte, name, vendor string, value []byte) ([]byte, error) {
	start, end, ok := variableArea(store)
	if !ok {
		return nil, errors.New("not an OVMF variable store, such as OVMF_VARS_4M.fd")
	}
	store = bytes.Clone(store)
	wideName := wideString(name)
	free := deleteVariable(store[:end], start, wideName, guid(vendor))

	attributes, data := binary.LittleEndian.Uint32(value), value[4:]
	header, err := binary.Append(nil, binary.LittleEndian, variableHeader{
		Magic:      variableMagic,
		State:      stateAdded,
		Attributes: attributes,
		NameSize:   uint32(len(wideName)),
		DataSize:   uint32(len(data)),
		Vendor:     guid(vendor),
	})
	if err != nil {
		return nil, err
	}
	record := slices.Concat(header, wideName, data)
	if free+int64(len(record)) > end {
		return nil, fmt.Errorf("the variable store has no room for %d bytes; start from a fresh OVMF_VARS_4M.fd",
			len(record))
	}
	copy(store[free:], record)
	return store, nil
}

// variableArea returns where a store's variables start, and where the room for them ends.
func variableArea(store []byte) (start, end int64, ok bool) {
	if len(store) < volumeHeaderSizeOffset+2 || string(store[volumeMagicOffset:][:4]) != "_FVH" {
		return 0, 0, false
	}
	header := int(binary.LittleEndian.Uint16(store[volumeHeaderSizeOffset:]))
	if len(store) < header+storeHeaderSize || [16]byte(store[header:]) != guid(storeGUID) {
		return 0, 0, false
	}
	end = int64(header) + int64(binary.LittleEndian.Uint32(store[header+storeSizeOffset:]))
	return int64(header + storeHeaderSize), end, end <= int64(len(store))
}

// deleteVariable marks every copy of a variable as deleted, and returns the
// offset after the last variable, which a damaged store may put past its end.
func deleteVariable(store []byte, start int64, wideName []byte, vendor [16]byte) (free int64) {
	at := start
	for at < int64(len(store)) {
		var header variableHeader
		size, err := binary.Decode(store[at:], binary.LittleEndian, &header)
		if err != nil || header.Magic != variableMagic {
			break
		}
		name := at + int64(size)
		if header.Vendor == vendor && bytes.HasPrefix(store[name:], wideName) {
			store[at+stateOffset] &= stateDeleted
		}
		at = (name + int64(header.NameSize) + int64(header.DataSize) + 3) &^ 3
	}
	return at
}

// guid encodes a constant as UEFI does, its first three groups little-endian.
func guid(text string) [16]byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	slices.Reverse(b[0:4])
	slices.Reverse(b[4:6])
	slices.Reverse(b[6:8])
	return [16]byte(b)
}

// wideString encodes text as UEFI does: UTF-16, little-endian, with a final NUL.
func wideString(s string) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(s+"\x00")))
	return b
}
