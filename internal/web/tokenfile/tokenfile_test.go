package tokenfile

import (
	"errors"
	"strings"
	"testing"
)

func TestSavedTokens(t *testing.T) {
	for _, file := range []string{"ab", " ab\n", "\ufeffab\r\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		if token, err := Read(strings.NewReader(file)); token != "ab" || err != nil {
			t.Errorf("%q gives %q, %v", file, token, err)
		}
	}
}

func TestMalformedTokens(t *testing.T) {
	for _, file := range []string{"", "\ufeff\n", "a b", "a\nb", "é", "a\x00b\x00", strings.Repeat("a", maxSize+1)} {
		if _, err := Read(strings.NewReader(file)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.20q gives %v", file, err)
		}
	}
}
