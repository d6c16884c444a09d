package batchlog

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	check(t, err)
	return paths
}

func open(t *testing.T, path string, o Options) *File {
	t.Helper()
	log, err := Open(path, o)
	check(t, err)
	t.Cleanup(func() { log.Close() })
	return log
}

// serves checks what a new mirror gets from the log.
func serves(t *testing.T, log Log, want []uint64, breaks ...Break) {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "mirror")
	mirror(t, copied, log)
	expect(t, copied, want, breaks...)
}

func TestADamagedLastBatchIsKeptAndReported(t *testing.T) {
	t.Parallel()
	whole := content(t, written(t, 0, 1))
	last, _ := batchRecord(batch(1))
	start := len(whole) - len(last)
	for _, i := range []int{start, start + 1, start + 3, start + prefixSize, start + 20, len(whole) - 1} {
		damaged := slices.Clone(whole)
		damaged[i] ^= 1
		path := filepath.Join(t.TempDir(), "log")
		check(t, os.WriteFile(path, damaged, 0o600))

		var warning string
		log := open(t, path, Options{Warn: func(text string) { warning = text }})
		aside := glob(t, path+".damaged-*")
		if len(aside) != 1 || !strings.Contains(warning, aside[0]) {
			t.Fatalf("byte %d: %q was set aside, with the warning %q", i, aside, warning)
		}
		if !bytes.Equal(slices.Concat(content(t, path), content(t, aside[0])), damaged) {
			t.Fatalf("byte %d: bytes were lost", i)
		}
		fill(t, log, 2)
		expect(t, path, []uint64{0, 2})
	}
}

func TestAMirrorFetchesADamagedLastBatchAgain(t *testing.T) {
	log := open(t, written(t, 0, 1), Options{})
	path := filepath.Join(t.TempDir(), "mirror")
	mirror(t, path, log)
	damaged := content(t, path)
	damaged[len(damaged)-9] ^= 1
	check(t, os.WriteFile(path, damaged, 0o600))

	m, err := OpenMirror(path)
	check(t, err)
	check(t, m.Close())
	if !strings.Contains(m.Warning(), "damaged") || len(glob(t, path+".damaged-*")) != 1 {
		t.Errorf("the warning is %q", m.Warning())
	}
	mirror(t, path, log)
	expect(t, path, []uint64{0, 1})
}

func TestRotationKeepsTheChain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "batches.log")
	follower := filepath.Join(t.TempDir(), "mirror")
	record, _ := batchRecord(batch(0))
	var all []uint64

	// Files both shorter and longer than a page, with a restart after each stretch.
	for _, stretch := range []struct{ perFile, batches int }{{1, 3}, {PageBatches + 5, PageBatches + 10}, {7, 20}} {
		log := open(t, path, Options{RotateAt: int64(stretch.perFile * len(record))})
		var records [][]byte
		for range stretch.batches {
			all = append(all, uint64(len(all)))
			record, _ := batchRecord(batch(all[len(all)-1]))
			records = append(records, record)
		}
		for group := range slices.Chunk(records, stretch.perFile) {
			check(t, log.commit(group))
		}
		mirror(t, follower, log)
		serves(t, log, all)
		check(t, log.Close())
	}
	expect(t, follower, all)

	files := glob(t, filepath.Join(dir, "batches-*.log"))
	var joined []byte
	for _, file := range append(files, path) {
		joined = append(joined, content(t, file)...)
	}
	if got, breaks, err := read(joined); len(files) < 5 || err != nil || breaks != nil || !slices.Equal(got, all) {
		t.Errorf("%d files hold %d batches: %q, %v", len(files), len(got), breaks, err)
	}
}

func TestEarlierFilesGoOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "batches.log")
	log := open(t, path, Options{RotateAt: 1})
	fill(t, log, 0, 1, 2, 3)
	files := glob(t, filepath.Join(dir, "batches-*.log"))

	check(t, os.Rename(files[1], files[1]+".away"))
	serves(t, log, []uint64{2, 3}, Trimmed)
	check(t, os.WriteFile(files[1], content(t, files[0]), 0o600))
	if _, err := log.Page(0); err == nil || !strings.Contains(err.Error(), "its name says") {
		t.Errorf("a file under another's name gave %v", err)
	}
	check(t, os.Rename(files[1]+".away", files[1]))
	serves(t, log, []uint64{0, 1, 2, 3})
	check(t, log.Close())

	log = open(t, path, Options{RotateAt: 1, Keep: 2})
	fill(t, log, 4)
	serves(t, log, []uint64{2, 3, 4}, Trimmed)

	check(t, os.WriteFile(files[2], []byte("damaged"), 0o600))
	if _, err := log.Page(0); err == nil || !strings.Contains(err.Error(), filepath.Base(files[2])) {
		t.Errorf("a damaged file gave %v", err)
	}
}

func TestACrashInARotationLosesNothing(t *testing.T) {
	t.Parallel()
	for name, crash := range map[string]func(*File){
		"before the renames": func(f *File) { check(t, os.WriteFile(f.path+nextSuffix, []byte("argos"), 0o600)) },
		"between them":       func(f *File) { check(t, f.beginNext()) },
		"after them":         func(f *File) { check(t, f.rotateIfDue()) },
	} {
		t.Log(name)
		path := filepath.Join(t.TempDir(), "batches.log")
		log := open(t, path, Options{RotateAt: 1})
		fill(t, log, 0, 1)
		crash(log)
		check(t, log.Close())
		check(t, open(t, path, Options{}).Close()) // a start with no batch

		log = open(t, path, Options{RotateAt: 1})
		fill(t, log, 2, 3)
		serves(t, log, []uint64{0, 1, 2, 3})
	}
}
