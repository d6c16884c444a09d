package lattigocodec

import (
	"errors"
	"fmt"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"

	"github.com/argos/argos/internal/lattice"
)

// A whole ciphertext is a header and then its polynomials, in NTT form. The header has one
// byte each for the degree, the level, whether it is batched, and the logarithms of its rows
// and columns, and then the scale.
const (
	headerSize = 5 + scaleSize
	maxDegree  = 2
)

type header struct {
	degree, level int
	rlwe.PlaintextMetaData
}

// CiphertextSize returns the encoded size of a whole ciphertext.
func (c *Codec) CiphertextSize(degree, level int) int {
	return headerSize + (degree+1)*c.PolySize(level)
}

// MaxCiphertextMemory returns the size of the largest decoded ciphertext.
func (c *Codec) MaxCiphertextMemory() int64 { return (maxDegree + 1) * c.pairMemory(len(c.q)) / 2 }

// CiphertextMemory returns the size of a decoded ciphertext of degree 1 at the top level.
func (c *Codec) CiphertextMemory() int64 { return c.pairMemory(len(c.q)) }

func (c *Codec) pairMemory(primes int) int64 { return int64(2*8*primes) << c.params.LogN() }

// AppendCiphertext appends a whole ciphertext, unless its shape does not fit the parameters.
func (c *Codec) AppendCiphertext(dst []byte, ct *rlwe.Ciphertext) ([]byte, error) {
	if err := c.CheckCiphertext(ct); err != nil {
		return nil, err
	}
	var batched byte
	if ct.IsBatched {
		batched = 1
	}
	dst = append(dst, byte(ct.Degree()), byte(ct.Level()), batched)
	dst = append(dst, byte(ct.LogDimensions.Rows), byte(ct.LogDimensions.Cols))
	dst = appendScale(dst, ct.Scale)
	for _, p := range ct.Value {
		dst = c.AppendPoly(dst, p)
	}
	return dst, nil
}

// CheckCiphertext returns the error that [Codec.AppendCiphertext] would.
func (c *Codec) CheckCiphertext(ct *rlwe.Ciphertext) error {
	if ct == nil || ct.MetaData == nil || len(ct.Value) == 0 {
		return errors.New("the ciphertext is nil or empty")
	}
	if !ct.IsNTT || ct.IsMontgomery {
		return errors.New("the ciphertext must be in NTT form, and not in Montgomery form")
	}
	if err := c.checkHeader(header{ct.Degree(), ct.Level(), ct.PlaintextMetaData}); err != nil {
		return err
	}
	for _, p := range ct.Value {
		if err := c.checkLimbs(p.Coeffs, ct.Level()+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *Codec) checkHeader(h header) error {
	if h.degree < 1 || h.degree > maxDegree {
		return fmt.Errorf("degree %d is not 1 or %d", h.degree, maxDegree)
	}
	if err := c.checkLevel(h.level); err != nil {
		return err
	}
	if err := c.checkDimensions(h.LogDimensions); err != nil {
		return err
	}
	return c.checkScale(h.Scale)
}

// checkDimensions allows up to N/2 columns, in one row for CKKS and up to two for BGV.
func (c *Codec) checkDimensions(log ring.Dimensions) error {
	maxRows := 0
	if c.t != 0 {
		maxRows = 1
	}
	if log.Rows < 0 || log.Rows > maxRows || log.Cols < 0 || log.Cols >= c.params.LogN() {
		return fmt.Errorf("the parameters have no room for 2^%d × 2^%d slots", log.Rows, log.Cols)
	}
	return nil
}

// ReadCiphertext reads a whole ciphertext, and returns what follows.
func (c *Codec) ReadCiphertext(src []byte) (ct *rlwe.Ciphertext, rest []byte, err error) {
	h, err := c.parseHeader(src)
	if err != nil {
		return nil, nil, err
	}
	rest = src[headerSize:]
	polys := make([]ring.Poly, h.degree+1)
	for i := range polys {
		polys[i], rest, err = c.ReadPoly(rest, h.level)
		if err != nil {
			return nil, nil, err
		}
	}
	return newCiphertext(h.PlaintextMetaData, polys...), rest, nil
}

func (c *Codec) parseHeader(src []byte) (header, error) {
	if len(src) < headerSize {
		return header{}, errors.New("the ciphertext's header is cut short")
	}
	if src[2] > 1 {
		return header{}, errors.New("the ciphertext's header has unknown flags")
	}
	scale, err := c.parseScale(src[5:headerSize])
	if err != nil {
		return header{}, err
	}

	h := header{degree: int(src[0]), level: int(src[1])}
	h.IsBatched = src[2] == 1
	h.LogDimensions = ring.Dimensions{Rows: int(src[3]), Cols: int(src[4])}
	h.Scale = scale
	return h, c.checkHeader(h)
}

// FreshSize returns the size of what [Secret.AppendFresh] appends: a seed, and c0.
func (c *Codec) FreshSize(level int) int { return lattice.SeedSize + c.PolySize(level) }

// ReadFresh reads what [Secret.AppendFresh] wrote, and returns what follows. The level and
// the metadata are not on the wire: the caller must know them.
func (c *Codec) ReadFresh(
	src []byte, level int, meta rlwe.PlaintextMetaData,
) (ct *rlwe.Ciphertext, rest []byte, err error) {
	b, a, rest, err := c.readSeeded(src, level, noP)
	if err != nil {
		return nil, nil, err
	}
	return newCiphertext(meta, ring.Poly{Coeffs: b}, ring.Poly{Coeffs: a}), rest, nil
}

func newCiphertext(meta rlwe.PlaintextMetaData, polys ...ring.Poly) *rlwe.Ciphertext {
	ct := new(rlwe.Ciphertext)
	ct.MetaData = &rlwe.MetaData{PlaintextMetaData: meta}
	ct.IsNTT = true
	ct.Value = polys
	return ct
}
