package batchlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/argos/argos/transcript"
)

// An Entry is a batch read from a log.
type Entry struct {
	Batch transcript.Batch
	Break Break // what happened just before it, if anything
}

// A Reader reads a log from its start. It keeps only the notes.
type Reader struct {
	in        *bufio.Reader
	offset    int64 // of the first byte after the last whole record
	at        position
	placed    bool  // a position has been read
	pending   Break // since the last batch
	joined    bool  // a second log has begun
	notes     [][]byte
	positions int      // how many have been read
	first     position // the first of them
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
	if err := entry.Batch.UnmarshalBinary(payloadOf(record)); err != nil {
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
		record, err := r.peekRecord()
		if err != nil {
			return nil, err
		}
		kind := record[prefixSize]
		payload := payloadOf(record)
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
		case kind == kindPosition && len(payload) == positionSize:
			r.moveTo(position{id: [16]byte(payload), next: binary.BigEndian.Uint64(payload[16:])})
			r.skip(len(record))
		default:
			return nil, fmt.Errorf("%w: it has an unexpected record at byte %d", ErrFormat, r.offset)
		}
	}
}

// peekRecord returns the next record of any kind, and does not consume it. It
// passes over the first line of a log that was joined to this one.
func (r *Reader) peekRecord() ([]byte, error) {
	for {
		ahead, err := r.peek(maxRecord)
		if err != nil {
			return nil, err
		}
		if bytes.HasPrefix(ahead, []byte(magic)) {
			r.skip(len(magic))
			r.placed = false
			r.joined = true
			continue
		}

		record, err := cutRecord(ahead)
		if err != nil {
			return nil, fmt.Errorf("%w at byte %d", err, r.offset)
		}
		return record, nil
	}
}

// moveTo follows a position record, and notes the break that it marks, if any.
func (r *Reader) moveTo(to position) {
	switch {
	case r.placed:
		r.pending = r.at.breakTo(to)
	case to.next > 0 && !r.joined:
		r.pending = Trimmed
	}
	if r.positions == 0 {
		r.first = to
	}
	r.positions++
	r.at = to
	r.placed = true
}

func (r *Reader) readMagic() error {
	ahead, err := r.peek(len(magic))
	if err != nil {
		return err
	}
	switch {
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

// recordFollows tells damage in the middle of a log from damage at its end.
func (r *Reader) recordFollows() bool {
	for {
		ahead, err := r.peek(maxRecord)
		if err != nil {
			return !errors.Is(err, io.EOF) // what cannot be read may hold records
		}
		if _, err := cutRecord(ahead); err == nil {
			return true
		}
		r.skip(1)
	}
}

// peek returns the next n bytes, or fewer near the end, or io.EOF at the end.
func (r *Reader) peek(n int) ([]byte, error) {
	ahead, err := r.in.Peek(n)
	if len(ahead) > 0 && errors.Is(err, io.EOF) {
		return ahead, nil
	}
	return ahead, err
}

func (r *Reader) skip(n int) {
	_, _ = r.in.Discard(n) // cannot fail after Peek
	r.offset += int64(n)
}
