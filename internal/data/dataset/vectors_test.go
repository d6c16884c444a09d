package dataset

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/vectortest"
)

var updateVectors = flag.Bool("update", false, "write docs/vectors/headers.json")

type headerVector struct {
	Name     string         `json:"name"`
	Header   vectortest.Hex `json:"header"`
	Spelling vectortest.Hex `json:"spelling"`
	Fields   *headerFields  `json:"fields,omitempty"`
	Refused  bool           `json:"refused,omitempty"`
}

type headerFields struct {
	Kind    Kind           `json:"kind"`
	Records uint64         `json:"records"`
	Bytes   uint64         `json:"bytes,string"`
	Longest uint32         `json:"longest"`
	Repeats bool           `json:"repeats"`
	Scan    bool           `json:"scan"`
	Rule    string         `json:"rule"`
	Region  string         `json:"region"`
	Key     string         `json:"key"`
	Columns []string       `json:"columns"`
	Details vectortest.Hex `json:"details"`
}

func fieldsOf(h Header) *headerFields {
	f := &headerFields{
		Kind: h.Kind, Records: h.Records, Bytes: h.Bytes, Longest: h.MaxValue, Repeats: h.Repeats,
		Scan: h.Scheme == Scan, Rule: h.Normalize, Region: h.Region, Key: h.Key,
		Columns: []string{}, Details: h.Details,
	}
	for _, column := range h.Columns {
		f.Columns = append(f.Columns, column.Name)
	}
	return f
}

func TestVectors(t *testing.T) {
	all := slices.Concat(goodHeaders(), unsuitableHeaders(), misspelledHeaders(), damagedHeaders())
	for i, v := range all {
		h, err := ParseHeader(v.Header, v.Spelling)
		if v.Refused != (err != nil) {
			t.Errorf("%s: got %v", v.Name, err)
		}
		if err == nil {
			all[i].Fields = fieldsOf(h)
		}
	}
	vectortest.Check(t, "headers.json", map[string]any{"headers": all}, *updateVectors)
}

func columnsNamed(names ...string) (columns []Column) {
	for _, name := range names {
		columns = append(columns, Column{Name: name})
	}
	return columns
}

var (
	keyedHeader   = Header{Kind: Keyed, Records: 3, Bytes: 20, MaxValue: 9, Key: "id", Columns: columnsNamed("a", "b")}
	indexedHeader = Header{Kind: Indexed, Records: 5, Bytes: 40, MaxValue: 8}
	setHeader     = Header{Kind: Set, Records: 7, MaxValue: 4, Columns: columnsNamed("name")}
	hashesHeader  = Header{Kind: Hashes, Records: 9, Scheme: Scan, Details: []byte{1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1}}
	listHeader    = Header{
		Kind: Indexed, Records: 1, Bytes: 4096, MaxValue: 4096, Scheme: Scan, Key: "net", Columns: columnsNamed("why"),
		Repeats: true, Details: []byte{1, 1, 0, 0, 0, 0, 0, 0, 0, 1},
	}
)

func editedHeader(name string, h Header, edit func(*Header)) headerVector {
	edit(&h)
	return headerVector{Name: name, Header: h.Marshal(), Spelling: h.Spelling()}
}

func allRefused(all ...headerVector) []headerVector {
	for i := range all {
		all[i].Refused = true
	}
	return all
}

func goodHeaders() []headerVector {
	same := func(*Header) {}
	return []headerVector{
		editedHeader("keyed", keyedHeader, same),
		editedHeader("indexed", indexedHeader, same),
		editedHeader("a set", setHeader, same),
		editedHeader("passwords", hashesHeader, same),
		editedHeader("a list", listHeader, same),
		editedHeader("under scan", keyedHeader, func(h *Header) { h.Scheme = Scan }),
		editedHeader("repeats", keyedHeader, func(h *Header) { h.Repeats = true }),
		editedHeader("no key's name", keyedHeader, func(h *Header) { h.Key = "" }),
		editedHeader("keys alone", Header{Kind: Keyed, Records: 2}, same),
		editedHeader("no records", Header{Kind: Indexed, MaxValue: 1}, same),
		editedHeader("a rule and a region", setHeader, func(h *Header) { h.Normalize, h.Region = "phone", "GB" }),
		editedHeader("a spelling", keyedHeader, func(h *Header) { h.Key = "ID" }),
		editedHeader("a spelling without a key", setHeader, func(h *Header) { h.Columns = columnsNamed("Name") }),
		editedHeader("a spelling with sigma and dotted I", keyedHeader, func(h *Header) {
			h.Columns = columnsNamed("ΟΔΟΣ", "İL")
		}),
		editedHeader("a name with a byte order mark", keyedHeader, func(h *Header) { h.Key = "\ufeffid" }),
		editedHeader("the longest name", keyedHeader, func(h *Header) { h.Key = strings.Repeat("k", MaxName) }),
		editedHeader("the largest counts", Header{Kind: Indexed, Records: MaxRecords, MaxValue: MaxValue},
			func(h *Header) { h.Bytes = MaxRecords * MaxValue }),
	}
}

