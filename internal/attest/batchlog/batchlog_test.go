package batchlog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/argos/argos/transcript"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func batch(sequence uint64) transcript.Batch {
	return transcript.Batch{
		Head:  transcript.Head{Sequence: sequence, Size: 1},
		Quote: transcript.Quote{Attest: []byte("attest")},
	}
}

func fill(t testing.TB, log Log, sequences ...uint64) {
	t.Helper()
	for _, sequence := range sequences {
		check(t, log.Append(batch(sequence)))
	}
}

func read(data []byte) (sequences []uint64, breaks []Break, err error) {
	r := NewReader(bytes.NewReader(data))
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return sequences, breaks, nil
		}
		if err != nil {
			return sequences, breaks, err
		}
		sequences = append(sequences, entry.Batch.Head.Sequence)
		if entry.Break != "" {
			breaks = append(breaks, entry.Break)
		}
	}
}

func content(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func expect(t *testing.T, path string, want []uint64, wantBreaks ...Break) {
	t.Helper()
	got, breaks, err := read(content(t, path))
	if err != nil || !slices.Equal(got, want) || !slices.Equal(breaks, wantBreaks) {
		t.Fatalf("got %v, %q, %v; want %v, %q", got, breaks, err, want, wantBreaks)
	}
}

func written(t testing.TB, sequences ...uint64) (path string) {
	path = filepath.Join(t.TempDir(), "log")
	log, err := Open(path, Options{})
	check(t, err)
	fill(t, log, sequences...)
	check(t, log.Close())
	return path
}

func mirror(t *testing.T, path string, log Log) {
	t.Helper()
	m, err := OpenMirror(path)
	check(t, err)
	defer m.Close()
	for p := (Progress{More: true}); p.More; {
		p, err = m.Step(log.Page)
		check(t, err)
	}
}

func TestCrashAtEveryByte(t *testing.T) {
	t.Parallel()
	path := written(t, 0, 1)
	whole := content(t, path)
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for n := 0; n < len(whole); n += stride {
		for _, garbage := range [][]byte{nil, bytes.Repeat([]byte{0xaa}, 300)} {
			if garbage != nil && n < len(magic) {
				continue
			}
			check(t, os.WriteFile(path, slices.Concat(whole[:n], garbage), 0o600))
			kept, _, _ := read(content(t, path))
			log, err := Open(path, Options{})
			check(t, err)
			fill(t, log, 7)
			check(t, log.Close())
			expect(t, path, append(kept, 7))
		}
	}
}

func TestDamageIsNeverReadPastOrCutOff(t *testing.T) {
	t.Parallel()
	path := written(t, 0, 1)
	whole := content(t, path)
	last, _ := batchRecord(batch(1))
	for i := range whole {
		damaged := slices.Clone(whole)
		damaged[i] ^= 1
		if _, _, err := read(damaged); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrFormat) {
			t.Fatalf("byte %d: %v", i, err)
		}
		if i < len(whole)-len(last) {
			check(t, os.WriteFile(path, damaged, 0o600))
			if _, err := Open(path, Options{}); err == nil || !bytes.Equal(content(t, path), damaged) {
				t.Fatalf("byte %d: the log was opened or changed", i)
			}
		}
	}
}

// fullDisk writes only part of what it is given.
type fullDisk struct{ *os.File }

func (d fullDisk) WriteAt(data []byte, offset int64) (int, error) {
	n, _ := d.File.WriteAt(data[:len(data)/2], offset)
	return n, syscall.ENOSPC
}

