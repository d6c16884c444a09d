package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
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

// A Text is a file decoded to UTF-8, after the lines that were to be skipped.
type Text struct {
	// Name is the file's name, fit for a message.
	Name string
	// Sample is the first MiB of the text, or all of it, in whole lines.
	Sample []byte

	options         Options
	r               *bufio.Reader
	line            int // of what was read last
	rejects         int
	warnedOfAccents bool
}

// NewText starts reading src, whose name is a path or "-".
func NewText(src io.Reader, name string, o Options) (*Text, error) {
	t := &Text{Name: safetext.Line(name), options: o}
	if name == "-" {
		t.Name = "standard input"
	}
	decoder, err := newDecoder(o.Encoding)
	if err != nil {
		return nil, err
	}
	if o.SkipLines < 0 {
		return nil, fmt.Errorf("%w: it cannot be negative", ErrSkipLines)
	}

	t.r = bufio.NewReaderSize(textfile.NewDecodingReader(src, decoder), sampleSize)
	if err := t.peek(); err != nil {
		return nil, err
	}
	first, bareCR := firstLine(t.Sample)
	if err := t.checkIsText(first); err != nil {
		return nil, err
	}
	if bareCR {
		t.r = bufio.NewReaderSize(&macLines{r: t.r}, sampleSize)
	}

	if err := t.skipLines(o.SkipLines); err != nil {
		return nil, err
	}
	return t, t.peek()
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

func (t *Text) checkIsText(first []byte) error {
	switch {
	case bytes.HasPrefix(first, []byte("PK\x03\x04")), bytes.HasPrefix(first, []byte("\xd0\xcf\x11\xe0")):
		return fmt.Errorf("%s is a workbook or a zip archive: save the table as CSV", t.Name)
	case bytes.HasPrefix(first, []byte("\x1f\x8b")):
		return fmt.Errorf("%s is compressed: unpack it, or pipe it in through gzip -dc", t.Name)
	case bytes.IndexByte(first, 0) >= 0:
		return t.Errorf(1, "the file is binary, or %w", ErrEncoding)
	}
	return nil
}

func (t *Text) skipLines(n int) error {
	for t.line < n {
		_, err := t.rawLine()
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

func (t *Text) rawLine() (string, error) {
	var long []byte
	part, err := t.r.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		long = append(long, part...)
		if len(long) >= maxRow {
			return "", t.Errorf(t.line+1, "the line is longer than 16 MiB")
		}
		part, err = t.r.ReadSlice('\n')
	}
	if long != nil {
		part = append(long, part...)
	}
	unterminated := errors.Is(err, io.EOF) && len(part) > 0
	if err != nil && !unterminated {
		return "", err
	}
	t.line++
	return strings.TrimRight(string(part), "\r\n"), nil
}

// ReadLine returns the next line without its end, or io.EOF.
func (t *Text) ReadLine() (string, error) {
	line, err := t.rawLine()
	if err != nil {
		return "", err
	}
	if !utf8.ValidString(line) {
		return "", t.Errorf(t.line, "%w", ErrEncoding)
	}
	return textfile.TrimJoinedMark(line), nil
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
