package custom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
)

// A request is a header and then its ciphertexts, cut into messages between ciphertexts.
// The reply to its last message is a count and that many ciphertexts, and the other replies
// are empty. docs/spec/custom.md gives the bytes.
const (
	magic     = "argos/evaluate/1\n"
	countSize = 4

	maxInputs      = 1 << 16
	maxInputMemory = 1 << 30
	// messageSize is where the client starts another message. The largest ciphertext is smaller.
	messageSize = 16 << 20
)

func checkMemory(what string, bytes, limit int64) error {
	if bytes > limit {
		return fmt.Errorf("the %s take more than %d MiB of memory, which is the limit", what, limit>>20)
	}
	return nil
}

// A header is encoded as the magic, the keys' digest and the count.
type header struct {
	keys  transcript.Digest // or zero for none
	count int               // of inputs
}

func (h header) encode() []byte {
	return binary.BigEndian.AppendUint32(slices.Concat([]byte(magic), h.keys[:]), uint32(h.count))
}

func parseHeader(message []byte) (h header, rest []byte, err error) {
	rest, ok := bytes.CutPrefix(message, []byte(magic))
	if !ok || len(rest) < len(h.keys)+countSize {
		return header{}, nil, errors.New("the message starts neither a request nor an upload of keys")
	}
	h.keys = transcript.Digest(rest)
	rest = rest[len(h.keys):]
	h.count = int(binary.BigEndian.Uint32(rest))
	return h, rest[countSize:], h.check()
}

func (h header) check() error {
	if h.count < 1 || h.count > maxInputs {
		return fmt.Errorf("there are %d inputs, and must be from 1 to %d", h.count, maxInputs)
	}
	return nil
}

// memory returns the bytes that the coefficients of well-formed ciphertexts take.
func memory(cts []*rlwe.Ciphertext) (total int64) {
	for _, ct := range cts {
		total += int64(8 * len(ct.Value) * (ct.Level() + 1) * ct.Value[0].N())
	}
	return total
}

// encodedSize checks ciphertexts that a program made, and returns their size on the wire.
func encodedSize(c *lattigocodec.Codec, role string, cts []*rlwe.Ciphertext) (size int64, err error) {
	for i, ct := range cts {
		if err := c.CheckCiphertext(ct); err != nil {
			return 0, fmt.Errorf("%s %d: %w", role, i, err)
		}
		size += int64(c.CiphertextSize(ct.Degree(), ct.Level()))
	}
	return size, nil
}

func encodeRequest(c *lattigocodec.Codec, keys transcript.Digest, inputs []*rlwe.Ciphertext) ([][]byte, error) {
	h := header{keys: keys, count: len(inputs)}
	if err := h.check(); err != nil {
		return nil, err
	}
	remaining, err := encodedSize(c, "input", inputs)
	if err != nil {
		return nil, err
	}
	if err := checkMemory("inputs", memory(inputs), maxInputMemory); err != nil {
		return nil, err
	}

	var messages [][]byte
	message := h.encode()
	for _, ct := range inputs {
		size := c.CiphertextSize(ct.Degree(), ct.Level())
		if len(message)+size > messageSize {
			messages = append(messages, message)
			message = nil
		}
		message = slices.Grow(message, int(min(remaining, int64(messageSize-len(message)))))
		message, err = c.AppendCiphertext(message, ct)
		if err != nil {
			return nil, err
		}
		remaining -= int64(size)
	}
	return append(messages, message), nil
}

// readCiphertexts reads all of src, which may hold no more than limit of them.
func readCiphertexts(c *lattigocodec.Codec, src []byte, limit int) ([]*rlwe.Ciphertext, error) {
	var cts []*rlwe.Ciphertext
	for len(src) > 0 {
		if len(cts) == limit {
			return nil, errors.New("bytes follow the last ciphertext")
		}
		ct, rest, err := c.ReadCiphertext(src)
		if err != nil {
			return nil, err
		}
		cts = append(cts, ct)
		src = rest
	}
	return cts, nil
}

func encodeReply(c *lattigocodec.Codec, outputs []*rlwe.Ciphertext) ([]byte, error) {
	size, err := encodedSize(c, "the program's output", outputs)
	if err != nil {
		return nil, err
	}
	if countSize+size > enclave.MaxMessage {
		return nil, fmt.Errorf("the program's outputs take more than %d MiB, which is the limit: "+
			"lower their levels, or send fewer inputs at once", enclave.MaxMessage>>20)
	}

	reply := binary.BigEndian.AppendUint32(make([]byte, 0, countSize+size), uint32(len(outputs)))
	for _, ct := range outputs {
		reply, err = c.AppendCiphertext(reply, ct)
		if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func parseReply(c *lattigocodec.Codec, reply []byte) ([]*rlwe.Ciphertext, error) {
	if len(reply) < countSize {
		return nil, errors.New("the reply is cut short")
	}
	count := int(binary.BigEndian.Uint32(reply))
	outputs, err := readCiphertexts(c, reply[countSize:], count)
	if err != nil {
		return nil, err
	}
	if len(outputs) != count {
		return nil, fmt.Errorf("the reply has %d of its %d ciphertexts", len(outputs), count)
	}
	return outputs, nil
}
