package items

import (
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

// ReadPasswords is [Read] for passwords, which are bytes. Every line that is not empty is one, with its
// spaces, and so is every cell of a table's key column that is not blank. Use only their Text and Line.
func ReadPasswords(src io.Reader, name string, o Options) ([]Item, error) {
	o.Rule = normalize.HIBP // under which a cell keeps its spaces
	o.exactLines = true
	o.Table.SecretNames = true
	return Read(src, name, o)
}

// exportHeader is the first line of what password managers export.
var exportHeader = regexp.MustCompile(`(?i)\A[\w "-]*(?:[,;\t][\w "-]*)*[,;\t]"?\w*password"?(?:[,;\t]|\r?\n)`)

func (r *Reader) readExactLines() error {
	if exportHeader.Match(r.Sample) {
		return r.Errorf(r.Line()+1, "%w", ErrTableHeader)
	}
	if r.looksLikeTable() {
		r.Warnf(r.Line()+1, "%w", ErrLooksLikeTable)
	}
	var warnedOfSpaces, warnedOfBytes bool
	for {
		line, err := r.RawLine()
		if err != nil {
			return err
		}
		if line == "" {
			continue
		}
		if !warnedOfSpaces && strings.TrimSpace(line) != line {
			r.Warnf(r.Line(), "the line starts or ends with a space, which counts as part of a password")
			warnedOfSpaces = true
		}
		if !warnedOfBytes && !utf8.ValidString(line) {
			r.Warnf(r.Line(), "the bytes are taken as they are, though %w", table.ErrEncoding)
			warnedOfBytes = true
		}
		if err := r.visit(Item{Text: line, Line: r.Line()}); err != nil {
			return err
		}
	}
}
