package program

import (
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/transcript"
)

// The first byte of an exchange is the format's version, and the second its kind.
const (
	version  = 1
	kindKeys = 1
	kindRun  = 2
)

// IsKey reports whether an exchange's first message uploads a key.
func IsKey(message []byte) bool { return len(message) > 1 && message[1] == kindKeys }

// A KeyHeader stands before each key of an upload.
type KeyHeader struct {
	Set       *scheme.Set
	Primes    int
	Step      int
	Remaining int // keys after this one
}

// Append appends the header's encoding.
func (h KeyHeader) Append(dst []byte) []byte {
	return append(dst, version, kindKeys, byte(h.Set.LogN), byte(h.Primes), byte(h.Step), byte(h.Remaining))
}

// keyHeaderSize is the length of a [KeyHeader]'s encoding, which has a byte for each of the
// version, the kind, LogN, Primes, Step and Remaining.
const keyHeaderSize = 6

// ParseKeyHeader returns a message's header, and the key that follows.
func ParseKeyHeader(message []byte) (KeyHeader, []byte, error) {
	if len(message) < keyHeaderSize || message[0] != version || message[1] != kindKeys {
		return KeyHeader{}, nil, errors.New("the message is not an evaluation key of format version 1")
	}
	h := KeyHeader{Primes: int(message[3]), Step: int(message[4]), Remaining: int(message[5])}
	var err error
	if h.Set, err = scheme.FindSet(int(message[2]), h.Primes); err != nil {
		return h, nil, err
	}
	if !h.Set.Switches {
		return h, nil, fmt.Errorf("parameter set %s has no evaluation keys", h.Set.Name())
	}

	// A step is 0, for relinearisation, or a power of two up to the widest matrix's baby steps.
	maxStep, _ := scheme.Steps(MaxColumns)
	if h.Step > maxStep || h.Step&(h.Step-1) != 0 {
		return h, nil, fmt.Errorf("no program rotates by %d", h.Step)
	}
	return h, message[keyHeaderSize:], nil
}

// A Request starts a run. The ciphertexts of its jobs follow it as one stream, which
// may be cut into messages anywhere.
type Request struct {
	Keys    transcript.Digest // zero if the program needs none
	Chunks  int
	Program []byte
}

// Append appends the request's encoding.
func (r Request) Append(dst []byte) []byte {
	b := cryptobyte.NewBuilder(append(dst, version, kindRun))
	b.AddBytes(r.Keys[:])
	b.AddUint24(uint32(r.Chunks))
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(r.Program) })
	return b.BytesOrPanic()
}

// ParseRequest returns the request that starts a message, and the bytes that follow.
func ParseRequest(message []byte) (r Request, rest []byte, err error) {
	if len(message) < 2 || message[0] != version || message[1] != kindRun {
		return r, nil, errors.New("the message is not an FHE request of format version 1")
	}
	s := cryptobyte.String(message[2:])
	var chunks uint32
	if !s.CopyBytes(r.Keys[:]) ||
		!s.ReadUint24(&chunks) ||
		!s.ReadUint24LengthPrefixed((*cryptobyte.String)(&r.Program)) {
		return r, nil, errors.New("the request is truncated")
	}
	r.Chunks = int(chunks)
	return r, s, nil
}

// Marshal returns the encoding of a program that passes [Program.Check].
func (p *Program) Marshal() []byte {
	b := cryptobyte.NewBuilder([]byte{byte(p.Set.LogN), byte(p.Primes), byte(p.PlainWidth), byte(p.Lanes)})
	b.AddUint16(uint16(p.Inputs))
	addSteps(b, p.Plain)
	addSteps(b, p.Steps)
	b.AddUint16(uint16(len(p.Outputs)))
	for _, o := range p.Outputs {
		b.AddUint16(uint16(o.Step))
		if o.Sum {
			b.AddUint8(1)
		} else {
			b.AddUint8(0)
		}
	}
	return b.BytesOrPanic()
}

func addSteps(b *cryptobyte.Builder, steps []Step) {
	b.AddUint16(uint16(len(steps)))
	for _, s := range steps {
		addStep(b, s)
	}
}

