package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/hibp"
	"github.com/argos/argos/internal/data/passwords"
)

// Hashes imports Have I Been Pwned's list. The source is its one file, or its open folder.
func (j *Job) Hashes(o hibp.Options) (*dataset.State, error) {
	s := newHashSorter(j.TempDir, j.runSize)
	defer s.close()
	details, err := j.readHashes(&hibp.Reader{Options: o, Visit: s.add})
	if err != nil {
		return nil, err
	}
	if err := s.flush(); err != nil {
		return nil, err
	}

	w, err := dataset.NewWriter(j.Output, details.Header(), dataset.Salt{})
	if err != nil {
		return nil, err
	}
	for first := range s.parts {
		if err := s.writePart(w, first); err != nil {
			return nil, err
		}
		if err := j.report("sorting", int64(first+1), int64(len(s.parts))); err != nil {
			return nil, err
		}
	}
	return w.Close()
}

func (j *Job) readHashes(r *hibp.Reader) (passwords.Details, error) {
	if file, ok := j.Source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return r.ReadFolder(file, func(done, total int64) error { return j.report("reading", done, total) })
		}
	}
	return r.ReadFile(j, j.Name)
}

// A hashSorter puts keys in the order of a Hashes dataset. It deals them into parts by the first byte
// of their hash, and then sorts one part at a time in memory. Hashing makes the parts even, whatever
// the keys are, as long as they differ.
type hashSorter struct {
	tempDir  string
	partSize int // the bytes of a part that stay in memory
	parts    [256]hashPart
	tails    [256][]uint64 // of the part being written, by the second byte

	// Hashing costs as much as parsing, so one batch of keys is dealt while the next is read.
	batch, spare []byte // keys, as cells
	dealing      errgroup.Group
}

// hashBatchSize fits in a core's cache.
const hashBatchSize = 256 << 10

// A hashPart holds hashes without their first byte.
type hashPart struct {
	spilled *Scratch // nil until recent has been full
	recent  []byte
}

func newHashSorter(tempDir string, runSize int) *hashSorter {
	s := &hashSorter{tempDir: tempDir}
	s.partSize = cmp.Or(runSize, defaultRunSize) / len(s.parts)
	return s
}

func (s *hashSorter) add(key []byte) error {
	s.batch = dataset.AppendCell(s.batch, key)
	if len(s.batch) < hashBatchSize {
		return nil
	}
	if err := s.dealing.Wait(); err != nil {
		return err
	}
	full := s.batch
	s.batch, s.spare = s.spare[:0], full
	s.dealing.Go(func() error { return s.deal(full) })
	return nil
}

// flush returns once every key that was added is in its part.
func (s *hashSorter) flush() error {
	if err := s.dealing.Wait(); err != nil {
		return err
	}
	return s.deal(s.batch)
}

func (s *hashSorter) deal(batch []byte) error {
	for len(batch) > 0 {
		var key []byte
		key, batch, _ = dataset.CutCell(batch)
		hash := dataset.KeyHash(key)
		part := &s.parts[hash[0]]
		part.recent = append(part.recent, hash[1:dataset.HashSize]...)
		if len(part.recent) < s.partSize {
			continue
		}
		if err := part.spill(s.tempDir); err != nil {
			return err
		}
	}
	return nil
}

func (p *hashPart) spill(tempDir string) (err error) {
	if p.spilled == nil {
		if p.spilled, err = NewScratch(tempDir); err != nil {
			return err
		}
	}
	_, err = p.spilled.Write(p.recent)
	p.recent = p.recent[:0]
	return err
}

func (p *hashPart) reader() (io.Reader, error) {
	recent := bytes.NewReader(p.recent)
	if p.spilled == nil {
		return recent, nil
	}
	_, err := p.spilled.Seek(0, io.SeekStart)
	return io.MultiReader(p.spilled, recent), err
}

func (p *hashPart) close() {
	if p.spilled != nil {
		p.spilled.Close()
	}
	*p = hashPart{}
}

// writePart deletes the part once it is read, so that the disk never holds the list twice.
func (s *hashSorter) writePart(w *dataset.Writer, first int) error {
	if err := s.load(&s.parts[first]); err != nil {
		return err
	}
	s.parts[first].close()

	parallel.For(len(s.tails), func(second int) { slices.Sort(s.tails[second]) })
	for second, tails := range s.tails {
		for _, tail := range slices.Compact(tails) {
			if err := w.Add(dataset.Record{Hash: dataset.JoinHash(uint32(first<<8|second), tail)}); err != nil {
				return err
			}
		}
		s.tails[second] = tails[:0]
	}
	return nil
}

// load deals a part's hashes into its buckets.
func (s *hashSorter) load(part *hashPart) error {
	source, err := part.reader()
	if err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(source, runBuffer)
	var hash [32]byte
	for {
		_, err := io.ReadFull(buffered, hash[1:dataset.HashSize])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		second, tail := dataset.SplitHash(hash)
		s.tails[second] = appendTail(s.tails[second], tail)
	}
}

// appendTail drops repeats before a long bucket grows. Hashing does not spread those, so a source could
// otherwise fill the memory with one line.
func appendTail(tails []uint64, tail uint64) []uint64 {
	const long = 1 << 17
	if len(tails) >= long && len(tails) == cap(tails) {
		slices.Sort(tails)
		tails = slices.Compact(tails)
		tails = slices.Grow(tails, len(tails))
	}
	return append(tails, tail)
}

func (s *hashSorter) close() {
	_ = s.dealing.Wait() // the import has met that error, or another
	for i := range s.parts {
		s.parts[i].close()
	}
}
