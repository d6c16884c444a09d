package filelock

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

func TestAFileHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := TryFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := TryFile(path); !errors.Is(err, ErrHeld) {
		t.Errorf("a second lock gives %v", err)
	}
	first.Close()
	second, err := TryFile(path)
	if err != nil {
		t.Fatalf("after the release: %v", err)
	}
	second.Close()
}

func TestWritersOfAFolderTakeTurns(t *testing.T) {
	const writers = 32
	dir := t.TempDir()
	path := filepath.Join(dir, "count")
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			lock, err := WaitDir(dir)
			if err != nil {
				t.Error(err)
				return
			}
			defer lock.Close()
			text, _ := os.ReadFile(path)
			count, _ := strconv.Atoi(string(text))
			if err := os.WriteFile(path, []byte(strconv.Itoa(count+1)), 0o600); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if text, _ := os.ReadFile(path); string(text) != strconv.Itoa(writers) {
		t.Errorf("%d writers counted to %s", writers, text)
	}
}
