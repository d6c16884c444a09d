package textfile

import (
	"io"
	"strings"
	"testing"
)

func TestAByteOrderMarkIsFollowed(t *testing.T) {
	for saved, want := range map[string]string{
		"":                     "",
		"é":                    "é",
		"\xef\xbb\xbfé":        "é",
		"\xff\xfe\xe9\x00":     "é",
		"\xfe\xff\x00\xe9":     "é",
		"\x30\x82\xff\x00\x01": "\x30\x82\xff\x00\x01",
	} {
		if got := string(Decode([]byte(saved))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", saved, got, want)
		}
		if got, err := io.ReadAll(NewReader(strings.NewReader(saved))); err != nil || string(got) != want {
			t.Errorf("reading %q gives %q and %v, want %q", saved, got, err, want)
		}
	}
}
