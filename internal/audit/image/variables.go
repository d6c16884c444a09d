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
	storeHeaderSize        = 28

	variableMagic = 0x55aa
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
	errFormat := errors.New("not an OVMF variable store, such as OVMF_VARS_4M.fd")
	if len(store) < volumeHeaderSizeOffset+2 || string(store[volumeMagicOffset:][:4]) != "_FVH" {
		return nil, errFormat
	}
	start := int(binary.LittleEndian.Uint16(store[volumeHeaderSizeOffset:]))
	if len(store) < start+storeHeaderSize || [16]byte(store[start:]) != guid(storeGUID) {
		return nil, errFormat
	}
	end := int64(start) + int64(binary.LittleEndian.Uint32(store[start+16:]))
	if end > int64(len(store)) {
		return nil, errFormat
	}

	store = bytes.Clone(store)
	wideName := wideString(name)
	at := int64(start + storeHeaderSize)
	for at < end {
		var old variableHeader
		size, err := binary.Decode(store[at:end], binary.LittleEndian, &old)
		if err != nil || old.Magic != variableMagic {
			break
		}
		if old.Vendor == guid(vendor) && bytes.HasPrefix(store[at+int64(size):end], wideName) {
			store[at+2] &= stateDeleted
		}
		at = (at + int64(size) + int64(old.NameSize) + int64(old.DataSize) + 3) &^ 3
	}
	record, err := binary.Append(nil, binary.LittleEndian, variableHeader{
		Magic: variableMagic, State: stateAdded, Attributes: binary.LittleEndian.Uint32(value),
		NameSize: uint32(len(wideName)), DataSize: uint32(len(value) - 4), Vendor: guid(vendor),
	})
	if err != nil {
		return nil, err
	}
	record = slices.Concat(record, wideName, value[4:])
	if at+int64(len(record)) > end {
		return nil, fmt.Errorf("the variable store has no room for %d bytes; start from a fresh OVMF_VARS_4M.fd", len(record))
	}
	copy(store[at:], record)
	return store, nil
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
