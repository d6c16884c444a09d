package dataset

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/transcript"
)

// A file and a delta share one frame. Integers are big-endian, and a block is a
// 32-bit length and that many bytes.
//
//	file:   fileMagic   block(preamble)        { bucket block(content) }           endMark trailer
//	delta:  deltaMagic  block(preamble)  base  { bucket block(old) block(new) }    endMark trailer
//
//	preamble:  block(header) block(spelling) salt index count records bytes
//	trailer:   siblings commitment checksum
//
// The commitment covers the content and siblings, and the checksum covers the
// commitment and the preamble, so that one pass of hashing finds any damage.
const (
	fileMagic   = "argos dataset 1\n"
	deltaMagic  = "argos delta   1\n"
	endMark     = math.MaxUint32
	maxPreamble = 2 << 20
	bufferSize  = 256 << 10
)

// A preamble describes the version that a file holds, or that a delta leads to.
type preamble struct {
	Header Header
	Shard  Shard
	Salt   Salt
}

func (p *preamble) span() span { return p.Header.span(p.Shard.Index, p.Shard.Count) }

func (p *preamble) marshal() []byte {
	var b cryptobyte.Builder
	addBlock(&b, p.Header.Marshal())
	addBlock(&b, p.Header.Spelling())
	b.AddBytes(p.Salt[:])
	b.AddUint32(p.Shard.Index)
	b.AddUint32(p.Shard.Count)
	b.AddUint64(p.Shard.Records)
	b.AddUint64(p.Shard.Bytes)
	return b.BytesOrPanic()
}

func parsePreamble(s cryptobyte.String) (p preamble, err error) {
	var header, spelling []byte
	ok := readBlock(&s, &header) &&
		readBlock(&s, &spelling) &&
		s.CopyBytes(p.Salt[:]) &&
		s.ReadUint32(&p.Shard.Index) &&
		s.ReadUint32(&p.Shard.Count) &&
		s.ReadUint64(&p.Shard.Records) &&
		s.ReadUint64(&p.Shard.Bytes) &&
		s.Empty()
	if !ok {
		return p, invalid("the preamble is damaged")
	}
	if p.Header, err = ParseHeader(header, spelling); err != nil {
		return p, err
	}
	return p, p.validate()
}

func addBlock(b *cryptobyte.Builder, block []byte) {
	b.AddUint32(uint32(len(block)))
	b.AddBytes(block)
}

func readBlock(s *cryptobyte.String, block *[]byte) bool {
	var length uint32
	return s.ReadUint32(&length) && s.ReadBytes(block, int(length))
}

// validate checks the salt and the shard against a valid header.
func (p *preamble) validate() error {
	h, s := p.Header, p.Shard
	salted := p.Salt != Salt{}
	if salted != h.Kind.Salted() {
		return invalid("a private set or a model must have a salt, and nothing else may")
	}
	if s.Index >= s.Count || s.Count > MaxShards || !h.Kind.HasShards() && s.Count != 1 {
		return invalid("a %v dataset has no shard %d of %d", h.Kind, s.Index, s.Count)
	}
	if !p.countsAgree() {
		return invalid("the shard's counts do not match the header's")
	}
	return nil
}

func (p *preamble) countsAgree() bool {
	h, s := p.Header, p.Shard
	whole := s.Count == 1
	if s.Records > h.Records || whole && s.Records != h.Records {
		return false
	}
	if s.Bytes > s.Records*uint64(h.MaxValue) {
		return false
	}
	// A Set's header does not show its Bytes.
	if h.Kind != Set && (s.Bytes > h.Bytes || whole && s.Bytes != h.Bytes) {
		return false
	}
	if h.Kind.HasKeys() {
		return true
	}
	first, end := h.Span(s.Index, s.Count)
	return s.Records == end-first
}

func (p *preamble) checksum(commitment transcript.Digest) transcript.Digest {
	return hash(labelChecksum, commitment[:], p.marshal())
}

// A trailer is the end of the frame, without its checksum.
type trailer struct {
	siblings   []transcript.Digest
	commitment transcript.Digest
}

// A decoder reads the frame. After an error it returns zero values.
type decoder struct {
	r    *bufio.Reader
	next uint32 // the lowest bucket that may follow
	err  error
}

func newDecoder(r io.Reader, magic string) (*decoder, preamble, error) {
	d := &decoder{r: bufio.NewReaderSize(r, bufferSize)}
	if err := d.readMagic(magic); err != nil {
		return nil, preamble{}, err
	}
	data := d.block(new(bytes.Buffer), maxPreamble)
	if d.err != nil {
		return nil, preamble{}, d.err
	}
	p, err := parsePreamble(data)
	return d, p, err
}

