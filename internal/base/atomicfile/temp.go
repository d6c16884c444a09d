package atomicfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// abandonedAfter is far longer than any writer leaves its file untouched.
const abandonedAfter = 24 * time.Hour

// A temp is a file on its way to replacing another.
type temp struct {
	*os.File
	path    string // which matches TempPattern
	unnamed bool   // it is not at path yet
}

func tempPath(target string) string {
	return filepath.Join(filepath.Dir(target), strings.Replace(TempPattern, "*", rand.Text(), 1))
}

// createUnnamed is createNamed where the system has no unnamed files.
func createUnnamed(target string) (*temp, error) {
	f, err := openUnnamed(target)
	if err != nil {
		return createNamed(target)
	}
	return &temp{File: f, path: tempPath(target), unnamed: true}, nil
}

// createNamed creates a file beside target. Its error names target, which the user knows.
func createNamed(target string) (*temp, error) {
	path := tempPath(target)
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "write", Path: target, Err: errors.Unwrap(err)}
	}
	return &temp{File: f, path: path}, nil
}

// link makes sure that the file is at its path, from which it can be renamed.
func (t *temp) link() error {
	if !t.unnamed {
		return nil
	}
	return linkUnnamed(t.File, t.path)
}

// discard does nothing to a file that has been renamed.
func (t *temp) discard() {
	t.Close()
	os.Remove(t.path)
}

// RemoveAbandoned removes, as far as it can, the unfinished files in a folder
// that nothing has written to for a day.
func RemoveAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if unfinished, _ := filepath.Match(TempPattern, entry.Name()); !unfinished {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