func TestFullDisk(t *testing.T) {
	path := written(t)
	log, err := Open(path, Options{})
	check(t, err)
	defer log.Close()
	file := log.store.file.(*os.File)
	var kept []uint64
	for sequence := range uint64(3) {
		log.store.file = fullDisk{file}
		if err := log.Append(batch(99)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
		expect(t, path, kept)
		log.store.file = file
		fill(t, log, sequence)
		kept = append(kept, sequence)
	}
	expect(t, path, kept)
	if _, err := Open(path, Options{}); err == nil {
		t.Error("two writers hold one log")
	}
}

func TestConcurrentAppendsAcrossPages(t *testing.T) {
	t.Parallel()
	const total = 2*PageBatches + 10
	path := written(t)
	log, err := Open(path, Options{})
	check(t, err)
	var writers sync.WaitGroup
	for sequence := range uint64(total) {
		writers.Go(func() {
			if err := log.Append(batch(sequence)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	order, _, _ := read(content(t, path))
	distinct := slices.Compact(slices.Sorted(slices.Values(order)))
	if len(order) != total || len(distinct) != total {
		t.Fatalf("%d batches, %d distinct", len(order), len(distinct))
	}
	for range 2 {
		copied := filepath.Join(t.TempDir(), "mirror")
		mirror(t, copied, log)
		if !bytes.Equal(content(t, copied), content(t, path)) {
			t.Fatal("the mirror differs from the log")
		}
		check(t, log.Close())
		log, err = Open(path, Options{})
		check(t, err)
	}
	check(t, log.Close())
}

func TestMirrorNoticesBreaks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mirror")
	record, _ := batchRecord(batch(0))
	log := NewMemory(2 * cap(record))
	mirror(t, path, log)
	fill(t, log, 0, 1)
	mirror(t, path, log)
	fill(t, log, 2)
	mirror(t, path, log)
	fill(t, log, 3, 4)
	mirror(t, path, log)
	expect(t, path, []uint64{0, 1, 2, 3, 4})

	fill(t, log, 5, 6, 7)
	mirror(t, path, log)
	expect(t, path, []uint64{0, 1, 2, 3, 4, 6, 7}, Trimmed)

	log = NewMemory(1 << 20)
	mirror(t, path, log)
	fill(t, log, 10, 11)
	mirror(t, path, log)
	expect(t, path, []uint64{0, 1, 2, 3, 4, 6, 7, 10, 11}, Trimmed, Reset)

	log.records = log.records[:1]
	fill(t, log, 21, 22)
	mirror(t, path, log)
	expect(t, path, []uint64{0, 1, 2, 3, 4, 6, 7, 10, 11, 10, 21, 22}, Trimmed, Reset, Rewritten)
}

func TestJoinedLogs(t *testing.T) {
	path := written(t, 0, 1)
	check(t, os.WriteFile(path, slices.Concat(content(t, path), content(t, written(t, 2))), 0o600))
	expect(t, path, []uint64{0, 1, 2})
	if _, err := OpenMirror(path); err == nil {
		t.Error("joined logs were opened for writing")
	}
}

func TestNotesAreKeptOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mirror")
	log := NewMemory(1 << 20)
	one, two := []byte("one"), []byte("two")
	for sequence, notes := range [][][]byte{{one, one}, {one, two}} {
		m, err := OpenMirror(path)
		check(t, err)
		if added, err := m.AddNotes(notes); added != 1 || err != nil {
			t.Fatal(added, err)
		}
		check(t, m.Close())
		fill(t, log, uint64(sequence))
		mirror(t, path, log)
	}
	expect(t, path, []uint64{0, 1})
	_, r, err := openStore(path, func([]byte, int64) {})
	if err != nil || !slices.EqualFunc(r.Notes(), [][]byte{one, two}, bytes.Equal) {
		t.Fatal(r, err)
	}
}

func FuzzPage(f *testing.F) {
	f.Add(content(f, written(f, 0, 1)))
	f.Fuzz(func(t *testing.T, page []byte) {
		first, records, err := readPage(func(uint64) ([]byte, error) { return page, nil }, 0)
		if err == nil && !bytes.Equal(page, append(first.append([]byte(magic)), slices.Concat(records...)...)) {
			t.Error("an accepted page does not encode back to itself")
		}
	})
}
