package link

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/argos/argos/internal/trusted/wire"
)

// A frame is a 32-byte big-endian header and a body:
//
//	version u8 (1), kind u8, op or refusal code u8, zero u8,
//	body length u32, call number u64, handle u64, parent u64
type frame struct {
	kind kind
	call uint64
	wire.Request
}

type kind uint8

const (
	kindRequest kind = iota + 1
	kindReply
	kindRefusal // Op holds the code, and Body the detail
	kindCancel
)

const (
	frameVersion = 1
	headerSize   = 32
)

func (f *frame) write(w io.Writer) error {
	h := make([]byte, 0, headerSize)
	h = append(h, frameVersion, byte(f.kind), byte(f.Op), 0)
	h = binary.BigEndian.AppendUint32(h, uint32(len(f.Body)))
	h = binary.BigEndian.AppendUint64(h, f.call)
	h = binary.BigEndian.AppendUint64(h, f.Handle)
	h = binary.BigEndian.AppendUint64(h, f.Parent)
	if _, err := w.Write(h); err != nil {
		return err
	}
	_, err := w.Write(f.Body)
	return err
}

func readFrame(r io.Reader) (frame, error) {
	var h [headerSize]byte
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return frame{}, err
	}
	f := frame{
		kind: kind(h[1]),
		call: binary.BigEndian.Uint64(h[8:]),
		Request: wire.Request{
			Op:     wire.Op(h[2]),
			Handle: binary.BigEndian.Uint64(h[16:]),
			Parent: binary.BigEndian.Uint64(h[24:]),
		},
	}
	size := binary.BigEndian.Uint32(h[4:])
	if h[0] != frameVersion || f.kind < kindRequest || f.kind > kindCancel || h[3] != 0 || size > wire.MaxMessage {
		return frame{}, fmt.Errorf("malformed frame header %x", h[:8])
	}

	if size >= largeBody && f.Op != wire.OpWrite { // a load happens once
		countLargeCall()
	}
	f.Body = make([]byte, size)
	_, err := io.ReadFull(r, f.Body)
	return f, err
}
