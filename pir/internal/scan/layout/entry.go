package layout

import (
	"encoding/binary"

	"github.com/argos/argos/internal/data/dataset"
)

// An entry is a key after its length, and then a value after its length plus one. A zero in place of
// the value says that the key was deleted. A keyed row is entries, then zeros.
const (
	minEntryOverhead = 3
	maxEntryOverhead = 2 + dataset.MaxKey + 3

	// MaxEntry is the length of the longest entry.
	MaxEntry = dataset.MaxValue + maxEntryOverhead
)

// AppendEntry appends one record of a Keyed dataset.
func AppendEntry(dst, key, value []byte) []byte {
	dst = dataset.AppendCell(dst, key)
	dst = binary.AppendUvarint(dst, uint64(len(value))+1)
	return append(dst, value...)
}

// AppendDeletion appends the entry that hides a key of the main table.
func AppendDeletion(dst, key []byte) []byte { return append(dataset.AppendCell(dst, key), 0) }

// CutEntry returns the first entry of a row, if it has one. The value is nil only for a deletion.
func CutEntry(row []byte) (key, value, rest []byte, ok bool) {
	key, rest, ok = dataset.CutCell(row)
	if !ok || len(key) == 0 {
		return nil, nil, nil, false
	}
	tag, size := binary.Uvarint(rest)
	padded := size > 1 && rest[size-1] == 0
	if size <= 0 || padded || tag > uint64(len(rest)-size)+1 {
		return nil, nil, nil, false
	}
	rest = rest[size:]
	if tag == 0 {
		return key, nil, rest, true
	}
	return key, rest[:tag-1], rest[tag-1:], true
}
