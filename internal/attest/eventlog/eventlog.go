// Package eventlog reads the measurement logs of TCG PC Client firmware, in the
// SHA-1 format and the crypto-agile one. Call [Parse], and then [Log.Check] with
// the values of a verified quote.
//
// A quote authenticates only the digests and their order within each PCR. An
// event's type and data are the machine's own claim, unless [Event.DataHashed]
// says that the digest is the data's hash.
package eventlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/attest/quote"
)

// MaxSize bounds a log. Real ones stay under 1 MiB.
const MaxSize = 16 << 20

const (
	registers = 24
	maxBanks  = 16
)

// ErrMalformed is wrapped by every error of Parse.
var ErrMalformed = errors.New("malformed event log")

// A Log is a parsed event log. Its slices alias the parsed bytes.
type Log struct {
	// Banks are those that the log declares and that can be replayed.
	Banks []quote.Bank
	// Events are those that extended a PCR, in order.
	Events []Event
	// Locality is the last byte of PCR 0's first value: 3 when the TPM was
	// started from locality 3, 4 after an H-CRTM, otherwise 0.
	Locality uint8
}

// An Event is one measurement.
type Event struct {
	Number  int // position in the file, from 0, counting records that extend nothing
	PCR     uint8
	Type    Type
	Digests []Digest
	Data    []byte
}

// A Digest is what an event extended one bank with.
type Digest struct {
	Bank  quote.Bank
	Value []byte
}

// Digest is nil if the event did not extend that bank.
func (e Event) Digest(bank quote.Bank) []byte {
	for _, digest := range e.Digests {
		if digest.Bank == bank {
			return digest.Value
		}
	}
	return nil
}

// DataHashed reports whether the event's digest is the hash of its data, so
// that a replay which matches authenticates the data too.
func (e Event) DataHashed(bank quote.Bank) bool {
	digest := e.Digest(bank)
	return digest != nil && bytes.Equal(digest, bank.Sum(e.Data))
}

// Parse reads a binary log, such as Linux's binary_bios_measurements. The
// padding that follows a log copied from firmware memory is ignored.
func Parse(data []byte) (*Log, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%w: it is larger than %d MiB", ErrMalformed, MaxSize>>20)
	}
	end := unpaddedLength(data)
	if end == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrMalformed)
	}

	p := parser{in: reader{rest: data}, log: Log{Banks: []quote.Bank{quote.SHA1}}}
	offset := 0
	for number := 0; offset < end; number++ {
		if err := p.record(number); err != nil {
			return nil, fmt.Errorf("%w: event %d, at byte %d, %w", ErrMalformed, number, offset, err)
		}
		offset = len(data) - len(p.in.rest)
	}
	return &p.log, nil
}

// unpaddedLength leaves out a last run of 0x00 or of 0xff. No record starts in
// that run, though the last one may reach into it.
func unpaddedLength(data []byte) int {
	end := len(data)
	if end == 0 {
		return 0
	}
	padding := data[end-1]
	if padding != 0 && padding != 0xff {
		return end
	}
	for end > 0 && data[end-1] == padding {
		end--
	}
	return end
}

type parser struct {
	in          reader
	log         Log
	sizes       map[quote.Bank]uint16 // nil while the format is SHA-1's
	hasLocality bool
}

var errTruncated = errors.New("is truncated")

// record reads one record and adds what it says to the log.
func (p *parser) record(number int) error {
	event, index, err := p.readEvent(number)
	if err != nil {
		return err
	}

	header, isHeader := bytes.CutPrefix(event.Data, []byte("Spec ID Event03\x00"))
	locality, isLocality := bytes.CutPrefix(event.Data, []byte("StartupLocality\x00"))
	switch {
	case number == 0 && isHeader && event.Type == NoAction:
		return p.header(header)
	case index >= registers:
		return nil // it extends nothing
	case event.Type != NoAction:
		p.addMeasurement(event)
	case isLocality && index == 0:
		return p.setLocality(locality)
	}
	return nil
}

// readEvent reads a PCR index, a type, the digests and sized data. It returns
// the index too, since a record that extends nothing may name any.
func (p *parser) readEvent(number int) (event Event, index uint32, err error) {
	index = p.in.uint32()
	kind := Type(p.in.uint32())
	if index >= registers && kind != NoAction && kind != txtPCRMapping && !p.in.short {
		return Event{}, 0, fmt.Errorf("names PCR %d, and a TPM has %d", index, registers)
	}

	event = Event{Number: number, PCR: uint8(index), Type: kind}
	if err := p.digests(&event); err != nil {
		return Event{}, 0, err
	}
	event.Data = p.in.sized(4)
	if p.in.short {
		return Event{}, 0, errTruncated
	}
	return event, index, nil
}

func (p *parser) addMeasurement(event Event) {
	if event.Type == efiHCRTM && event.PCR == 0 && !p.hasLocality {
		p.log.Locality = 4
	}
	p.log.Events = append(p.log.Events, event)
}

func (p *parser) setLocality(locality []byte) error {
	if len(locality) != 1 || locality[0] > 4 || p.hasLocality {
		return errors.New("gives an impossible start-up locality")
	}
	p.log.Locality = locality[0]
	p.hasLocality = true
	return nil
}

func (p *parser) digests(event *Event) error {
	if p.sizes == nil {
		event.Digests = []Digest{{quote.SHA1, p.in.take(20)}}
		return nil
	}

	count := p.in.uint32()
	if count > maxBanks {
		return fmt.Errorf("claims %d digests", count)
	}
	for range count {
		bank := quote.Bank(p.in.uint16())
		size, declared := p.sizes[bank]
		switch {
		case p.in.short:
			return errTruncated
		case !declared:
			return fmt.Errorf("has a %v digest, which the log's header does not declare", bank)
		case event.Digest(bank) != nil:
			return fmt.Errorf("has two %v digests", bank)
		}
		event.Digests = append(event.Digests, Digest{bank, p.in.take(uint64(size))})
	}
	return nil
}

// header reads the list of banks that opens a crypto-agile log.
func (p *parser) header(data []byte) error {
	in := reader{rest: data}
	in.take(8) // platform class and versions
	count := in.uint32()
	if !in.short && (count == 0 || count > maxBanks) {
		return fmt.Errorf("declares %d banks", count)
	}

	p.sizes = map[quote.Bank]uint16{}
	p.log.Banks = nil
	for range count {
		bank := quote.Bank(in.uint16())
		size := in.uint16()
		if in.short {
			break
		}
		known := bank.Size() != 0
		if size == 0 || known && bank.Size() != int(size) {
			return fmt.Errorf("declares %v digests of %d bytes", bank, size)
		}
		p.sizes[bank] = size
		if known && !slices.Contains(p.log.Banks, bank) {
			p.log.Banks = append(p.log.Banks, bank)
		}
	}
	if in.short {
		return errTruncated
	}
	return nil
}

// reader takes little-endian fields. Past the end it sets short and gives zeros.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest = nil
		r.short = true
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) number(size uint64) uint64 {
	var field [8]byte
	copy(field[:], r.take(size))
	return binary.LittleEndian.Uint64(field[:])
}

func (r *reader) uint16() uint16 { return uint16(r.number(2)) }
func (r *reader) uint32() uint32 { return uint32(r.number(4)) }
func (r *reader) uint64() uint64 { return r.number(8) }

// sized takes a length of lengthSize bytes, and then that many bytes.
func (r *reader) sized(lengthSize uint64) []byte { return r.take(r.number(lengthSize)) }
