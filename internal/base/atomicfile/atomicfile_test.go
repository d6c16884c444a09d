package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestAFailedWriteLosesNothingAndALinkIsFollowed(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := WriteFile(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	if err := WriteFile(link, []byte("second"), 0o640); err != nil {
		t.Fatal(err)
	}

	err := Write(path, 0o600, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrShortWrite
	})
	data, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(dir)
	if !errors.Is(err, io.ErrShortWrite) || string(data) != "second" || info.Mode() != 0o640 || len(entries) != 2 {
		t.Errorf("%v: %q with mode %v among %v", err, data, info.Mode(), entries)
	}
}

func TestAnUnfinishedFileHasNoName(t *testing.T) {
	dir := t.TempDir()
	err := WriteLong(filepath.Join(dir, "file"), 0o600, func(io.Writer) error {
		if entries, _ := os.ReadDir(dir); runtime.GOOS == "linux" && len(entries) > 0 {
			t.Errorf("a kill now would leave %v", entries)
		}
		return nil
	})
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("%v, with %v", err, entries)
	}
}

func TestRemoveAbandoned(t *testing.T) {
	old := time.Now().Add(-2 * abandonedAfter)
	for _, c := range []struct {
		name    string
		written time.Time
		kept    bool
	}{
		{".1.argos-tmp", old, false},
		{".2.argos-tmp", time.Now(), true},
		{"data.argos", old, true},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, c.written, c.written)); err != nil {
			t.Fatal(err)
		}
		RemoveAbandoned(filepath.Dir(path))
		if _, err := os.Stat(path); (err == nil) != c.kept {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