// readMagic tells a later version of the format from some other file.
func (d *decoder) readMagic(magic string) error {
	found, err := d.r.Peek(len(magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	name := strings.TrimSuffix(magic, "1\n")
	version, named := strings.CutPrefix(string(found), name)
	if len(found) < len(magic) || !named {
		return invalid("not an %s file (argos dataset build makes one)", strings.TrimSpace(name))
	}
	if string(found) != magic {
		return invalid("format version %q needs a newer Argos", strings.TrimSpace(version))
	}
	_, err = d.r.Discard(len(magic))
	return err
}

// fail keeps the first error that is not nil.
func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = invalid("the file is cut short")
	}
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) read(p []byte) {
	if d.err == nil {
		_, err := io.ReadFull(d.r, p)
		d.fail(err)
	}
}

func (d *decoder) uint32() uint32 {
	var b [4]byte
	d.read(b[:])
	return binary.BigEndian.Uint32(b[:])
}

func (d *decoder) uint64() uint64 {
	var b [8]byte
	d.read(b[:])
	return binary.BigEndian.Uint64(b[:])
}

func (d *decoder) digest() (digest transcript.Digest) {
	d.read(digest[:])
	return digest
}

// block reads into buffer, which grows only as bytes arrive.
func (d *decoder) block(buffer *bytes.Buffer, limit uint32) []byte {
	length := d.uint32()
	if length > limit {
		d.fail(invalid("a block of %d bytes is over the limit: the file is damaged", length))
	}
	buffer.Reset()
	if d.err == nil {
		_, err := io.CopyN(buffer, d.r, int64(length))
		d.fail(err)
	}
	return buffer.Bytes()
}

// bucket reads the number of the next bucket in s, or returns endMark.
func (d *decoder) bucket(s span) uint32 {
	bucket := d.uint32()
	if bucket != endMark && (bucket < d.next || !s.holds(bucket)) {
		d.fail(invalid("bucket %d is out of place", bucket))
	}
	if d.err != nil {
		return endMark
	}
	d.next = bucket + 1
	return bucket
}

// trailer reads what follows endMark, up to the end of the input.
func (d *decoder) trailer(p *preamble) (t trailer, err error) {
	for range p.span().siblings(everything) {
		t.siblings = append(t.siblings, d.digest())
	}
	t.commitment = d.digest()
	if d.digest() != p.checksum(t.commitment) {
		d.fail(invalid("the checksum is wrong: the file is damaged"))
	}
	if d.err != nil {
		return t, d.err
	}
	switch _, err := d.r.ReadByte(); err {
	case io.EOF:
		return t, nil
	case nil:
		return t, invalid("more bytes follow the end of the file")
	default:
		return t, err
	}
}

// An encoder writes the frame. After an error it does nothing.
type encoder struct {
	w   *bufio.Writer
	err error
}

func newEncoder(w io.Writer, magic string, p *preamble) *encoder {
	e := &encoder{w: bufio.NewWriterSize(w, bufferSize)}
	e.write([]byte(magic))
	e.block(p.marshal())
	return e
}

func (e *encoder) write(p []byte) {
	if e.err == nil {
		_, e.err = e.w.Write(p)
	}
}

func (e *encoder) uint32(n uint32) { e.write(binary.BigEndian.AppendUint32(e.w.AvailableBuffer(), n)) }

func (e *encoder) uint64(n uint64) { e.write(binary.BigEndian.AppendUint64(e.w.AvailableBuffer(), n)) }

func (e *encoder) block(data []byte) {
	e.uint32(uint32(len(data)))
	e.write(data)
}

func (e *encoder) bucket(bucket uint32, blocks ...[]byte) error {
	e.uint32(bucket)
	for _, data := range blocks {
		e.block(data)
	}
	return e.err
}

func (e *encoder) close(p *preamble, t trailer) error {
	e.uint32(endMark)
	for _, sibling := range t.siblings {
		e.write(sibling[:])
	}
	checksum := p.checksum(t.commitment)
	e.write(t.commitment[:])
	e.write(checksum[:])
	return e.w.Flush() // a bufio.Writer remembers its first error
}

// rewrite replaces a file's or delta's preamble with one that differs only in its counts
// and its scheme.
func rewrite(w io.WriterAt, p *preamble) error {
	_, err := w.WriteAt(p.marshal(), int64(len(fileMagic))+4)
	return err
}
