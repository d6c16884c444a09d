package table

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	maxColumns = 16384
	headSize   = 256 // bytes that a format is recognised by
)

// A format is one way to write a table in a file.
type format struct {
	// extensions say that a file holds a table, but not in which format.
	extensions []string
	// matches is given the file's extension, and its first bytes after
	// any white space.
	matches func(extension string, head []byte) bool
	// start reads up to the first row, and sets the reader's Names and next.
	start func(*Reader) error
}

// formats are tried in order. A new format is one row here, and a file with its
// two functions.
var formats = []format{
	{extensions: []string{".json"}, matches: isJSONArray, start: refuseJSONArray},
	{extensions: []string{".jsonl", ".ndjson"}, matches: isJSONLines, start: startJSON},
	{extensions: []string{".csv", ".tsv", ".tab"}, matches: isCSV, start: startCSV},
}

// IsWorkbook reports whether the file can only be read as a table.
func (t *Text) IsWorkbook() bool { return t.sheet != nil || t.options.Rows != nil }

// NamedAsTable reports whether the file's name says that it holds a table.
func (t *Text) NamedAsTable() bool {
	return slices.ContainsFunc(formats, func(f format) bool { return slices.Contains(f.extensions, t.extension) })
}

// Table reads the text, of which no line has been read, as a table.
func (t *Text) Table() (*Reader, error) {
	r := &Reader{Text: t}
	if err := r.startFormat(); err != nil {
		return nil, err
	}
	if len(r.Names) > maxColumns {
		return nil, fmt.Errorf("%s has %d columns; the limit is %d", t.Name, len(r.Names), maxColumns)
	}
	return r, nil
}

func (r *Reader) startFormat() error {
	if r.options.Rows != nil {
		return startRows(r)
	}
	if r.IsWorkbook() {
		return startSheet(r)
	}
	head := bytes.TrimLeft(bytes.TrimSpace(r.Sample), "\uFEFF \t\r\n")
	if len(head) == 0 {
		return fmt.Errorf("%s is empty", r.Name)
	}
	head = head[:min(len(head), headSize)]
	i := slices.IndexFunc(formats, func(f format) bool { return f.matches(r.extension, head) }) // CSV always does
	return formats[i].start(r)
}
