package importer

import (
	"bufio"
	"fmt"
	"io"

	"github.com/argos/argos/internal/data/dataset"
)

// Indexed imports binary records of one size.
func (j *Job) Indexed(recordSize int) (*dataset.State, error) {
	if recordSize < 1 || recordSize > maxText {
		return nil, ErrRecordSize
	}
	if j.Size < 0 { // the number of records decides their buckets
		spool, err := NewScratch(j.TempDir)
		if err != nil {
			return nil, err
		}
		defer spool.Close()
		if j.Size, err = io.Copy(spool, j); err != nil {
			return nil, err
		}
		j.Source = io.NewSectionReader(spool, 0, j.Size)
		j.read = 0
	}

	count, extra := j.Size/int64(recordSize), j.Size%int64(recordSize)
	if extra != 0 {
		return nil, fmt.Errorf("%s holds %d records of %d bytes and %d bytes more: %w",
			j.Name, count, recordSize, extra, ErrPartialRecord)
	}
	return j.copyRecords(count, recordSize)
}

func (j *Job) copyRecords(count int64, recordSize int) (*dataset.State, error) {
	h := dataset.Header{Kind: dataset.Indexed, Records: uint64(count), MaxValue: uint32(recordSize)}
	w, err := dataset.NewWriter(j.Output, h, dataset.Salt{})
	if err != nil {
		return nil, err
	}
	w.ChooseScheme = j.ChooseScheme

	source := bufio.NewReaderSize(j, 1<<20)
	value := make([]byte, recordSize)
	for range count {
		if _, err := io.ReadFull(source, value); err != nil {
			return nil, fmt.Errorf("reading %s: %w", j.Name, err)
		}
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			return nil, err
		}
	}
	if _, err := source.ReadByte(); err == nil {
		return nil, fmt.Errorf("%s grew while it was being read", j.Name)
	}
	return w.Close()
}
