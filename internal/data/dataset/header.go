// Package dataset is the file format that carries data into an enclave, and the
// commitment to it. A [Reader] validates a file and computes the commitment from
// its bytes. What it leaves behind, a [State], is enough to check a delta.
// [Writer], [Split], [Diff] and [Apply] make files, shards and deltas. Every input
// is treated as hostile, and every content has one encoding.
//
// A dataset is a public [Header] and a list of records, spread over 65,536 fixed
// buckets whose hashes are the leaves of a Merkle tree. docs/spec/formats.md
// specifies each byte.
package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte"
)

// Limits of the format.
const (
	MaxKey = 4096
	// MaxValue leaves room for 64 KiB of text and the lengths of its cells.
	MaxValue   = 68 << 10
	MaxColumns = 4096
	MaxName    = 200 // bytes in a column's name
	MaxScale   = 18
	MaxShards  = 1024
	MaxRecords = 1 << 40
	// MaxDetails leaves room in maxHeader for the other fields of a header with few columns.
	MaxDetails = maxHeader - 1<<10

	maxHeader = 1 << 20 // the most that a statement carries
)

// ErrInvalid is wrapped by every error about the bytes of a dataset or delta.
var ErrInvalid = errors.New("invalid dataset")

// ErrNeedsShards is wrapped by errors about a dataset that one enclave cannot serve.
var ErrNeedsShards = errors.New("split it into more shards")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Column is one cell of every row. In a [Table], a stored integer n lies in
// [Min, Max] and stands for n / 10^Scale. In other kinds those fields are zero.
type Column struct {
	Name     string
	Scale    uint8
	Min, Max int64
}

// A Header is the public description of a whole dataset.
type Header struct {
	Kind Kind
	// Records counts distinct keys, or positions.
	Records uint64
	// Bytes is the total length of the values. A Set keeps it private, as zero.
	Bytes uint64
	// MaxValue is the length of the longest value. If the kind has no keys,
	// every value has this length.
	MaxValue uint32
	// Key names the key column of a Keyed dataset, or of the rows that an Indexed
	// one with Details holds inside its records.
	Key string
	// Columns are the cells of a value. They do not include the key.
	Columns []Column
	// Repeats says that a value may hold several rows.
	Repeats bool
	// Normalize and Region name the rule of package normalize that was applied
	// to the keys. Both are empty if keys were left as they are.
	Normalize, Region string
	// Scheme serves a Keyed, an Indexed or a Hashes dataset.
	Scheme Scheme
	// Details say what the records mean, in a format that the application defines
	// and parses strictly. A Model, Vectors and any dataset under Scan may have
	// them. Whoever does not understand them must not read the records.
	Details []byte
}

// Marshal returns the committed bytes of a valid header. Names are in lower
// case there, so that the case of a source file's header does not change the
// commitment. [Header.Spelling] has the rest.
func (h Header) Marshal() []byte {
	var b cryptobyte.Builder
	b.AddUint8(h.version())
	b.AddUint8(uint8(h.Kind))
	b.AddUint64(h.Records)
	b.AddUint64(h.Bytes)
	b.AddUint32(h.MaxValue)
	b.AddUint8(h.flags())
	addText(&b, h.Normalize)
	addText(&b, h.Region)
	addText(&b, strings.ToLower(h.Key))
	b.AddUint16(uint16(len(h.Columns)))
	for _, c := range h.Columns {
		addText(&b, strings.ToLower(c.Name))
		if h.Kind == Table {
			b.AddUint8(c.Scale)
			b.AddUint64(uint64(c.Min))
			b.AddUint64(uint64(c.Max))
		}
	}
	if h.version() == detailsVersion {
		addBlock(&b, h.Details)
	}
	return b.BytesOrPanic()
}

// Spelling returns the key's and columns' names as the source wrote them, or
// nil if they are in lower case. It is not committed: whoever supplies it can
// change the case of a name, and nothing else.
func (h Header) Spelling() []byte {
	var b cryptobyte.Builder
	lower := true
	for _, name := range h.names() {
		addText(&b, *name)
		lower = lower && *name == strings.ToLower(*name)
	}
	if lower {
		return nil
	}
	return b.BytesOrPanic()
}

