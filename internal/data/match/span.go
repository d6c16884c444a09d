package match

import (
	"cmp"
	"strings"
)

// A point is a string of bytes, read as the digits of a fraction in base 256. Points that have no
// zeros at their ends compare as strings do.
const maxPoint = 255

// A Span is the points from First up to, and without, End. Neither ends in a zero.
type Span struct{ First, End string }

// spanThrough returns the points from first through all that start with last, which is not all 0xff.
func spanThrough(first, last string) Span {
	end := []byte(last)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return Span{First: trimZeros(first), End: string(end)}
}

// Compare orders spans by their starts, and then by their ends.
func (s Span) Compare(other Span) int {
	return cmp.Or(strings.Compare(s.First, other.First), strings.Compare(s.End, other.End))
}

func (s Span) covers(point string) bool { return s.First <= point && point < s.End }

// A rank orders the spans that cover one point.
type rank struct{ size, first string }

func (s Span) rank() rank {
	return rank{size: trimZeros(subtract(s.End, s.First)), first: s.First}
}

// beats reports whether r is the smaller span or, of two that are equally large, the later.
func (r rank) beats(other rank) bool {
	return r.size < other.size || r.size == other.size && r.first > other.first
}

// subtract returns a − b modulo 1, in as many digits as the longer has.
func subtract(a, b string) string {
	digits := make([]byte, max(len(a), len(b)))
	borrow := 0
	for i := len(digits) - 1; i >= 0; i-- {
		difference := digit(a, i) - digit(b, i) - borrow
		digits[i] = byte(difference)
		borrow = difference >> 8 & 1
	}
	return string(digits)
}

func digit(point string, i int) int {
	if i < len(point) {
		return int(point[i])
	}
	return 0
}

func trimZeros(point string) string { return strings.TrimRight(point, "\x00") }

func sharedLength(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// appendPoint writes a point as the number of bytes that it shares with the start of another, the
// number that follow, and those.
func appendPoint(dst []byte, previous, point string) []byte {
	shared := sharedLength(previous, point)
	dst = append(dst, byte(shared), byte(len(point)-shared))
	return append(dst, point[shared:]...)
}

// A step is a point as [appendPoint] wrote it.
type step struct {
	shared int
	suffix []byte
}

// cutStep reads a step from a point of the given length.
func cutStep(data []byte, previousLength int) (s step, rest []byte, ok bool) {
	if len(data) < 2 {
		return step{}, nil, false
	}
	shared, length := int(data[0]), int(data[1])
	if shared > previousLength || shared+length > maxPoint || 2+length > len(data) {
		return step{}, nil, false
	}
	return step{shared: shared, suffix: data[2 : 2+length]}, data[2+length:], true
}

// cutPoint undoes [appendPoint].
func cutPoint(data []byte, previous string) (point string, rest []byte, ok bool) {
	s, rest, ok := cutStep(data, len(previous))
	return previous[:s.shared] + string(s.suffix), rest, ok
}
