package items

import (
	"bytes"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

// wordlistComment starts a comment in the word lists of John the Ripper. A bare
// # does not, since passwords and tags begin with it.
const wordlistComment = "#!comment"

// isLines takes any text that no other format claims.
func isLines(*Reader) bool { return true }

func startLines(r *Reader) error {
	r.read = r.readLines
	if r.options.exactLines {
		r.read = r.readExactLines
	}
	return r.checkNoColumns(Lines)
}

func (r *Reader) readLines() error {
	if r.options.Format == "" {
		if err := r.checkLooksLikeLines(); err != nil {
			return err
		}
	}

	rule := r.options.Rule
	warnOfSpaces := rule == "" || rule == normalize.None || rule == normalize.HIBP // other rules drop them
	for {
		line, err := r.ReadLine()
		if err != nil {
			return err
		}
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || strings.HasPrefix(line, wordlistComment) {
			continue
		}
		if warnOfSpaces && trimmed != line {
			r.Warnf(r.Line(), "the item starts or ends with a space, which a private set counts as part of it")
			warnOfSpaces = false
		}
		if err := r.emit(Item{Text: line, Line: r.Line()}); err != nil {
			return err
		}
	}
}

// checkLooksLikeLines is for a file whose format nobody chose.
func (r *Reader) checkLooksLikeLines() error {
	first := r.Line() + 1
	if hibpLine.Match(r.Sample) {
		return r.Errorf(first, "%w", ErrLooksLikeHIBP)
	}
	if !r.contacts() && r.looksLikeTable() {
		r.Warnf(first, "%w", ErrLooksLikeTable)
	}
	return nil
}

// looksLikeTable reports whether the first few lines all hold one delimiter.
func (r *Reader) looksLikeTable() bool {
	const few = 5
	lines := bytes.SplitN(bytes.TrimSpace(r.Sample), []byte("\n"), few+1)
	if len(lines) < 2 {
		return false
	}
	lines = lines[:min(len(lines), few)]
	return allHold(lines, ',') || allHold(lines, ';') || allHold(lines, '\t')
}

func allHold(lines [][]byte, delimiter byte) bool {
	for _, line := range lines {
		if bytes.IndexByte(line, delimiter) < 0 || bytes.HasPrefix(line, []byte(wordlistComment)) {
			return false
		}
	}
	return true
}
