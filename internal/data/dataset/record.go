package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// A Salt hides a [Set] or a [Model] behind its commitment. It is zero for other kinds.
type Salt [32]byte

// A Record is one key and its value, or one position and its value.
type Record struct {
	// Hash orders the records if the kind has keys, and is unique among them.
	// A Hashes dataset keeps its first HashSize bytes, and nothing else.
	Hash [32]byte
	// Index is the position in the whole dataset, if the kind has no keys.
	Index uint64
	// Key is 1 to MaxKey bytes, already normalised, if the kind has keys.
	Key []byte
	// Value is read with [Header.Rows] if the kind has keys, and with [Numbers]
	// in a Table.
	Value []byte
}

// KeyHash returns the Hash of the record with this key in a Keyed dataset. Its
// first two bytes choose the bucket, and so the shard: use later ones to place
// records within a shard.
func KeyHash(key []byte) [32]byte { return Salt{}.KeyHash(key) }

// KeyHash returns the Hash of the record with this key. A Set's is salted, so
// that the sizes of its shards say nothing about its items.
func (s Salt) KeyHash(key []byte) [32]byte {
	var buffer [160]byte // keeps most keys off the heap
	if s == (Salt{}) {
		return sha256.Sum256(append(appendLabel(buffer[:0], labelKey), key...))
	}
	prefix := append(appendLabel(buffer[:0], labelItem), s[:]...)
	return sha256.Sum256(append(prefix, key...))
}

// AppendCell appends text, after its length, to a value. A row is one cell for
// each column. A value is one row or, if the header says Repeats, one or more
// rows in the order of their bytes.
func AppendCell[Text string | []byte](value []byte, text Text) []byte {
	return append(binary.AppendUvarint(value, uint64(len(text))), text...)
}

// CutCell undoes [AppendCell]. It refuses a length that is not in its shortest form.
func CutCell(data []byte) (cell, rest []byte, ok bool) {
	length, size := binary.Uvarint(data)
	padded := size > 1 && data[size-1] == 0
	if size <= 0 || padded || length > uint64(len(data)-size) {
		return nil, nil, false
	}
	end := size + int(length)
	return data[size:end:end], data[end:], true
}

// Rows decodes a value of a Keyed dataset or a label of a Set. There is at
// least one row, and each has one cell for each column.
func (h Header) Rows(value []byte) ([][]string, error) {
	if !h.validRows(value) {
		return nil, invalid("a value does not match the header's columns")
	}
	var rows [][]string
	for len(rows) == 0 || len(value) > 0 {
		row := make([]string, len(h.Columns))
		for i := range row {
			var cell []byte
			cell, value, _ = CutCell(value)
			row[i] = string(cell)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// validRows reports whether value is one row or, with Repeats, several in order.
func (h *Header) validRows(value []byte) bool {
	var previous []byte
	for {
		rest := value
		var ok bool
		for range h.Columns {
			if _, rest, ok = CutCell(rest); !ok {
				return false
			}
		}
		row := value[:len(value)-len(rest)]
		if bytes.Compare(previous, row) > 0 {
			return false
		}
		if len(rest) == 0 {
			return true
		}
		if !h.Repeats || len(row) == 0 {
			return false
		}
		previous, value = row, rest
	}
}

// AppendNumbers appends the value of a Table's row to dst.
func AppendNumbers(dst []byte, row []int64) []byte {
	for _, n := range row {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// Numbers appends to dst the integers in the value of a Table's row.
func Numbers(dst []int64, value []byte) []int64 {
	for n := range slices.Chunk(value, 8) {
		dst = append(dst, int64(binary.BigEndian.Uint64(n)))
	}
	return dst
}

// A tally sums up the records of a bucket.
type tally struct {
	records, bytes uint64
	longest        uint32
}

// scan validates the content of one bucket, and passes each record to visit
// unless that is nil.
func (p *preamble) scan(bucket uint32, data []byte, visit func(Record) error) (tally, error) {
	switch {
	case p.Header.Kind == Hashes:
		return scanHashes(bucket, data, visit)
	case p.Header.Kind.HasKeys():
		return p.scanKeys(bucket, data, visit)
	}
	return p.scanPositions(bucket, data, visit)
}

func (p *preamble) scanKeys(bucket uint32, data []byte, visit func(Record) error) (tally, error) {
	var t tally
	var previous [32]byte
	for len(data) > 0 {
		key, value, rest, ok := p.Header.cutRecord(data)
		if !ok {
			return t, invalid("bucket %d holds a damaged or ill-formed record", bucket)
		}
		data = rest

		r := Record{Hash: p.Salt.KeyHash(key), Key: key, Value: value}
		ascending := t.records == 0 || bytes.Compare(previous[:], r.Hash[:]) < 0
		if bucketOf(r.Hash) != bucket || !ascending {
			return t, invalid("bucket %d holds a damaged, repeated or misplaced key", bucket)
		}
		previous = r.Hash

		t.records++
		t.bytes += uint64(len(value))
		t.longest = max(t.longest, uint32(len(value)))
		if visit != nil {
			if err := visit(r); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

// cutRecord cuts a key and a value that suit h from the start of data.
func (h *Header) cutRecord(data []byte) (key, value, rest []byte, ok bool) {
	key, rest, ok = CutCell(data)
	if !ok || len(key) == 0 || len(key) > MaxKey {
		return nil, nil, nil, false
	}
	value, rest, ok = CutCell(rest)
	if !ok || len(value) > int(h.MaxValue) || !h.validRows(value) {
		return nil, nil, nil, false
	}
	return key, value, rest, true
}

func (p *preamble) scanPositions(bucket uint32, data []byte, visit func(Record) error) (tally, error) {
	h := &p.Header
	index, end := h.firstIndex(bucket), h.firstIndex(bucket+1)
	t := tally{records: end - index, bytes: uint64(len(data)), longest: h.MaxValue}
	if t.bytes != t.records*uint64(h.MaxValue) {
		return t, invalid("bucket %d has the wrong size for the header's counts", bucket)
	}
	for value := range slices.Chunk(data, int(h.MaxValue)) {
		if err := h.checkNumbers(index, value); err != nil {
			return t, err
		}
		if visit != nil {
			if err := visit(Record{Index: index, Value: value}); err != nil {
				return t, err
			}
		}
		index++
	}
	return t, nil
}

// checkNumbers checks that a Table's row lies in the header's ranges.
func (h *Header) checkNumbers(index uint64, value []byte) error {
	if h.Kind != Table {
		return nil
	}
	for i, c := range h.Columns {
		if n := int64(binary.BigEndian.Uint64(value[8*i:])); n < c.Min || n > c.Max {
			return invalid("row %d is outside the header's range for column %q", index+1, c.Name)
		}
	}
	return nil
}
