package safetext

import (
	"strings"
	"unicode"
)

// Loose returns a name without what people vary when they type it: letter case, spaces, dashes,
// underscores and brackets. It keeps signs such as % and +, which tell two names apart.
func Loose(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Pc, unicode.Pd, unicode.Ps, unicode.Pe) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
