// Package dataset is the file format that carries data into an enclave, and the
// commitment to it.
//
// A dataset is a public [Header] and a list of records, spread over 65,536 fixed
// buckets whose hashes are the leaves of a Merkle tree. A [Reader] validates a
// file and computes the commitment from its bytes. What it leaves behind, a
// [State], is enough to check a delta. [Writer], [Split], [Diff] and [Apply]
// make files, shards and deltas.
//
// Every input is treated as hostile, and every content has one encoding.
// docs/datasets.md specifies each byte.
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
)

const headerVersion = 1

// ErrInvalid is wrapped by every error about the bytes of a dataset or delta.
var ErrInvalid = errors.New("invalid dataset")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Kind says what the records of a dataset are.
type Kind uint8

const (
	Keyed   Kind = 1 + iota // rows of text cells, looked up by key
	Indexed                 // byte strings of one size, looked up by position
	Set                     // private items, each with an optional label of text cells
	Table                   // rows of fixed-point numbers
)

func (k Kind) String() string {
	if k < Keyed || k > Table {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return [...]string{"pir-keyed", "pir-index", "psi", "table"}[k-Keyed]
}

// HasKeys reports whether records are placed by key rather than by position.
func (k Kind) HasKeys() bool { return k == Keyed || k == Set }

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
	// MaxValue is the length of the longest value. In an Indexed dataset or a
	// Table, every value has this length.
	MaxValue uint32
	// Key names the key column of a Keyed dataset.
	Key string
	// Columns are the cells of a value. They do not include the key.
	Columns []Column
	// Repeats says that a value may hold several rows.
	Repeats bool
	// Normalize and Region name the rule of package normalize that was applied
	// to the keys. Both are empty if keys were left as they are.
	Normalize, Region string
}

// Marshal returns the committed bytes of a valid header. Names are in lower
// case there, so that the case of a source file's header does not change the
// commitment. [Header.Spelling] has the rest.
func (h Header) Marshal() []byte {
	var b cryptobyte.Builder
	b.AddUint8(headerVersion)
	b.AddUint8(uint8(h.Kind))
	b.AddUint64(h.Records)
	b.AddUint64(h.Bytes)
	b.AddUint32(h.MaxValue)
	if h.Repeats {
		b.AddUint8(1)
	} else {
		b.AddUint8(0)
	}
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
	var (
		h                Header
		version, repeats uint8
		columns          uint16
	)
	s := cryptobyte.String(data)
	if s.ReadUint8(&version) && version != headerVersion {
		return Header{}, invalid("header version %d needs a newer Argos", version)
	}
	ok := s.ReadUint8((*uint8)(&h.Kind)) && s.ReadUint64(&h.Records) && s.ReadUint64(&h.Bytes) &&
		s.ReadUint32(&h.MaxValue) && s.ReadUint8(&repeats) && readText(&s, &h.Normalize) &&
		readText(&s, &h.Region) && readText(&s, &h.Key) && s.ReadUint16(&columns)
	h.Repeats = repeats == 1
	for ; ok && columns > 0; columns-- {
		var c Column
		var low, high uint64
		ok = readText(&s, &c.Name) &&
			(h.Kind != Table || s.ReadUint8(&c.Scale) && s.ReadUint64(&low) && s.ReadUint64(&high))
		c.Min, c.Max = int64(low), int64(high)
		h.Columns = append(h.Columns, c)
	}
	if s = spelling; len(s) > 0 {
		for _, name := range h.names() {
			ok = ok && readText(&s, name)
		}
	}
	if !ok {
		return Header{}, invalid("the header is cut short")
	}
	if err := h.Validate(); err != nil {
		return Header{}, err
	}
	if !bytes.Equal(h.Marshal(), data) || !bytes.Equal(h.Spelling(), spelling) {
		return Header{}, invalid("the header is not in its canonical form")
	}
	return h, nil
}

// Validate checks the header's limits, and that its fields suit its kind.
func (h Header) Validate() error {
	switch {
	case h.Kind < Keyed || h.Kind > Table:
		return invalid("unknown %v", h.Kind)
	case h.Records > MaxRecords || h.MaxValue > MaxValue || h.Bytes > h.Records*uint64(h.MaxValue):
		return invalid("the header's counts are out of range")
	case len(h.Columns) > MaxColumns:
		return invalid("%d columns; the limit is %d", len(h.Columns), MaxColumns)
	case len(h.Normalize) > MaxName || len(h.Region) > MaxName:
		return invalid("the header's normalisation rule is too long")
	case h.Kind != Keyed && h.Key != "",
		h.Kind == Set && h.Bytes != 0,
		len(h.Columns) == 0 && h.Repeats,
		len(h.Columns) == 0 && h.Kind != Indexed && h.MaxValue != 0,
		h.Kind == Indexed && len(h.Columns) != 0,
		h.Kind == Table && int(h.MaxValue) != 8*len(h.Columns),
		!h.Kind.HasKeys() && (h.Repeats || h.Normalize != "" || h.Region != "" ||
			h.MaxValue == 0 || h.Bytes != h.Records*uint64(h.MaxValue)):
		return invalid("the header's fields do not suit a %v dataset", h.Kind)
	}
	seen := make(map[string]bool)
	for _, name := range h.names() {
		lower := strings.ToLower(*name)
		if len(*name) > MaxName || len(lower) > MaxName || !utf8.ValidString(*name) {
			return invalid("the column name %.40q is not UTF-8 of at most %d bytes", *name, MaxName)
		}
		if seen[lower] {
			return invalid("the column name %q is empty or repeated", *name)
		}
		seen[lower], seen[""] = true, true
	}
	for _, c := range h.Columns {
		if c.Scale > MaxScale || c.Min > c.Max || h.Kind != Table && c != (Column{Name: c.Name}) {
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
// MaxValue, is also valid under o and lies in the same bucket.
func (h Header) sameRules(o Header) bool {
	return h.Kind == o.Kind && h.Repeats == o.Repeats && h.Normalize == o.Normalize && h.Region == o.Region &&
		slices.EqualFunc(h.Columns, o.Columns, func(a, b Column) bool { a.Name = b.Name; return a == b }) &&
		(h.Kind.HasKeys() || h.MaxValue == o.MaxValue && h.shift() == o.shift())
}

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
