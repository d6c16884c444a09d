package batchlog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// timeInName sorts as the times do.
const timeInName = "20060102T150405Z"

// An archive is the earlier files of a server's log. They lie beside it, under names
// like batches-TIME-ID-FIRST-LAST.log: when the file was closed, the start of the
// log's id, and the numbers of its batches. The folder is listed at each use, so the
// operator may move files away, or back, while the server runs.
type archive struct {
	dir, stem, extension string

	mu      sync.Mutex
	indexes map[string]*segment // by path, of the files that have been read
}

// An archived file is one of an archive.
type archived struct {
	path        string
	first, last uint64
}

func newArchive(logPath string) *archive {
	extension := filepath.Ext(logPath)
	return &archive{
		dir:       filepath.Dir(logPath),
		stem:      strings.TrimSuffix(filepath.Base(logPath), extension),
		extension: extension,
		indexes:   map[string]*segment{},
	}
}

// pathFor returns the name that a segment takes when it is closed.
func (a *archive) pathFor(s *segment, closed time.Time) string {
	name := fmt.Sprintf("%s-%s-%x-%012d-%012d%s",
		a.stem, closed.UTC().Format(timeInName), s.first.id[:4], s.first.next, s.end().next-1, a.extension)
	return filepath.Join(a.dir, name)
}

// list returns the files of the log that p is in, newest first.
func (a *archive) list(p position) ([]archived, error) {
	entries, err := os.ReadDir(a.dir)
	if err != nil {
		return nil, err
	}
	pattern := regexp.MustCompile(fmt.Sprintf(`^%s-\d{8}T\d{6}Z-%x-(\d{12,19})-(\d{12,19})%s$`,
		regexp.QuoteMeta(a.stem), p.id[:4], regexp.QuoteMeta(a.extension)))

	var files []archived
	for _, e := range entries {
		match := pattern.FindStringSubmatch(e.Name())
		if match == nil {
			continue
		}
		first, _ := strconv.ParseUint(match[1], 10, 64) // 19 digits fit
		last, _ := strconv.ParseUint(match[2], 10, 64)
		files = append(files, archived{path: filepath.Join(a.dir, e.Name()), first: first, last: last})
	}
	slices.SortFunc(files, func(a, b archived) int { return cmp.Compare(b.first, a.first) })
	return files, nil
}

// leadingTo returns the files that run up to p without a gap, oldest first. A page
// cannot show a gap, so what lies before one counts as dropped.
func (a *archive) leadingTo(p position) ([]archived, error) {
	files, err := a.list(p)
	if err != nil {
		return nil, err
	}
	var run []archived
	next := p.next
	for _, file := range files {
		if file.last+1 == next && file.first <= file.last {
			run = append(run, file)
			next = file.first
		}
	}
	slices.Reverse(run)
	return run, nil
}

// read is [segment.read] for an earlier file.
func (a *archive) read(f archived, from position, limit int) ([][]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	index, err := a.index(file, position{from.id, f.first}, f.last)
	if err != nil {
		return nil, f.unreadable(err)
	}
	records, err := index.read(file, from.next, limit)
	if err != nil {
		return nil, f.unreadable(err)
	}
	return records, nil
}

func (f archived) unreadable(cause error) error {
	return fmt.Errorf("%s: %w; restore it, or move it away", filepath.Base(f.path), cause)
}

// index reads a file through, the first time, and checks that it holds those batches.
func (a *archive) index(file *os.File, first position, last uint64) (*segment, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if index := a.indexes[file.Name()]; index != nil {
		return index, nil
	}
	index, err := indexSegment(file)
	if err != nil {
		return nil, err
	}
	if index.first != first || index.end().next != last+1 {
		return nil, errors.New("it does not hold the batches that its name says")
	}
	a.indexes[file.Name()] = index
	return index, nil
}

// prune deletes all but the newest keep files of the log that p is in.
func (a *archive) prune(p position, keep int) error {
	files, err := a.list(p)
	if err != nil {
		return err
	}
	for _, file := range slices.Backward(files[min(keep, len(files)):]) {
		if err := os.Remove(file.path); err != nil {
			return err
		}
	}
	return nil
}
