package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/internal/trusted/wire"
)

// A blob NAME is the messages NAME.0, NAME.1 and so on, of which only the last is
// shorter than chunkSize. NAME.0 is written last, so a blob is whole or absent.
//
// JetStream's object store would do, but it gives up a transfer when a leader
// changes. Here each chunk is a request that can be repeated.
const chunkSize = 256 << 10

// chunksInFlight hides the time that replicas take to agree on each.
const chunksInFlight = 8

func chunkKey(name string, index int64) string { return fmt.Sprint(name, ".", index) }

// A blobWriter takes writes in order, and changes to the first chunk, which is how
// package dataset writes a file.
type blobWriter struct {
	ctx     context.Context
	sending context.Context // also ends when a chunk fails
	chunks  *errgroup.Group
	stream  *stream
	name    string

	first []byte // chunk 0, which is kept until Close
	last  []byte // the later chunk that is being filled
	size  int64
}

func (s *stream) create(ctx context.Context, name string) *blobWriter {
	b := &blobWriter{ctx: ctx, stream: s, name: name}
	b.chunks, b.sending = errgroup.WithContext(ctx)
	b.chunks.SetLimit(chunksInFlight)
	return b
}

func (b *blobWriter) WriteAt(p []byte, offset int64) (int, error) {
	switch {
	case offset == b.size:
		return b.Write(p)
	case offset+int64(len(p)) <= int64(len(b.first)):
		return copy(b.first[offset:], p), nil
	}
	return 0, wire.Refuse(wire.TooLarge,
		"a fleet takes a dataset whose column names fill less than %d bytes", chunkSize/2)
}

func (b *blobWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		chunk := &b.last
		if b.size < chunkSize {
			chunk = &b.first
		}
		n := min(len(rest), chunkSize-len(*chunk))
		*chunk = append(*chunk, rest[:n]...)
		rest = rest[n:]
		b.size += int64(n)

		if len(b.last) == chunkSize {
			b.send(b.size/chunkSize - 1)
			if b.sending.Err() != nil {
				return 0, context.Cause(b.sending)
			}
		}
	}
	return len(p), nil
}

func (b *blobWriter) send(index int64) {
	chunk := b.last
	b.chunks.Go(func() error { return b.stream.put(b.sending, chunkKey(b.name, index), chunk) })
	b.last = make([]byte, 0, chunkSize)
}

// wait returns once no chunk is in flight.
func (b *blobWriter) wait() error { return b.chunks.Wait() }

func (b *blobWriter) Close() error {
	if b.size >= chunkSize {
		b.send(b.size / chunkSize)
	}
	if err := b.wait(); err != nil {
		return err
	}
	return b.stream.put(b.ctx, chunkKey(b.name, 0), b.first)
}

func (s *stream) write(ctx context.Context, name string, content io.Reader) error {
	w := s.create(ctx, name)
	if _, err := io.Copy(w, content); err != nil {
		return err
	}
	return w.Close()
}

type blobReader struct {
	ctx    context.Context
	stream *stream
	name   string

	next   int64
	unread []byte
	ended  bool
}

// reader reads a blob. If that is absent, the error wraps jetstream.ErrMsgNotFound.
func (s *stream) reader(ctx context.Context, name string) io.Reader {
	return &blobReader{ctx: ctx, stream: s, name: name}
}

func (b *blobReader) Read(p []byte) (int, error) {
	if len(b.unread) == 0 && !b.ended {
		m, err := b.stream.get(b.ctx, chunkKey(b.name, b.next))
		if err != nil {
			return 0, fmt.Errorf("reading from JetStream: %w", err)
		}
		b.next++
		b.unread = m.Data
		b.ended = len(m.Data) < chunkSize
	}
	if len(b.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// readAll reads a blob that is no larger than a call's input.
func (s *stream) readAll(ctx context.Context, name string) ([]byte, error) {
	var all bytes.Buffer
	n, err := all.ReadFrom(io.LimitReader(s.reader(ctx, name), wire.MaxMessage+1))
	if n > wire.MaxMessage {
		return nil, errors.New("a blob in JetStream is longer than any that a fleet writes")
	}
	return all.Bytes(), err
}
