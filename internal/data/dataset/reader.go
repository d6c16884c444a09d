package dataset

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/argos/argos/transcript"
)

// A Reader streams one dataset file. Its Header, Shard and Salt are well formed
// and agree with each other, but are only claims until Read succeeds.
type Reader struct {
	preamble

	d       *decoder
	state   *State
	buffer  bytes.Buffer
	trailer trailer
}

// NewReader reads the start of a file.
func NewReader(r io.Reader) (*Reader, error) {
	d, p, err := newDecoder(r, fileMagic)
	if err != nil {
		return nil, err
	}
	return &Reader{preamble: p, d: d, state: newState(p)}, nil
}

// Read validates the rest of the file and computes its root. It passes each
// record to visit, unless that is nil, in the order of Hash or Index. Key and
// Value are valid only during the call. The records never add up to more than
// the Shard's counts. If Read fails, drop them all.
func (r *Reader) Read(visit func(Record) error) (*State, error) {
	for {
		bucket, _, _, err := r.next(visit)
		if err != nil {
			return nil, err
		}
		if bucket == endMark {
			return r.state, nil
		}
	}
}

// next returns the next bucket with records, or endMark once the whole file
// has been checked. The data is valid until the next call.
func (r *Reader) next(visit func(Record) error) (bucket uint32, data []byte, t tally, err error) {
	bucket = r.d.bucket(r.span())
	if bucket == endMark {
		return endMark, nil, tally{}, r.finish()
	}
	data = r.d.block(&r.buffer, maxBucket)
	if len(data) == 0 {
		r.d.fail(invalid("bucket %d is empty", bucket))
	}
	if r.d.err != nil {
		return 0, nil, tally{}, r.d.err
	}

	t, err = r.scan(bucket, data, r.withinCounts(visit))
	if err != nil {
		return 0, nil, tally{}, err
	}
	r.state.add(bucket, data, t)
	return bucket, data, t, r.checkCounts(r.state.sum)
}

// withinCounts keeps a record from visit if it is more than the shard should have.
func (r *Reader) withinCounts(visit func(Record) error) func(Record) error {
	if visit == nil {
		return nil
	}
	sum := r.state.sum
	return func(record Record) error {
		sum.records++
		sum.bytes += uint64(len(record.Value))
		if err := r.checkCounts(sum); err != nil {
			return err
		}
		return visit(record)
	}
}

func (r *Reader) checkCounts(sum tally) error {
	if sum.records > r.Shard.Records || sum.bytes > r.Shard.Bytes {
		return invalid("there is more content than the header's counts")
	}
	return nil
}

// finish reads the trailer, and checks the content against it.
func (r *Reader) finish() (err error) {
	if r.trailer, err = r.d.trailer(&r.preamble); err != nil {
		return err
	}
	return r.state.check(r.trailer)
}

// Load validates a whole file, and keeps none of its records.
func Load(file io.Reader) (*State, error) {
	r, err := NewReader(file)
	if err != nil {
		return nil, err
	}
	return r.Read(nil)
}

// A Summary is what a file, or a delta, says of the version that it gives.
type Summary struct {
	preamble
	Commitment transcript.Digest
	// Delta says that the file is a delta, from the version committed as Base.
	Delta bool
	Base  transcript.Digest
}

// StatFile is [Stat] for the file at path.
func StatFile(path string) (Summary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return Summary{}, err
	}
	summary, err := Stat(file, info.Size())
	if err != nil {
		return Summary{}, fmt.Errorf("%s: %w", path, err)
	}
	return summary, nil
}

// Stat reads only the two ends of a file or a delta. It checks the checksum but
// not the content, so the result is a claim: use [Load] before vouching for it.
func Stat(file io.ReaderAt, size int64) (Summary, error) {
	s := Summary{Delta: isDelta(file)}
	magic := fileMagic
	if s.Delta {
		magic = deltaMagic
	}
	d, p, err := newDecoder(io.NewSectionReader(file, 0, math.MaxInt64), magic)
	if err != nil {
		return s, err
	}
	s.preamble = p
	if s.Delta {
		s.Base = d.digest()
	}

	digests := len(p.span().siblings(everything)) + 2 // with the commitment and the checksum
	length := int64(digests * len(s.Commitment))
	d.r.Reset(io.NewSectionReader(file, max(0, size-length), length))
	t, err := d.trailer(&p)
	s.Commitment = t.commitment
	return s, err
}

func isDelta(file io.ReaderAt) bool {
	start := make([]byte, len(deltaMagic))
	n, _ := file.ReadAt(start, 0) // the decoder meets any error again
	return string(start[:n]) == deltaMagic
}
