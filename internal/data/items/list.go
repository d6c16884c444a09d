package items

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

var (
	// separator parts the numbers or addresses in one cell. Google writes ":::".
	separator = regexp.MustCompile(`\s*(:::|[|\n]|\s/\s|[;,]+)\s*`)
	// decimalComma matches what a spreadsheet makes of a long number, as in 4,41E+11.
	decimalComma = regexp.MustCompile(`^\+?\d+,(\d+[eE][+-]?\d+|0+)$`)

	uriParameter = regexp.MustCompile(`^;[A-Za-z-]+=`)
	// Phones write a pause as commas or semicolons, with bare digits after it.
	pauseStart = regexp.MustCompile(`^(?:[,;][\d*#][\d*#pw]*\s*(?:$|[,;|\n]|:::|/\s)|` +
		`\s*[,;]{2,}\s*[\d*#(])`)

	errMayBePause = errors.New("what follows the first number may be a second, or be dialled after a pause: " +
		`part two numbers with ", " and write a pause as p`)
)

// emitList passes on each number or address of a cell or a line.
func (r *Reader) emitList(item Item) error {
	parts := r.splitList(strings.TrimSpace(item.Text))
	if len(parts) == 0 {
		return r.emitAs(item, item.Text)
	}
	for _, part := range parts {
		item.Text = part
		if err := r.emitPart(item); err != nil {
			return err
		}
	}
	return nil
}

// splitList cuts at every separator that cannot be part of one phone number.
func (r *Reader) splitList(text string) []string {
	var parts []string
	start := 0
	for _, at := range separator.FindAllStringIndex(text, -1) {
		rest := text[at[0]:]
		mayBeInside := uriParameter.MatchString(rest) || pauseStart.MatchString(rest)
		if r.options.Rule == normalize.Phone && mayBeInside && at[0] > start {
			continue
		}
		parts = append(parts, text[start:at[0]])
		start = at[1]
	}
	parts = append(parts, text[start:])
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// emitPart passes on a part of a list, in which a separator may be a dialling pause.
func (r *Reader) emitPart(item Item) error {
	first, hasPause := normalize.CutPause(item.Text)
	if r.options.Rule != normalize.Phone || !hasPause || r.isUsable(item.Text) {
		return r.emitAs(item, item.Text)
	}

	pieces := separator.Split(item.Text, -1)
	switch {
	case !slices.ContainsFunc(pieces[1:], r.isUsable):
		if !r.warnedOfPause && r.isUsable(first) {
			r.warnedOfPause = true
			r.Warnf(item.Line, "in %.60q and any like it, what follows the number is taken to be dialled "+
				"after a pause, and is left out", item.Text)
		}
		return r.emitAs(item, first)
	case !writtenAlike(item.Text, pieces):
		return r.deliver(item, "", errMayBePause)
	}

	if !r.warnedOfSplit {
		r.warnedOfSplit = true
		r.Warnf(item.Line, "%.60q and any like it are read as several numbers, not as one with a dialling pause",
			item.Text)
	}
	for _, piece := range pieces {
		item.Text = piece
		if err := r.emitAs(item, piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) isUsable(text string) bool {
	_, err := r.key(text)
	return err == nil
}

// writtenAlike reports whether the pieces of text look like a list: bare digits of
// one length, with one separator between each two.
func writtenAlike(text string, pieces []string) bool {
	length := len(pieces[0])
	differs := func(piece string) bool { return len(piece) != length || strings.Trim(piece, "0123456789") != "" }
	return !slices.ContainsFunc(pieces, differs) && len(text) == len(pieces)*(length+1)-1
}
