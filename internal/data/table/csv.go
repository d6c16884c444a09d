package table

import (
	"encoding/csv"
	"errors"
	"io"

	"github.com/argos/argos/internal/base/textfile"
)

var (
	errLongRow = errors.New("the row is longer than 16 MiB; is a quote left open?")
	errQuote   = errors.New(
		`a quote is stray or left open: put the whole cell in quotes, and write "" for a quote inside it`)
)

// isCSV takes any text that no other format has claimed.
func isCSV(string, []byte) bool { return true }

// csvRecords reads the records of a CSV or TSV file.
type csvRecords struct {
	r       *Reader
	input   *io.LimitedReader // limits each row
	records *csv.Reader
	skipped int // lines before the first that records reads
}

func startCSV(r *Reader) error {
	if err := r.chooseDelimiter(); err != nil {
		return err
	}
	r.sample = r.sampleWith(r.delimiter)

	c := &csvRecords{r: r, input: &io.LimitedReader{R: withStrictQuotes(r.r, r.delimiter)}, skipped: r.line}
	c.records = csv.NewReader(c.input)
	c.records.Comma = r.delimiter
	c.records.FieldsPerRecord = -1
	c.records.ReuseRecord = true
	c.records.TrimLeadingSpace = r.padded()
	return startGrid(r, c.read)
}

func (c *csvRecords) read() ([]string, error) {
	r := c.r
	c.input.N = maxRow
	row, err := c.records.Read()
	if c.input.N == 0 || errors.Is(err, errLongLine) {
		return nil, r.Errorf(r.line+1, "%w", errLongRow)
	}
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, r.Errorf(c.skipped+parse.StartLine, "%w", errQuote)
	}
	if err != nil {
		return nil, err
	}
	line, _ := c.records.FieldPos(0)
	r.line = c.skipped + line
	if trimmed := textfile.TrimJoinedMark(row[0]); trimmed != row[0] {
		row[0] = trimmed
		if trimmed == "" && len(row) == 1 {
			return nil, nil // a blank line
		}
	}
	return row, nil
}
