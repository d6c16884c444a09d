package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/argos/argos/transcript"
)

// A Partition is what it takes to turn a delta of a whole dataset into one for
// each of its shards: the hashes and counts, but no records. That of a Set
// holds the salt.
type Partition struct {
	whole *State
	parts []preamble
}

// maxShardDetails bounds the details in all shards' statements, which a client fetches as one document.
const maxShardDetails = 8 << 20

// Split is [NewPartition] for a caller that needs only the files and their counts.
func Split(whole io.Reader, files []io.WriterAt) ([]Shard, error) {
	p, err := NewPartition(whole, files)
	if err != nil {
		return nil, err
	}
	shards := make([]Shard, len(p.parts))
	for i, part := range p.parts {
		shards[i] = part.Shard
	}
	return shards, nil
}

// NewPartition validates a whole dataset and writes one shard into each file.
// Every shard has the commitment of the whole. Each file gets sequential writes,
// and then one near its start. After an error, drop the files.
func NewPartition(whole io.Reader, files []io.WriterAt) (*Partition, error) {
	r, err := NewReader(whole)
	if err != nil {
		return nil, err
	}
	switch {
	case r.Shard.Count != 1:
		return nil, errors.New("the dataset is already a shard")
	case !r.Header.Kind.HasShards() && len(files) > 1:
		return nil, fmt.Errorf("a %v cannot be split into shards", r.Header.Kind)
	case len(files) < 1 || len(files) > MaxShards:
		return nil, fmt.Errorf("the number of shards must be from 1 to %d", MaxShards)
	case len(files)*len(r.Header.Details) > maxShardDetails:
		return nil, fmt.Errorf("a client fetches the header from every shard, and this one is so long "+
			"that there can be at most %d", maxShardDetails/len(r.Header.Details))
	}

	s := &splitter{files: files}
	for i := range files {
		shard := Shard{Index: uint32(i), Count: uint32(len(files))}
		s.open(fileMagic, preamble{Header: r.Header, Shard: shard, Salt: r.Salt})
	}
	for {
		bucket, data, t, err := r.next(nil)
		if err != nil {
			return nil, err
		}
		if bucket == endMark {
			return s.close(r.state)
		}
		if err := s.bucket(bucket, tally{}, t, data); err != nil {
			return nil, err
		}
	}
}

// Commitment returns the commitment to the whole dataset.
func (p *Partition) Commitment() transcript.Digest { return p.whole.Commitment() }

// Update checks a delta of the whole as [State.Update] does, and writes for each
// shard what [Diff] would. It fails with [ErrNoDelta] if a shard's range of
// buckets moves. After an error, drop the files.
func (p *Partition) Update(delta io.Reader, deltas []io.WriterAt) (*Partition, error) {
	if len(deltas) != len(p.parts) {
		return nil, fmt.Errorf("%d files for %d shards", len(deltas), len(p.parts))
	}
	u, err := newUpdate(delta, &p.whole.preamble)
	if err != nil {
		return nil, err
	}
	s := &splitter{files: deltas}
	for _, part := range p.parts {
		next := preamble{Header: u.Header, Shard: part.Shard, Salt: u.Salt}
		// A delta from another version is for follow to refuse.
		if u.base == p.Commitment() && !part.leadsTo(&next) {
			return nil, ErrNoDelta
		}
		e := s.open(deltaMagic, next)
		e.write(u.base[:])
	}

	next, err := p.whole.follow(u, func(before, after tally) error {
		return s.bucket(u.bucket, before, after, u.old.Bytes(), u.new.Bytes())
	})
	if err != nil {
		return nil, err
	}
	return s.close(next)
}

// A splitter deals rising buckets out to the files, or deltas, of shards.
type splitter struct {
	files    []io.WriterAt
	parts    []preamble
	encoders []*encoder
	at       int // the shard of the last bucket
}

// open starts the next shard's file.
func (s *splitter) open(magic string, p preamble) *encoder {
	e := newEncoder(io.NewOffsetWriter(s.files[len(s.parts)], 0), magic, &p)
	s.parts = append(s.parts, p)
	s.encoders = append(s.encoders, e)
	return e
}

func (s *splitter) bucket(bucket uint32, removed, added tally, blocks ...[]byte) error {
	for !s.parts[s.at].span().holds(bucket) {
		s.at++
	}
	shard := &s.parts[s.at].Shard
	shard.Records += added.records - removed.records
	shard.Bytes += added.bytes - removed.bytes
	return s.encoders[s.at].bucket(bucket, blocks...)
}

func (s *splitter) close(whole *State) (*Partition, error) {
	known := make(map[span]transcript.Digest) // shards share most of their siblings
	for i, p := range s.parts {
		t := trailer{commitment: whole.Commitment()}
		for _, sibling := range p.span().siblings(everything) {
			if _, ok := known[sibling]; !ok {
				known[sibling] = root(whole.leaves, sibling)
			}
			t.siblings = append(t.siblings, known[sibling])
		}
		if err := s.encoders[i].close(&p, t); err != nil {
			return nil, err
		}
		if err := rewrite(s.files[i], &p); err != nil {
			return nil, err
		}
	}
	return &Partition{whole: whole, parts: s.parts}, nil
}

// A partition is stored in the frame of a file:
//
//	partitionMagic block(preamble) shards { records bytes } { bucket leaf longest } endMark trailer
const partitionMagic = "argos partition 1\n"

// MarshalBinary implements [encoding.BinaryMarshaler].
func (p *Partition) MarshalBinary() ([]byte, error) {
	var out bytes.Buffer
	e := newEncoder(&out, partitionMagic, &p.whole.preamble)
	e.uint32(uint32(len(p.parts)))
	for _, part := range p.parts {
		e.uint64(part.Shard.Records)
		e.uint64(part.Shard.Bytes)
	}
	for bucket, leaf := range p.whole.leaves {
		if leaf != (transcript.Digest{}) {
			e.uint32(uint32(bucket))
			e.write(leaf[:])
			e.uint32(p.whole.longest[bucket])
		}
	}
	err := e.close(&p.whole.preamble, trailer{commitment: p.Commitment()})
	return out.Bytes(), err
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler]. It checks the hashes
// against the commitment. Wrong counts lead only to deltas that enclaves refuse.
func (p *Partition) UnmarshalBinary(data []byte) error {
	d, whole, err := newDecoder(bytes.NewReader(data), partitionMagic)
	if err != nil {
		return err
	}
	count := d.uint32()
	if whole.Shard.Count != 1 || count < 1 || count > MaxShards {
		return invalid("the partition has an impossible number of shards")
	}

	state := newState(whole)
	parts := make([]preamble, count)
	for i := range parts {
		shard := Shard{Index: uint32(i), Count: count}
		shard.Records = d.uint64()
		shard.Bytes = d.uint64()
		parts[i] = preamble{Header: whole.Header, Shard: shard, Salt: whole.Salt}
		d.fail(parts[i].validate())
		state.sum.records += shard.Records
		state.sum.bytes += shard.Bytes
	}
	for bucket := d.bucket(everything); bucket != endMark; bucket = d.bucket(everything) {
		state.leaves[bucket] = d.digest()
		state.longest[bucket] = d.uint32()
		if state.leaves[bucket] == (transcript.Digest{}) {
			d.fail(invalid("bucket %d is empty", bucket))
		}
	}

	t, err := d.trailer(&whole)
	if err != nil {
		return err
	}
	if err := state.check(t); err != nil {
		return err
	}
	*p = Partition{whole: state, parts: parts}
	return nil
}