// ParseHeader reads the results of [Header.Marshal] and [Header.Spelling]. With
// an empty spelling, names are in lower case.
func ParseHeader(data, spelling []byte) (Header, error) {
	s := cryptobyte.String(data)
	var version uint8
	if s.ReadUint8(&version) && (version < firstVersion || version > detailsVersion) {
		return Header{}, invalid("header version %d needs a newer Argos", version)
	}
	var h Header
	if !h.readFields(&s) || !h.readColumns(&s) || !h.readDetails(&s, version) || !h.readSpelling(spelling) {
		return Header{}, invalid("the header is cut short")
	}
	if err := h.Validate(); err != nil {
		return Header{}, err
	}
	// This also finds bytes left over, and a spelling that changes more than case.
	if !bytes.Equal(h.Marshal(), data) || !bytes.Equal(h.Spelling(), spelling) {
		return Header{}, invalid("the header is not in its canonical form")
	}
	return h, nil
}

func (h *Header) readFields(s *cryptobyte.String) bool {
	var flags uint8
	ok := s.ReadUint8((*uint8)(&h.Kind)) &&
		s.ReadUint64(&h.Records) &&
		s.ReadUint64(&h.Bytes) &&
		s.ReadUint32(&h.MaxValue) &&
		s.ReadUint8(&flags) &&
		readText(s, &h.Normalize) &&
		readText(s, &h.Region) &&
		readText(s, &h.Key)
	h.setFlags(flags)
	return ok
}

func (h *Header) readColumns(s *cryptobyte.String) bool {
	var count uint16
	if !s.ReadUint16(&count) {
		return false
	}
	for range count {
		var c Column
		if !readText(s, &c.Name) {
			return false
		}
		if h.Kind == Table && !c.readRange(s) {
			return false
		}
		h.Columns = append(h.Columns, c)
	}
	return true
}

func (c *Column) readRange(s *cryptobyte.String) bool {
	var low, high uint64
	ok := s.ReadUint8(&c.Scale) && s.ReadUint64(&low) && s.ReadUint64(&high)
	c.Min, c.Max = int64(low), int64(high)
	return ok
}

func (h *Header) readDetails(s *cryptobyte.String, version uint8) bool {
	if version != detailsVersion {
		return true
	}
	var details []byte
	ok := readBlock(s, &details)
	h.Details = append(h.Details, details...)
	return ok
}

func (h *Header) readSpelling(s cryptobyte.String) bool {
	if s.Empty() {
		return true
	}
	for _, name := range h.names() {
		if !readText(&s, name) {
			return false
		}
	}
	return true
}

// Validate checks the header's limits, and that its fields suit its kind.
func (h Header) Validate() error {
	switch {
	case h.Kind < Keyed || h.Kind > Hashes:
		return invalid("unknown %v", h.Kind)
	case h.Records > MaxRecords || h.MaxValue > MaxValue || h.Bytes > h.Records*uint64(h.MaxValue):
		return invalid("the header's counts are out of range")
	case len(h.Columns) > MaxColumns:
		return invalid("%d columns; the limit is %d", len(h.Columns), MaxColumns)
	case len(h.Normalize) > MaxName || len(h.Region) > MaxName:
		return invalid("the header's normalisation rule is too long")
	case len(h.Details) > MaxDetails:
		return invalid("the header's details take %d bytes; the limit is %d", len(h.Details), MaxDetails)
	case !h.suitsKind() || !h.suitsScheme() || !h.suitsDetails():
		return invalid("the header's fields do not suit a %v dataset", h.Kind)
	}
	if err := h.checkNames(); err != nil {
		return err
	}
	if size := len(h.Marshal()); size > maxHeader {
		return invalid("the header takes %d bytes; the limit is %d", size, maxHeader)
	}
	return h.checkRanges()
}

