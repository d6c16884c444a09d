package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/base/textfile"
)

const (
	sampleSize = 1 << 20
	maxRow     = 16 << 20 // bytes in a line, or in a row of several
)

// A Text is a file unpacked and decoded to UTF-8, after the lines that were to
// be skipped. A workbook has no lines, and can only be read as a table.
type Text struct {
	// Name is the file's name, fit for a message.
	Name string
	// Sample is the first MiB of the text, or all of it, in whole lines.
	Sample []byte

	options         Options
	extension       string
	sheet           *sheet // of a workbook
	r               *bufio.Reader
	line            int // of what was read last
	rejects         int
	warnedOfAccents bool
}

// NewText starts reading src, whose name is a path or "-".
func NewText(src io.Reader, name string, o Options) (*Text, error) {
	t := &Text{Name: safetext.Line(name), options: o, extension: extensionOf(name)}
	if name == "-" {
		t.Name = "standard input"
	}
	if o.Rows != nil {
		return t, nil
	}
	decoder, err := newDecoder(o.Encoding)
	if err != nil {
		return nil, err
	}
	if o.SkipLines < 0 {
		return nil, fmt.Errorf("%w: it cannot be negative", ErrSkipLines)
	}

	content, isZip, err := t.unpack(src)
	switch {
	case err != nil:
		return nil, err
	case isZip:
		return t, t.openWorkbook(content)
	case o.Sheet != "":
		return nil, fmt.Errorf("%s %w", t.Name, ErrNotWorkbook)
	}
	return t, t.start(textfile.NewDecodingReader(content, decoder))
}

// Extension returns the end of the file's name in lower case, such as ".csv" for
// Staff.CSV.gz.
func (t *Text) Extension() string { return t.extension }

func extensionOf(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

// start finds how lines end, and skips those that the options say.
func (t *Text) start(decoded io.Reader) error {
	t.r = bufio.NewReaderSize(decoded, sampleSize)
	if err := t.peek(); err != nil {
		return err
	}
	first, bareCR := firstLine(t.Sample)
	if bytes.IndexByte(first, 0) >= 0 {
		return t.Errorf(1, "the file is binary, or %w", ErrEncoding)
	}
	if bareCR {
		t.r = bufio.NewReaderSize(&macLines{r: t.r}, sampleSize)
	}

	if err := t.skipLines(t.options.SkipLines); err != nil {
		return err
	}
	return t.peek()
}

// Python's names for encodings, such as latin-1 and utf-8-sig, become the web's.
var encodingAliases = strings.NewReplacer("latin-", "latin", "-sig", "")

// newDecoder returns the decoder for text that has no byte order mark.
func newDecoder(name string) (transform.Transformer, error) {
	if name == "" {
		return transform.Nop, nil
	}
	encoding, err := htmlindex.Get(encodingAliases.Replace(strings.ToLower(name)))
	if err != nil {
		return nil, fmt.Errorf("unknown encoding %q: want a name such as utf-8, utf-16, windows-1252 or shift_jis",
			name)
	}
	if encoding == unicode.UTF8 {
		return transform.Nop, nil // its decoder would hide invalid bytes
	}
	return encoding.NewDecoder(), nil
}

// firstLine also reports whether the line ends in a CR without an LF.
func firstLine(text []byte) (line []byte, bareCR bool) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, false
	}
	return text[:end], text[end] == '\r' && !bytes.HasPrefix(text[end:], []byte("\r\n"))
}

func (t *Text) skipLines(n int) error {
	for t.line < n {
		_, err := t.RawLine()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: %s has only %d lines, not %d", ErrSkipLines, t.Name, t.line, n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// peek fills Sample without consuming it.
func (t *Text) peek() error {
	sample, err := t.r.Peek(sampleSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	more := err == nil
	if end := bytes.LastIndexByte(sample, '\n'); end >= 0 && more {
		sample = sample[:end+1]
	}
	t.Sample = bytes.Clone(sample)
	return nil
}

var errLongLine = errors.New("the line is longer than 16 MiB")

// readLine returns the next line with its end. It is valid until r is next used.
func readLine(r *bufio.Reader) ([]byte, error) {
	var long []byte
	part, err := r.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		long = append(long, part...)
		if len(long) >= maxRow {
			return nil, errLongLine
		}
		part, err = r.ReadSlice('\n')
	}
	if long != nil {
		part = append(long, part...)
	}
	if errors.Is(err, io.EOF) && len(part) > 0 {
		return part, nil
	}
	return part, err
}

// RawLine is [Text.ReadLine] for a line that need not be valid UTF-8.
func (t *Text) RawLine() (string, error) {
	line, err := readLine(t.r)
	if errors.Is(err, errLongLine) {
		return "", t.Errorf(t.line+1, "%w", err)
	}
	if err != nil {
		return "", err
	}
	t.line++
	return textfile.TrimJoinedMark(strings.TrimRight(string(line), "\r\n")), nil
}

// ReadLine returns the next line without its end, or io.EOF.
func (t *Text) ReadLine() (string, error) {
	line, err := t.RawLine()
	if err != nil {
		return "", err
	}
	if !utf8.ValidString(line) {
		return "", t.Errorf(t.line, "%w", ErrEncoding)
	}
	return line, nil
}

// Line returns the line on which what was read last begins, counting from 1.
func (t *Text) Line() int { return t.line }

// Errorf returns an error about a line of the file.
func (t *Text) Errorf(line int, format string, args ...any) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", t.Name, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s, line %d: %w", t.Name, line, fmt.Errorf(format, args...))
}

// Warnf passes a remark about a line to the options' Warn. The options' Advice
// can test for an error that the remark wraps with %w.
func (t *Text) Warnf(line int, format string, args ...any) {
	if t.options.Warn == nil {
		return
	}
	warning := t.Errorf(line, format, args...)
	message := warning.Error()
	if t.options.Advice != nil {
		if advice := t.options.Advice(warning); advice != "" {
			message += "; " + advice
		}
	}
	t.options.Warn(message)
}

// WarnOfAccents warns, once, of a key whose accents are separate characters. It
// looks the same as the key that people type, but does not match it.
func (t *Text) WarnOfAccents(line int, key string) {
	if !t.warnedOfAccents && !norm.NFC.IsNormalString(key) {
		t.warnedOfAccents = true
		t.Warnf(line, "%w, so the same word may not match as typed", ErrDecomposed)
	}
}

const maxWarnings = 100

// Reject reports an unusable key or item: as a [RejectError] or, if the user
// asked to skip those, as a warning.
func (t *Text) Reject(line int, skip bool, cause error) error {
	if !skip {
		return RejectError{t.Errorf(line, "%w", cause)}
	}
	if t.options.Skipped != nil {
		t.options.Skipped(line, cause)
		return nil
	}
	t.rejects++
	if t.rejects <= maxWarnings {
		t.Warnf(line, "skipped: %w", cause)
	}
	return nil
}

// WarnOfRejects gives the number skipped, if they were too many to list.
func (t *Text) WarnOfRejects() {
	if t.rejects > maxWarnings {
		t.Warnf(t.line, "%d were skipped in all", t.rejects)
	}
}

// macLines turns the line ends of a file that starts with a bare CR into LF.
type macLines struct {
	r       io.Reader
	afterCR bool
}

func (m *macLines) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	out := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			out = append(out, '\n')
		} else if c != '\n' || !m.afterCR {
			out = append(out, c)
		}
		m.afterCR = c == '\r'
	}
	return len(out), err
}
