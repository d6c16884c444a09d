package upload

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
)

// A source is an open dataset file or delta. It stays the same if its path is
// given to a new build.
type source struct {
	dataset.Summary
	file *os.File
	size int64
}

func open(path string) (*source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s, err := newSource(f)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func newSource(f *os.File) (*source, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	summary, err := dataset.Stat(f, info.Size())
	if err != nil {
		return nil, err
	}
	return &source{Summary: summary, file: f, size: info.Size()}, nil
}

func (s *source) reader() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

// builtShards returns how many shards the latest build of this version wrote
// beside the file, or 0 if none did.
func (j *Job) builtShards(whole *source) (shards uint32) {
	var latest time.Time
	for count := 2; count <= dataset.MaxShards; count++ {
		path := publisher.ShardPath(j.Path, 0, count)
		info, err := os.Stat(path)
		if err != nil || info.ModTime().Before(latest) {
			continue
		}
		first, err := open(path)
		if err != nil {
			continue
		}
		first.file.Close()
		if first.Commitment == whole.Commitment {
			shards = first.Shard.Count
			latest = info.ModTime()
		}
	}
	return shards
}
