// Package batchlog keeps batch heads and their quotes in an append-only log.
//
// A server appends to a [File], or to a [Memory] when it has no disk, and
// serves [Log.Page]. An auditor copies the pages with a [Mirror] and checks the
// copy through a [Reader]. The log is untrusted: its checksums catch accidents,
// and only the quotes and the chain of heads inside it catch a lie. Batches of
// several machines may be interleaved.
//
// Files and pages share one format. Numbers are big-endian.
//
//	log      = "argos batch log 1\n" (position | batch | note)*
//	record   = length:u16 ^length:u16 body[length] crc32c(body):u32
//	position = a record whose body is 0x01 id[16] next:u64
//	batch    = a record whose body is 0x02 and a binary transcript.Batch
//	note     = a record whose body is 0x03 and a publisher's signed note
//
// A position says that the next batch is number next, from 0, of the server's
// log id. The id is drawn when that log is created. One position comes before
// the first batch. Only a mirror has notes, or more positions: each marks a [Break].
// Whole logs may be joined end to end for reading.
package batchlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/argos/argos/transcript"
)

const (
	magicName = "argos batch log "
	magic     = magicName + "1\n"

	kindPosition = 1
	kindBatch    = 2
	kindNote     = 3

	prefixSize   = 4
	checksumSize = 4
	maxRecord    = 8192 // the largest valid batch takes under half of this
)

// Errors of reading a log.
var (
	ErrFormat  = errors.New("not a batch log that this release can read")
	ErrTorn    = errors.New("the batch log is truncated")
	ErrDamaged = errors.New("the batch log is damaged")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A position is the place of a batch in a server's log.
type position struct {
	id   [16]byte
	next uint64
}

func appendRecord(b []byte, kind byte, payload []byte) []byte {
	length := uint16(1 + len(payload))
	b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(b, length), ^length)
	start := len(b)
	b = append(append(b, kind), payload...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

func (p position) append(b []byte) []byte {
	return appendRecord(b, kindPosition, binary.BigEndian.AppendUint64(p.id[:], p.next))
}

func batchRecord(batch transcript.Batch) ([]byte, error) {
	payload, err := batch.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return appendRecord(nil, kindBatch, payload), nil
}

// cutRecord returns the record that data starts with.
func cutRecord(data []byte) ([]byte, error) {
	if len(data) < prefixSize {
		return nil, ErrTorn
	}
	length := binary.BigEndian.Uint16(data)
	end := prefixSize + int(length)
	switch {
	case length != ^binary.BigEndian.Uint16(data[2:]) || length == 0 || end+checksumSize > maxRecord:
		return nil, ErrDamaged
	case len(data) < end+checksumSize:
		return nil, ErrTorn
	case binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[prefixSize:end], castagnoli):
		return nil, ErrDamaged
	}
	return data[:end+checksumSize], nil
}

// A Break is a place where a mirror could not simply continue the server's log.
type Break string

// The kinds of Break.
const (
	Reset     Break = "the server began a new log"
	Trimmed   Break = "the server had already dropped batches from its log"
	Rewritten Break = "the server's log no longer held what it had served"
)

// breakTo classifies the jump from p to q.
func (p position) breakTo(q position) Break {
	switch {
	case p.id != q.id:
		return Reset
	case q.next > p.next:
		return Trimmed
	}
	return Rewritten
}

// An Entry is a batch read from a log.
type Entry struct {
	Batch transcript.Batch
	Break Break // what happened just before it, if anything
}

// A Reader reads a log from its start. It keeps only the notes.
type Reader struct {
	in      *bufio.Reader
	offset  int64 // of the first byte after the last whole record
	at      position
	placed  bool  // a position has been read
	pending Break // since the last batch
	joined  bool  // a second log has begun
	notes   [][]byte
	// kept and keptAt leave out a last position whose batch never came.
	kept   int64
	keptAt position
}

// NewReader reads the log in r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, 16*maxRecord)} }

// Next returns the next batch, or io.EOF.
func (r *Reader) Next() (Entry, error) {
	record, err := r.nextRecord()
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Break: r.pending}
	r.pending = ""
	if err := entry.Batch.UnmarshalBinary(record[prefixSize+1 : len(record)-checksumSize]); err != nil {
		return Entry{}, fmt.Errorf("%w before byte %d: %w", ErrDamaged, r.offset, err)
	}
	return entry, nil
}

// Notes returns the publishers' notes that have been read past.
func (r *Reader) Notes() [][]byte { return r.notes }

// nextRecord returns the next batch record, which is valid until the next call.
func (r *Reader) nextRecord() ([]byte, error) {
	if r.offset == 0 {
		if err := r.readMagic(); err != nil {
			return nil, err
		}
	}
	for {
		ahead, err := r.in.Peek(maxRecord)
		if err != nil && (len(ahead) == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		if bytes.HasPrefix(ahead, []byte(magic)) {
			r.skip(len(magic))
			r.placed, r.joined = false, true
			continue
		}
		record, err := cutRecord(ahead)
		if err != nil {
			return nil, fmt.Errorf("%w at byte %d", err, r.offset)
		}
		kind, payload := record[prefixSize], record[prefixSize+1:len(record)-checksumSize]
		switch {
		case kind == kindBatch && r.placed:
			r.at.next++
			r.skip(len(record))
			r.kept, r.keptAt = r.offset, r.at
			return record, nil
		case kind == kindNote:
			r.notes = append(r.notes, bytes.Clone(payload))
			r.skip(len(record))
			r.kept = r.offset
		case kind == kindPosition && len(payload) == 24:
			to := position{[16]byte(payload), binary.BigEndian.Uint64(payload[16:])}
			if r.placed {
				r.pending = r.at.breakTo(to)
			} else if to.next > 0 && !r.joined {
				r.pending = Trimmed
			}
			r.at, r.placed = to, true
			r.skip(len(record))
		default:
			return nil, fmt.Errorf("%w: it has an unexpected record at byte %d", ErrFormat, r.offset)
		}
	}
}

func (r *Reader) readMagic() error {
	ahead, err := r.in.Peek(len(magic))
	switch {
	case err != nil && (len(ahead) == 0 || !errors.Is(err, io.EOF)):
		return err
	case string(ahead) == magic:
		r.skip(len(magic))
		return nil
	case strings.HasPrefix(magic, string(ahead)):
		return ErrTorn
	case strings.HasPrefix(string(ahead), magicName):
		return fmt.Errorf("%w: its version is newer", ErrFormat)
	}
	return ErrFormat
}

func (r *Reader) skip(n int) {
	_, _ = r.in.Discard(n) // cannot fail after Peek
	r.offset += int64(n)
}
