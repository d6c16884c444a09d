// Package hibp reads the list of breached passwords as Have I Been Pwned's downloader writes it. Fill
// in a [Reader], and call [Reader.ReadFile] or [Reader.ReadFolder] once.
//
// The list has 2^20 ranges, one for each first five digits of a hash. No error quotes a line, since a
// file that is given by mistake may hold passwords.
package hibp

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/internal/data/table"
)

const (
	prefixDigits = 5
	ranges       = 1 << (4 * prefixDigits)
)

// Faults that [Options.Partial] settles. Errors wrap them.
var (
	ErrMissing = errors.New("is missing")
	ErrCutOff  = errors.New("is cut off")
)

// Options say which part of the list is wanted.
type Options struct {
	// MinCount leaves out the hashes that were seen fewer times.
	MinCount uint64
	// Partial accepts missing range files, and files that are cut off.
	Partial bool
	// Text says how to read a single file, and takes the warnings.
	Text table.Options
}

// A Reader reads one list.
type Reader struct {
	Options
	// Visit gets each hash, which is valid only during the call. Hashes may come in any order, and repeat.
	Visit func(hash []byte) error

	algorithm passwords.Algorithm // that of the first line
	seen      []bool              // for each range, whether it has a line
	cutOff    int                 // files
	digits    []byte              // of the last line's hash
	hash      [20]byte
	buffer    bytes.Buffer // of the last range's file
}

// A lineError is the fault of one line, and not of [Reader.Visit].
type lineError string

func (e lineError) Error() string { return string(e) }

// readLine takes HASH:COUNT, of which a range's file leaves out the prefix.
func (r *Reader) readLine(prefix, line string) error {
	suffix, number, _ := strings.Cut(line, ":")
	suffix = strings.TrimSpace(suffix)
	algorithm, known := passwords.WithDigits(len(prefix) + len(suffix))
	if !known {
		return lengthError(prefix, len(suffix))
	}
	r.digits = append(append(r.digits[:0], prefix...), suffix...)
	size, err := hex.Decode(r.hash[:], r.digits)
	if err != nil {
		return lineError("the hash is not hexadecimal")
	}
	count, err := strconv.ParseUint(strings.TrimSpace(number), 10, 64)
	if err != nil {
		return lineError("want a colon and a count after the hash")
	}
	r.algorithm = cmp.Or(r.algorithm, algorithm)
	if algorithm != r.algorithm {
		return lineError(fmt.Sprintf("the hash has the length of %v, and those before it are %v",
			algorithm, r.algorithm))
	}

	if count == 0 {
		return nil // the service pads its replies with these on request
	}
	r.seen[int(r.hash[0])<<12|int(r.hash[1])<<4|int(r.hash[2])>>4] = true
	if count < r.MinCount {
		return nil
	}
	return r.Visit(r.hash[:size])
}

func lengthError(prefix string, digits int) error {
	if _, isSuffix := passwords.WithDigits(prefixDigits + digits); isSuffix {
		return lineError("the hash lacks its first five digits, as in a range's file: give the folder of those files")
	}
	return lineError(fmt.Sprintf("want a hash of %d digits (SHA-1) or %d (NTLM), a colon and a count",
		passwords.SHA1.Digits()-len(prefix), passwords.NTLM.Digits()-len(prefix)))
}

// isUnfinished reports whether a line that does not parse may be the start of one that does. A crash
// can leave zeros in place of the rest.
func isUnfinished(line string) bool {
	hash, count, _ := strings.Cut(strings.TrimRight(line, "\x00"), ":")
	isHex := strings.Trim(hash, "0123456789ABCDEFabcdef") == ""
	return isHex && (count == "" || strings.HasSuffix(line, "\x00"))
}

// ReadFile reads lines of HASH:COUNT from src, whose name is a path or "-". The downloader starts
// each range with a byte order mark, which package table drops.
func (r *Reader) ReadFile(src io.Reader, name string) (passwords.Details, error) {
	text, err := table.NewText(src, name, r.Text)
	if err != nil {
		return passwords.Details{}, err
	}
	if text.IsWorkbook() {
		return passwords.Details{}, fmt.Errorf("%s is a workbook, and not a list of hashes", text.Name)
	}
	r.seen = make([]bool, ranges)
	for {
		line, err := nextLine(text)
		if errors.Is(err, io.EOF) {
			return r.finish(text.Name)
		}
		if err != nil {
			return passwords.Details{}, err
		}
		if err := r.readLine("", line); err != nil {
			if err := r.fileFault(text, line, err); err != nil {
				return passwords.Details{}, err
			}
		}
	}
}

// nextLine skips empty lines.
func nextLine(text *table.Text) (string, error) {
	for {
		line, err := text.RawLine()
		line = strings.TrimSpace(line)
		if err != nil || line != "" {
			return line, err
		}
	}
}

// fileFault says where a line's error lies. It returns nil for an unfinished last line that is accepted.
func (r *Reader) fileFault(text *table.Text, line string, err error) error {
	if _, bad := errors.AsType[lineError](err); !bad {
		return err
	}
	number := text.Line()
	if _, next := nextLine(text); errors.Is(next, io.EOF) && number > 1 && isUnfinished(line) {
		return r.noteCutOff(text.Name, "it ends inside a line")
	}
	return text.Errorf(number, "%w", err)
}

// noteCutOff refuses a file that is cut off, or warns of the first few.
func (r *Reader) noteCutOff(name, why string) error {
	const maxWarnings = 10
	err := fmt.Errorf("%s %w: %s", name, ErrCutOff, why)
	if !r.Partial {
		return err
	}
	r.cutOff++
	if r.cutOff <= maxWarnings {
		r.warn(err.Error())
	}
	return nil
}

func (r *Reader) warn(message string) {
	if r.Text.Warn != nil {
		r.Text.Warn(message)
	}
}

// finish warns of the gaps, and describes what was read.
func (r *Reader) finish(name string) (passwords.Details, error) {
	if !slices.Contains(r.seen, true) {
		return passwords.Details{}, fmt.Errorf("%s holds no hashes", name)
	}
	const consequence = "a password in a gap will be reported as not breached"
	if r.cutOff > 0 {
		r.warn(fmt.Sprintf("%s has gaps, with %s of its files cut off: %s", name, comma(r.cutOff), consequence))
	}
	first, empty := absent(r.seen)
	if empty > 0 {
		r.warn(fmt.Sprintf("%s has gaps, with no hash in %s of the %s ranges, first %05X: %s",
			name, comma(empty), comma(ranges), first, consequence))
	}
	return passwords.Details{Algorithm: r.algorithm, MinCount: max(r.MinCount, 1), Gaps: r.cutOff+empty > 0}, nil
}

// absent returns the first of the ranges that have the zero value, and their number.
func absent[T comparable](byRange []T) (first, count int) {
	var zero T
	for _, value := range byRange {
		if value == zero {
			count++
		}
	}
	return slices.Index(byRange, zero), count
}

func comma(n int) string { return humanize.Comma(int64(n)) }
