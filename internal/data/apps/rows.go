package apps

import (
	"bytes"
	"encoding/binary"
)

// rowsMagic and a uint32 begin a query of a model. A server charges that many rows to the
// client's quota, and the enclave answers no more of them.
const rowsMagic = "argos/rows/1\n"

// AppendRows appends the start of a query of that many rows.
func AppendRows(dst []byte, rows int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, rowsMagic...), uint32(rows))
}

// CutRows returns the rows that a first call declares, and what follows.
func CutRows(input []byte) (rows int64, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(input, []byte(rowsMagic))
	if !ok || len(rest) < 4 {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint32(rest)), rest[4:], true
}