func unsuitableHeaders() []headerVector {
	long := strings.Repeat("k", MaxName+1)
	return allRefused(
		editedHeader("kind 0", keyedHeader, func(h *Header) { h.Kind = 0 }),
		editedHeader("kind 8", keyedHeader, func(h *Header) { h.Kind = 8 }),
		editedHeader("too many records", keyedHeader, func(h *Header) { h.Records = MaxRecords + 1 }),
		editedHeader("too long a value", keyedHeader, func(h *Header) { h.MaxValue = MaxValue + 1 }),
		editedHeader("too many bytes", keyedHeader, func(h *Header) { h.Bytes = 28 }),
		editedHeader("too long a name", keyedHeader, func(h *Header) { h.Key = long }),
		editedHeader("too long a rule", keyedHeader, func(h *Header) { h.Normalize = long }),
		editedHeader("a repeated name", keyedHeader, func(h *Header) { h.Columns = columnsNamed("a", "a") }),
		editedHeader("a column named as the key", keyedHeader, func(h *Header) { h.Key = "a" }),
		editedHeader("an empty column name", keyedHeader, func(h *Header) { h.Columns = columnsNamed("") }),
		editedHeader("values without columns", keyedHeader, func(h *Header) { h.Columns = nil }),
		editedHeader("repeats without columns", Header{Kind: Keyed}, func(h *Header) { h.Repeats = true }),
		editedHeader("details under fold", keyedHeader, func(h *Header) { h.Details = []byte{1} }),
		editedHeader("records of no bytes", Header{Kind: Indexed}, func(h *Header) { h.Records = 1 }),
		editedHeader("records of unequal sizes", indexedHeader, func(h *Header) { h.Bytes = 39 }),
		editedHeader("records with a key", indexedHeader, func(h *Header) { h.Key = "id" }),
		editedHeader("records with columns", indexedHeader, func(h *Header) { h.Columns = columnsNamed("a") }),
		editedHeader("records with a rule", indexedHeader, func(h *Header) { h.Normalize = "lower" }),
		editedHeader("a list with a rule", listHeader, func(h *Header) { h.Normalize = "lower" }),
		editedHeader("a list's repeats without columns", listHeader, func(h *Header) { h.Columns = nil }),
		editedHeader("a set with a key", setHeader, func(h *Header) { h.Key = "id" }),
		editedHeader("a set with bytes", setHeader, func(h *Header) { h.Bytes = 1 }),
		editedHeader("a set under scan", setHeader, func(h *Header) { h.Scheme = Scan }),
		editedHeader("a set with details", setHeader, func(h *Header) { h.Details = []byte{1} }),
		editedHeader("passwords without scan", Header{Kind: Hashes}, func(h *Header) { h.Records = 1 }),
		editedHeader("passwords with columns", hashesHeader, func(h *Header) { h.Columns = columnsNamed("a") }),
		editedHeader("passwords with a rule", hashesHeader, func(h *Header) { h.Normalize = "hibp" }),
	)
}

func misspelledHeaders() []headerVector {
	spelled := func(name, spelling string) headerVector {
		return headerVector{Name: name, Header: keyedHeader.Marshal(), Spelling: []byte(spelling)}
	}
	return allRefused(
		spelled("a spelling that changes nothing", "\x02id\x01a\x01b"),
		spelled("a spelling of another name", "\x02ID\x01a\x01c"),
		spelled("a spelling that lacks a name", "\x02ID\x01a"),
		spelled("a spelling with a byte left over", "\x02ID\x01a\x01b\x00"),
	)
}

func damagedHeaders() []headerVector {
	const versionAt, flagsAt, keyAt = 0, 22, 26
	keyed := keyedHeader.Marshal()
	changed := func(name string, data []byte, at int, to byte) headerVector {
		data = slices.Clone(data)
		data[at] = to
		return headerVector{Name: name, Header: data}
	}
	return allRefused(
		headerVector{Name: "empty"},
		headerVector{Name: "cut short", Header: keyed[:len(keyed)-1]},
		headerVector{Name: "a byte left over", Header: slices.Concat(keyed, []byte{0})},
		changed("version 0", keyed, versionAt, 0),
		changed("version 4", keyed, versionAt, 4),
		changed("version 2 without scan", keyed, versionAt, 2),
		changed("version 3 with empty details", slices.Concat(keyed, make([]byte, 4)), versionAt, 3),
		changed("scan in version 1", keyed, flagsAt, flagScan),
		changed("an unknown flag", keyed, flagsAt, 4),
		changed("a name in upper case", keyed, keyAt, 'I'),
		changed("a name that is not UTF-8", keyed, keyAt, 0xff),
	)
}
