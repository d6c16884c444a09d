package vectors

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argos/argos/internal/lattice"
)

// A call is its version, the number of a part in two bytes, and one or more queries. A query is a seed
// for its masks, and then the body of each chunk, as an NTT. The enclave keeps nothing between calls.
const (
	callVersion    = 1
	callHeaderSize = 3
)

func appendCallHeader(dst []byte, part int) []byte {
	return binary.BigEndian.AppendUint16(append(dst, callVersion), uint16(part))
}

// ParseCall checks a call's shape, and returns its part and its queries.
func (l Layout) ParseCall(input []byte) (part int, queries [][]byte, err error) {
	if len(input) < callHeaderSize || input[0] != callVersion {
		return 0, nil, errors.New("the input is not a search")
	}
	part = int(binary.BigEndian.Uint16(input[1:]))
	if part >= l.Parts() {
		return 0, nil, fmt.Errorf("the vectors have no part %d", part)
	}
	rest := input[callHeaderSize:]
	if len(rest) == 0 || len(rest)%l.QuerySize() != 0 || len(rest)/l.QuerySize() > l.Batch() {
		return 0, nil, fmt.Errorf("a call takes 1 to %d queries of %d bytes each", l.Batch(), l.QuerySize())
	}
	return part, slices.Collect(slices.Chunk(rest, l.QuerySize())), nil
}

func maskStream(seed lattice.Seed) *lattice.Stream { return lattice.NewStream(seed, Scheme+"/mask") }

// DecodeQuery visits the two NTTs of each chunk of a query from [Layout.ParseCall]. They are valid only
// during the visit.
func DecodeQuery(query []byte, visit func(chunk int, mask, body []uint64)) (err error) {
	r := Ring()
	masks := maskStream(lattice.Seed(query))
	mask, body := r.NewPoly(), r.NewPoly()
	rest := query[lattice.SeedSize:]
	for chunk := 0; len(rest) > 0; chunk++ {
		if rest, err = r.Decode(body, rest); err != nil {
			return err
		}
		masks.Uniform(r, mask)
		visit(chunk, mask, body)
	}
	return nil
}

// AppendBlock appends the reply for one block: its whole mask, the body's coefficient for each vector,
// and the vectors' norms. It takes NTTs, and overwrites them.
func (l Layout) AppendBlock(dst []byte, mask, body []uint64, norms []float32) []byte {
	r := Ring()
	r.INTT(mask, mask)
	r.Compress(mask, mask, maskBits)
	dst = lattice.AppendPacked(dst, mask, maskBits)

	r.INTT(body, body)
	scores := body[:len(norms)]
	for slot := range scores {
		scores[slot] = body[l.Position(slot)] // which is never a lower place
	}
	r.Compress(scores, scores, bodyBits)
	dst = lattice.AppendPacked(dst, scores, bodyBits)

	for _, norm := range norms {
		dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(norm))
	}
	return dst
}

// readBlock undoes AppendBlock on a reply of the right length. It gives coefficients, not NTTs.
func readBlock(mask, scores []uint64, norms []float32, reply []byte) (rest []byte) {
	rest = readRounded(mask, reply, maskBits)
	rest = readRounded(scores, rest, bodyBits)
	for i := range norms {
		norms[i] = math.Float32frombits(binary.BigEndian.Uint32(rest))
		rest = rest[4:]
	}
	return rest
}

func readRounded(dst []uint64, src []byte, width int) []byte {
	rest, _ := lattice.Unpack(dst, src, width, 1<<width) // every value is valid, and none leaves padding
	Ring().Decompress(dst, dst, width)
	return rest
}
