package dataset

// An entry is a record of a Keyed dataset as a lookup's reply carries it: the key and the value, each
// after its length. Zeros may follow a run of entries.
const (
	// MinEntryOverhead is the fewest bytes that an entry takes besides its value.
	MinEntryOverhead = 3
	// MaxEntryOverhead is the most.
	MaxEntryOverhead = 2 + MaxKey + 3
)

// AppendEntry appends one record of a Keyed dataset.
func AppendEntry(dst, key, value []byte) []byte { return AppendCell(AppendCell(dst, key), value) }

// CutEntry returns the first entry of a run, if it has one.
func CutEntry(data []byte) (key, value, rest []byte, ok bool) {
	key, rest, ok = CutCell(data)
	if !ok || len(key) == 0 {
		return nil, nil, nil, false
	}
	value, rest, ok = CutCell(rest)
	return key, value, rest, ok
}