func (h *Header) suitsKind() bool {
	switch h.Kind {
	case Keyed:
		return h.suitsKeys()
	case Set:
		return h.suitsKeys() && h.Key == "" && h.Bytes == 0
	case Hashes:
		return h.suitsHashes()
	case Indexed:
		if len(h.Details) > 0 {
			return h.suitsPages()
		}
		return h.suitsPositions() && len(h.Columns) == 0
	case Model:
		return h.suitsPositions() && len(h.Columns) == 0
	case Vectors:
		return h.suitsPositions()
	case Table:
		return h.suitsPositions() && int(h.MaxValue) == 8*len(h.Columns)
	}
	return false
}

// suitsKeys requires that keys without columns have no values.
func (h *Header) suitsKeys() bool { return len(h.Columns) > 0 || !h.Repeats && h.MaxValue == 0 }

// suitsHashes requires keys alone, with no name and no rule.
func (h *Header) suitsHashes() bool {
	return h.suitsKeys() && len(h.Columns) == 0 && h.Key == "" && h.Normalize == "" && h.Region == ""
}

// suitsPositions requires values of one size, and nothing that concerns keys.
func (h *Header) suitsPositions() bool {
	return h.suitsPages() && h.Key == "" && !h.Repeats
}

// suitsPages requires values of one size. The names may describe rows inside them.
func (h *Header) suitsPages() bool {
	if h.Normalize != "" || h.Region != "" || h.Repeats && len(h.Columns) == 0 {
		return false
	}
	return h.MaxValue > 0 && h.Bytes == h.Records*uint64(h.MaxValue)
}

func (h *Header) suitsDetails() bool {
	return len(h.Details) == 0 || h.Scheme == Scan || h.Kind == Model || h.Kind == Vectors
}

func (h *Header) checkNames() error {
	seen := make(map[string]bool)
	for _, name := range h.names() {
		lower := strings.ToLower(*name)
		if len(*name) > MaxName || len(lower) > MaxName || !utf8.ValidString(*name) {
			return invalid("the column name %.40q is not UTF-8 of at most %d bytes", *name, MaxName)
		}
		if seen[lower] {
			return invalid("the column name %q is empty or repeated", *name)
		}
		seen[lower] = true
		seen[""] = true // only the first name, the key's, may be empty
	}
	return nil
}

func (h *Header) checkRanges() error {
	for _, c := range h.Columns {
		hasRange := c != Column{Name: c.Name}
		if c.Scale > MaxScale || c.Min > c.Max || hasRange && h.Kind != Table {
			return invalid("column %q has an impossible range or scale", c.Name)
		}
	}
	return nil
}

// names returns the key's name, which may be empty, and then the columns'.
func (h *Header) names() []*string {
	names := []*string{&h.Key}
	for i := range h.Columns {
		names = append(names, &h.Columns[i].Name)
	}
	return names
}

// sameRules reports whether every record that is valid under h, within o's
// MaxValue, is also valid under o and lies in the same bucket, and whether
// one scheme serves both. A Model's records mean nothing under other details.
func (h Header) sameRules(o Header) bool {
	if h.Kind != o.Kind || h.Repeats != o.Repeats || h.Normalize != o.Normalize || h.Region != o.Region {
		return false
	}
	if h.Scheme != o.Scheme || !slices.EqualFunc(h.Columns, o.Columns, sameRange) {
		return false
	}
	if h.Kind == Model && !bytes.Equal(h.Details, o.Details) {
		return false
	}
	return h.Kind.HasKeys() || h.MaxValue == o.MaxValue && h.shift() == o.shift()
}

func sameRange(a, b Column) bool { return a.Scale == b.Scale && a.Min == b.Min && a.Max == b.Max }

func addText(b *cryptobyte.Builder, text string) {
	b.AddUint8(uint8(len(text)))
	b.AddBytes([]byte(text))
}

func readText(s *cryptobyte.String, text *string) bool {
	var field cryptobyte.String
	ok := s.ReadUint8LengthPrefixed(&field)
	*text = string(field)
	return ok
}
