package table

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxColumns = 16384
	headSize   = 256 // bytes that a format is recognised by
)

// A format is one way to write a table in a file.
type format struct {
	// extensions say that a file holds a table, but not in which format.
	extensions []string
	// matches is given the file's name in lower case, and its first bytes after
	// any white space.
	matches func(name string, head []byte) bool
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

// HasExtension reports whether a file's name says that it holds a table.
func HasExtension(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return slices.ContainsFunc(formats, func(f format) bool { return slices.Contains(f.extensions, extension) })
}

// Table reads the text, of which no line has been read, as a table.
func (t *Text) Table() (*Reader, error) {
	head := bytes.TrimSpace(t.Sample)
	if len(head) == 0 {
		return nil, fmt.Errorf("%s is empty", t.Name)
	}
	head = head[:min(len(head), headSize)]
	name := strings.ToLower(t.Name)
	i := slices.IndexFunc(formats, func(f format) bool { return f.matches(name, head) }) // CSV always does

	r := &Reader{Text: t}
	if err := formats[i].start(r); err != nil {
		return nil, err
	}
	if len(r.Names) > maxColumns {
		return nil, fmt.Errorf("%s has %d columns; the limit is %d", t.Name, len(r.Names), maxColumns)
	}
	return r, nil
}
