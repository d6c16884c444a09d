package hibp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/data/passwords"
)

// maxRangeFile is some hundred times the size of a real one.
const maxRangeFile = 16 << 20

// ReadFolder reads a file of SUFFIX:COUNT lines for each range, and ignores any other. An error from
// progress, which counts files, ends the reading.
func (r *Reader) ReadFolder(folder *os.File, progress func(done, total int64) error) (passwords.Details, error) {
	name := safetext.Line(folder.Name())
	if r.Text.Encoding != "" || r.Text.SkipLines != 0 {
		return passwords.Details{}, fmt.Errorf("%s is a folder, which takes no encoding and no lines to skip", name)
	}
	files, err := listRanges(folder)
	if err != nil {
		return passwords.Details{}, err
	}
	first, missing := absent(files)
	if missing == ranges {
		return passwords.Details{}, fmt.Errorf("%s holds no range files, which have names such as 21BD1.txt", name)
	}
	if missing > 0 && !r.Partial {
		return passwords.Details{}, missingError(name, first, missing)
	}

	r.seen = make([]bool, ranges)
	lines := make([]int, ranges) // by range, of the files that seem whole
	var done int64
	for i, file := range files {
		if file == "" {
			continue
		}
		lines[i], err = r.readRange(filepath.Join(folder.Name(), file))
		if err != nil {
			return passwords.Details{}, err
		}
		done++
		if err := progress(done, int64(ranges-missing)); err != nil {
			return passwords.Details{}, err
		}
	}
	if err := r.checkLengths(folder.Name(), files, lines); err != nil {
		return passwords.Details{}, err
	}
	return r.finish(name)
}

// checkLengths finds the files that were cut after too few lines for a [reach] to tell. All ranges have
// about equally many hashes: where most have 200, one has a quarter of that with a chance below 2^-100.
func (r *Reader) checkLengths(folder string, files []string, lines []int) error {
	const leastUsual = 200
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(lines)), func(n int) bool { return n == 0 })
	if len(sorted) == 0 || sorted[len(sorted)/2] < leastUsual {
		return nil
	}
	usual := sorted[len(sorted)/2]
	for i, n := range lines {
		if n == 0 || n >= usual/4 {
			continue
		}
		why := fmt.Sprintf("it has %d of the %s or so hashes that the others have", n, comma(usual))
		if err := r.noteCutOff(safetext.Line(filepath.Join(folder, files[i])), why); err != nil {
			return err
		}
	}
	return nil
}

func missingError(folder string, first, missing int) error {
	path := filepath.Join(folder, fmt.Sprintf("%05X.txt", first))
	if missing == 1 {
		return fmt.Errorf("%s %w", path, ErrMissing)
	}
	return fmt.Errorf("%s %w, with %s more of the %s range files", path, ErrMissing, comma(missing-1), comma(ranges))
}

// listRanges returns the name of each range's file, or "" where there is none.
func listRanges(folder *os.File) ([]string, error) {
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	files := make([]string, ranges)
	for _, name := range names {
		prefix := strings.TrimSuffix(strings.ToLower(name), ".txt")
		number, err := strconv.ParseUint(prefix, 16, 32)
		if err != nil || len(prefix) != prefixDigits {
			continue
		}
		if files[number] != "" {
			return nil, fmt.Errorf("%s has two files for one range, %s and %s",
				safetext.Line(folder.Name()), min(name, files[number]), max(name, files[number]))
		}
		files[number] = name
	}
	return files, nil
}

// readRange reads the service's reply for one range. That has no line end after its last line, so only
// the content can show that it is cut off. The count of lines is then zero.
func (r *Reader) readRange(path string) (lines int, err error) {
	text, err := readText(path, &r.buffer)
	if err != nil {
		return 0, err
	}
	prefix := filepath.Base(path)[:prefixDigits]
	var reach reach
	for number := 1; text != ""; number++ {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}

		err := r.readLine(prefix, line)
		_, bad := errors.AsType[lineError](err)
		switch {
		case bad && strings.TrimSpace(text) == "" && isUnfinished(line):
			return 0, r.noteCutOff(safetext.Line(path), "it ends inside a line")
		case bad:
			return 0, fmt.Errorf("%s, line %d: %w", safetext.Line(path), number, err)
		case err != nil:
			return 0, err
		}
		reach.add(r.hash)
	}
	if why := reach.shortfall(); why != "" {
		return 0, r.noteCutOff(safetext.Line(path), why)
	}
	return reach.lines, nil
}

func readText(path string, buffer *bytes.Buffer) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()

	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(file, maxRangeFile+1)); err != nil {
		return "", err
	}
	if buffer.Len() > maxRangeFile {
		return "", fmt.Errorf("%s is over 16 MiB, which no range's file is", safetext.Line(path))
	}
	return string(textfile.Decode(buffer.Bytes())), nil
}

// A reach is how far into its range a file's hashes go.
type reach struct {
	lines   int
	highest uint32 // of the 32 bits after the prefix
}

func (r *reach) add(hash [20]byte) {
	r.lines++
	r.highest = max(r.highest, uint32(binary.BigEndian.Uint64(hash[:])>>(32-4*prefixDigits)))
}

// shortfall says why the file cannot be whole, or returns "". Hashes are uniform and the service sorts
// them, so a file that is cut between two lines lacks the highest. All n hashes of a whole file lie in
// the first fraction f of its range with the chance f^n. The limit on that chance lets one whole list
// in 2^28 be refused. A list that was made up by counting is not uniform, and is not judged.
func (r *reach) shortfall() string {
	const (
		fewestLines = 16
		limitLog2   = -48
	)
	if r.lines == 0 {
		return "it is empty"
	}
	fraction := (float64(r.highest) + 1) / (1 << 32)
	if r.lines < fewestLines || r.highest == 0 || float64(r.lines)*math.Log2(fraction) > limitLog2 {
		return ""
	}
	return fmt.Sprintf("its %s hashes stop %.0f%% of the way through the range", comma(r.lines), 100*fraction)
}
