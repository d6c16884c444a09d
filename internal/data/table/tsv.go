package table

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"strings"
)

// Spreadsheets quote the cells of a TSV file as they do in CSV, but most other
// programs write a quote as it is. So a quote is text unless it encloses a cell,
// and it does not join lines that are each a whole row.

const lookahead = 64 << 10 // bytes in which the next line is sought

var (
	closedCell = regexp.MustCompile(`^"([^"]|"")*"$`)
	openCell   = regexp.MustCompile(`^"([^"]|"")*$`)
)

// withStrictQuotes returns text that follows RFC 4180, on the same lines.
func withStrictQuotes(src *bufio.Reader, delimiter rune) io.Reader {
	if delimiter != '\t' {
		return src
	}
	return &tsvQuoter{src: src}
}

// A tsvQuoter puts quotes around the cells in which a quote is text.
type tsvQuoter struct {
	src     *bufio.Reader
	pending []byte
	width   int  // of the first row, or 0 before it
	open    bool // inside a quoted cell
}

func (q *tsvQuoter) Read(p []byte) (int, error) {
	if len(q.pending) == 0 {
		line, err := readLine(q.src)
		if err != nil {
			return 0, err
		}
		q.pending = line
		if q.width == 0 || bytes.IndexByte(line, '"') >= 0 {
			q.pending = []byte(q.rewrite(string(line)))
		}
	}
	n := copy(p, q.pending)
	q.pending = q.pending[n:]
	return n, nil
}

func (q *tsvQuoter) rewrite(line string) string {
	text := strings.TrimRight(line, "\r\n")
	cells := strings.Split(text, "\t")
	isFirst := q.width == 0
	if isFirst {
		q.width = filled(cells)
	}
	plainRow := !q.open && q.isWholeRow(cells) && q.nextIsWholeRow()

	for i, cell := range cells {
		// The first row sets the width, so its fitting that is weak evidence.
		isText := plainRow && (!isFirst || cell == `"`)
		switch {
		case q.open:
			q.open = strings.Count(cell, `"`)%2 == 0
			if isFirst {
				q.width-- // this tab was inside a cell
			}
		case !strings.Contains(cell, `"`), closedCell.MatchString(cell):
		case openCell.MatchString(cell) && !isText:
			q.open = true
		default:
			cells[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
	}
	return strings.Join(cells, "\t") + line[len(text):]
}

func (q *tsvQuoter) isWholeRow(cells []string) bool {
	return len(cells) > 1 && len(cells) >= q.width && filled(cells) <= q.width
}

// nextIsWholeRow is also true at the end of the file.
func (q *tsvQuoter) nextIsWholeRow() bool {
	ahead, _ := q.src.Peek(lookahead) // an error comes again when its place is read
	next, _, _ := bytes.Cut(bytes.TrimLeft(ahead, "\r\n"), []byte("\n"))
	return len(next) == 0 || q.isWholeRow(strings.Split(string(next), "\t"))
}
