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
// Whole logs may be joined end to end for reading, and so may the files of a rotated one.
package batchlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/argos/argos/transcript"
)

const (
	magicName = "argos batch log "
	magic     = magicName + "1\n"

	kindPosition = 1
	kindBatch    = 2
	kindNote     = 3

	prefixSize   = 4
	positionSize = 16 + 8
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
	b = binary.BigEndian.AppendUint16(b, length)
	b = binary.BigEndian.AppendUint16(b, ^length)
	start := len(b)
	b = append(b, kind)
	b = append(b, payload...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// payloadOf returns what follows the kind in a whole record.
func payloadOf(record []byte) []byte { return record[prefixSize+1 : len(record)-checksumSize] }

// header returns the start of a log or page whose first batch is at p.
func (p position) header() []byte { return p.append([]byte(magic)) }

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
