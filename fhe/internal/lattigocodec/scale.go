package lattigocodec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
)

// A scale is m · 2^(e−128): two bytes of e, then 16 of m, whose top bit is set.
const (
	mantissaBits = int(rlwe.ScalePrecision)
	scaleSize    = 2 + mantissaBits/8
)

// checkScale accepts, for BGV, a residue that is not zero and, for CKKS, a number from 1 to Q.
func (c *Codec) checkScale(scale rlwe.Scale) error {
	value := &scale.Value
	limit := new(big.Float).SetInt(c.params.RingQ().Modulus())
	if c.t != 0 {
		limit.SetUint64(c.t)
	}
	switch {
	case value.Cmp(big.NewFloat(1)) < 0 || value.Cmp(limit) >= 0:
		return errors.New("the scale is below 1, or not below the modulus")
	case c.t != 0 && !value.IsInt():
		return errors.New("the scale is not an integer")
	case int(value.MinPrec()) > mantissaBits:
		return fmt.Errorf("the scale has more than %d significant bits", mantissaBits)
	}
	return nil
}

// appendScale appends a scale that has passed checkScale.
func appendScale(dst []byte, scale rlwe.Scale) []byte {
	exponent := scale.Value.MantExp(nil)
	mantissa, _ := new(big.Float).SetMantExp(&scale.Value, mantissaBits-exponent).Int(nil)
	dst = binary.BigEndian.AppendUint16(dst, uint16(exponent))
	return append(dst, mantissa.Bytes()...)
}

// parseScale reads exactly scaleSize bytes.
func (c *Codec) parseScale(src []byte) (rlwe.Scale, error) {
	exponent := int(binary.BigEndian.Uint16(src))
	mantissa := new(big.Int).SetBytes(src[2:scaleSize])
	if mantissa.BitLen() != mantissaBits {
		return rlwe.Scale{}, errors.New("the scale is not normalised")
	}
	value := new(big.Float).SetInt(mantissa)
	scale := c.params.NewScale(value.SetMantExp(value, exponent-mantissaBits))
	return scale, c.checkScale(scale)
}