func addStep(b *cryptobyte.Builder, s Step) {
	b.AddUint8(uint8(s.Op))
	if s.Op == Load {
		b.AddUint16(uint16(s.Index))
		return
	}
	addIndexes(b, s.Args)
	addIndexes(b, s.Columns)
	if s.Op != Combine {
		return
	}

	b.AddUint8(uint8(s.Primes))
	for lane, weights := range s.Weights {
		addConstant(b, s.Constant[lane])
		for _, weight := range weights {
			addConstant(b, weight)
		}
	}
}

func addIndexes(b *cryptobyte.Builder, indexes []int) {
	b.AddUint16(uint16(len(indexes)))
	for _, i := range indexes {
		b.AddUint16(uint16(i))
	}
}

// addConstant writes the mantissa in seven bytes of two's complement, and then the shift.
func addConstant(b *cryptobyte.Builder, c scheme.Constant) {
	b.AddUint64(uint64(c.Mantissa)<<8 | uint64(c.Shift))
}

// A parser reads numbers until its first error, and zeros after it.
type parser struct {
	rest cryptobyte.String
	err  error
}

// number reads a big-endian number of up to eight bytes.
func (r *parser) number(size int) (x uint64) {
	var field []byte
	if r.err == nil && !r.rest.ReadBytes(&field, size) {
		r.err = errors.New("the program is truncated")
	}
	for _, b := range field {
		x = x<<8 | uint64(b)
	}
	return x
}

// list reads a count, and then items for as long as there are bytes for them.
func list[T any](r *parser, item func() T) (items []T) {
	for n := r.number(2); n > 0 && r.err == nil; n-- {
		items = append(items, item())
	}
	return items
}

// constant accepts one encoding of each value: 53 bits, shifted only if all are used.
func (r *parser) constant() scheme.Constant {
	word := r.number(8)
	c := scheme.Constant{Mantissa: int64(word) >> 8, Shift: uint8(word)}
	if size := max(c.Mantissa, -c.Mantissa); size >= 1<<53 || c.Shift != 0 && size < 1<<52 {
		r.err = errors.New("a constant of the program is not in its normal form")
	}
	return c
}

func (r *parser) step(lanes int) Step {
	index := func() int { return int(r.number(2)) }
	s := Step{Op: Op(r.number(1))}
	if s.Op == Load {
		s.Index = index()
		return s
	}
	s.Args = list(r, index)
	s.Columns = list(r, index)
	if s.Op != Combine {
		return s
	}
	s.Primes = int(r.number(1))
	for ; lanes > 0 && r.err == nil; lanes-- {
		s.Constant = append(s.Constant, r.constant())
		weights := make([]scheme.Constant, len(s.Args))
		for k := range weights {
			weights[k] = r.constant()
		}
		s.Weights = append(s.Weights, weights)
	}
	return s
}

func (r *parser) output() Output {
	step := r.number(2)
	sum := r.number(1)
	if sum > 1 {
		r.err = errors.New("an output of the program has an unknown kind")
	}
	return Output{Step: int(step), Sum: sum == 1}
}

// Parse decodes a program, which must then pass [Program.Check].
func Parse(data []byte) (*Program, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the program has %d bytes, and the limit is %d", len(data), MaxSize)
	}

	r := &parser{rest: data}
	p := new(Program)
	logN := int(r.number(1))
	p.Primes = int(r.number(1))
	p.PlainWidth = int(r.number(1))
	p.Lanes = int(r.number(1))
	p.Inputs = int(r.number(2))
	step := func() Step { return r.step(p.Lanes) }
	p.Plain = list(r, step)
	p.Steps = list(r, step)
	p.Outputs = list(r, r.output)
	if r.err != nil {
		return nil, r.err
	}
	if !r.rest.Empty() {
		return nil, errors.New("bytes follow the end of the program")
	}
	var err error
	if p.Set, err = scheme.FindSet(logN, p.Primes); err != nil {
		return nil, err
	}
	return p, nil
}

// A Message is the input of one call.
type Message struct {
	Input []byte
	Reply int // the size of the output
	Last  bool
}
