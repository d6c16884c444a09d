// Package textfile turns a saved file into UTF-8. Editors and shells on Windows
// write a byte order mark, and often UTF-16 after it.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode follows and drops a byte order mark. Data without one is returned as it
// is, so binary files pass through.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad input becomes U+FFFD
	return text
}

// NewReader is [Decode] for a stream.
func NewReader(r io.Reader) io.Reader {
	return NewDecodingReader(r, transform.Nop)
}

// NewDecodingReader is [NewReader] with a decoder for text that has no mark.
func NewDecodingReader(r io.Reader, unmarked transform.Transformer) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(unmarked))
}
