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
)

const (
	sampleSize = 1 << 20
	maxRow     = 16 << 20 // bytes in a line, or in a row of several
)

var (
	errLongRow  = errors.New("the row is longer than 16 MiB; is a quote left open?")
	errEncoding = errors.New("the text is not UTF-8: name its encoding, as in --encoding windows-1252 or --encoding utf-16")
)

// A Text is a file decoded to UTF-8, after the lines that were to be skipped.
type Text struct {
	// Name is the file's name, fit for a message.
	Name string
	// Sample is the first MiB of the text, or all of it, in whole lines.
	Sample []byte

	options    Options
	r          *bufio.Reader
	line       int // of what was read last
	rejects    int
	decomposed bool
}

// NewText starts reading src, whose name is a path or "-".
func NewText(src io.Reader, name string, o Options) (*Text, error) {
	t := &Text{Name: safetext.Line(name), options: o}
	if name == "-" {
		t.Name = "standard input"
	}
	var decoder transform.Transformer = transform.Nop
	if o.Encoding != "" {
		encoding, err := htmlindex.Get(strings.NewReplacer("latin-", "latin", "-sig", "").Replace(strings.ToLower(o.Encoding)))
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q: want a name such as utf-8, utf-16, windows-1252 or shift_jis", o.Encoding)
		}
		if encoding != unicode.UTF8 { // its decoder would hide invalid bytes
			decoder = encoding.NewDecoder()
		}
	}
	if o.SkipLines < 0 {
		return nil, errors.New("--skip-lines cannot be negative")
	}
	t.r = bufio.NewReaderSize(transform.NewReader(src, unicode.BOMOverride(decoder)), sampleSize)
	if err := t.peek(); err != nil {
		return nil, err
	}
	first := t.Sample
	if end := bytes.IndexAny(first, "\r\n"); end >= 0 {
		first = first[:end]
		if t.Sample[end] == '\r' && !bytes.HasPrefix(t.Sample[end:], []byte("\r\n")) {
			t.r = bufio.NewReaderSize(&macLines{r: t.r}, sampleSize)
		}
	}
	switch {
	case bytes.HasPrefix(first, []byte("PK\x03\x04")), bytes.HasPrefix(first, []byte("\xd0\xcf\x11\xe0")):
		return nil, fmt.Errorf("%s is a workbook or a zip archive: save the table as CSV", t.Name)
	case bytes.HasPrefix(first, []byte("\x1f\x8b")):
		return nil, fmt.Errorf("%s is compressed: unpack it, or pipe it in through gzip -dc", t.Name)
	case bytes.IndexByte(first, 0) >= 0:
		return nil, t.Errorf(1, "the file is binary, or %w", errEncoding)
	}
	for t.line < o.SkipLines {
		if _, err := t.rawLine(); errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s has only %d lines, and --skip-lines is %d", t.Name, t.line, o.SkipLines)
		} else if err != nil {
			return nil, err
		}
	}
	return t, t.peek()
}

func (t *Text) peek() error {
	sample, err := t.r.Peek(sampleSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if end := bytes.LastIndexByte(sample, '\n'); err == nil && end >= 0 {
		sample = sample[:end+1]
	}
	t.Sample = bytes.Clone(sample)
	return nil
}

func (t *Text) rawLine() (string, error) {
	var long []byte
	part, err := t.r.ReadSlice('\n')
	for ; errors.Is(err, bufio.ErrBufferFull); part, err = t.r.ReadSlice('\n') {
		if long = append(long, part...); len(long) >= maxRow {
			return "", t.Errorf(t.line+1, "the line is longer than 16 MiB")
		}
	}
	if long != nil {
		part = append(long, part...)
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(part) == 0) {
		return "", err
	}
	t.line++
	return strings.TrimRight(string(part), "\r\n"), nil
}

// ReadLine returns the next line without its end, or io.EOF.
func (t *Text) ReadLine() (string, error) {
	line, err := t.rawLine()
	if !utf8.ValidString(line) {
		return "", t.Errorf(t.line, "%w", errEncoding)
	}
	return strings.TrimPrefix(line, "\uFEFF"), err // files that were joined keep their marks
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

// Warnf passes a remark about a line to the options' Warn.
func (t *Text) Warnf(line int, format string, args ...any) {
	if t.options.Warn != nil {
		t.options.Warn(t.Errorf(line, format, args...).Error())
	}
}

// WarnOfAccents warns, once, of a key whose accents are separate characters. It
// looks the same as the key that people type, but does not match it.
func (t *Text) WarnOfAccents(line int, key string) {
	if !t.decomposed && !norm.NFC.IsNormalString(key) {
		t.decomposed = true
		t.Warnf(line, "the text is not in Unicode's composed form, so the same word may not match as typed; --normalize lower, when the dataset is built, composes it")
	}
}

const maxWarnings = 100

// Reject reports an unusable key or item: as an error or, if the user asked to
// skip those, as a warning.
func (t *Text) Reject(line int, skip bool, cause error) error {
	if !skip {
		return t.Errorf(line, "%w (--skip-invalid goes on without it)", cause)
	}
	if t.rejects++; t.rejects <= maxWarnings {
		t.Warnf(line, "skipped: %v", cause)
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
