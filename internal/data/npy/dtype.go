package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// A dtype is how one value is stored.
type dtype struct {
	size   int
	decode func(data []byte) float64
}

// refusedKinds names what else NumPy can save, by the letter of its kind.
var refusedKinds = map[byte]string{
	'O': "Python objects, which are never unpickled",
	'c': "complex numbers",
	'f': "long doubles, whose format differs between machines",
	'S': "text",
	'U': "text",
	'M': "dates",
	'm': "durations",
	'V': "raw bytes, or a type that NumPy lacks, such as bfloat16",
}

// parseDescr reads a quoted byte order, kind and size, such as '<f4'.
func parseDescr(quoted string) (dtype, error) {
	if strings.HasPrefix(quoted, "[") {
		return dtype{}, errStructured
	}
	descr := strings.Trim(quoted, `'"`)
	if len(descr) < 2 || !strings.Contains("<>|", descr[:1]) {
		return dtype{}, errHeader
	}

	var order binary.ByteOrder = binary.LittleEndian
	if descr[0] == '>' {
		order = binary.BigEndian
	}
	t, known := dtypes(order)[descr[1:]]
	switch {
	case known && (descr[0] != '|' || t.size == 1):
		return t, nil
	case !known && refusedKinds[descr[1]] != "":
		return dtype{}, fmt.Errorf("the array holds %s (%.20q): save it as float32", refusedKinds[descr[1]], descr)
	}
	return dtype{}, fmt.Errorf("the array's type %.20q is unknown", descr)
}

func dtypes(order binary.ByteOrder) map[string]dtype {
	return map[string]dtype{
		"f2": {2, func(b []byte) float64 { return half(order.Uint16(b)) }},
		"f4": {4, func(b []byte) float64 { return float64(math.Float32frombits(order.Uint32(b))) }},
		"f8": {8, func(b []byte) float64 { return math.Float64frombits(order.Uint64(b)) }},
		"i1": {1, func(b []byte) float64 { return float64(int8(b[0])) }},
		"i2": {2, func(b []byte) float64 { return float64(int16(order.Uint16(b))) }},
		"i4": {4, func(b []byte) float64 { return float64(int32(order.Uint32(b))) }},
		"i8": {8, func(b []byte) float64 { return float64(int64(order.Uint64(b))) }},
		"u1": {1, func(b []byte) float64 { return float64(b[0]) }},
		"u2": {2, func(b []byte) float64 { return float64(order.Uint16(b)) }},
		"u4": {4, func(b []byte) float64 { return float64(order.Uint32(b)) }},
		"u8": {8, func(b []byte) float64 { return float64(order.Uint64(b)) }},
		"b1": {1, func(b []byte) float64 { return float64(min(b[0], 1)) }},
	}
}

// half decodes IEEE 754's binary16: a sign, five bits of exponent and ten of fraction.
func half(bits uint16) float64 {
	sign := 1 - 2*float64(bits>>15)
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
