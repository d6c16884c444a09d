package enroll

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/argos/argos/transcript"
)

// Listed is a SHA-256 digest that the auditor wrote down, with any name beside it.
type Listed struct {
	Digest transcript.Digest
	Name   string
}

func lookUp(list []Listed, digest transcript.Digest) *Listed {
	for i := range list {
		if list[i].Digest == digest {
			return &list[i]
		}
	}
	return nil
}

var digestSpelling = strings.NewReplacer("sha256:", "", "0x", "", ":", "", " ", "")

// ParseDigest reads a digest as tools print them: in either case, with colons
// or spaces, or after sha256: or 0x.
func ParseDigest(text string) (transcript.Digest, error) {
	digest, err := transcript.ParseDigest(digestSpelling.Replace(strings.ToLower(text)))
	if err != nil {
		return digest, fmt.Errorf("%.100q is not a SHA-256 digest of 64 hexadecimal digits", text)
	}
	return digest, nil
}

var columnBreak = regexp.MustCompile(`[,;|\t]| {2,}`)

// ParseList reads a digest from each line, and # starts a comment. If the list
// is named, a line may have one more column, before or after the digest, whose
// words are joined by hyphens into its name. Otherwise the rest is ignored.
func ParseList(data []byte, named bool) ([]Listed, error) {
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	var list []Listed
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		switch digests, columns := splitLine(line); {
		case len(digests) > 1:
			return nil, fmt.Errorf("line %d has %d digests: give one a line", i+1, len(digests))
		case len(digests) == 0 && len(columns) > 0:
			return nil, fmt.Errorf("line %d has no SHA-256 digest of 64 hexadecimal digits; if it is a heading, start it with #", i+1)
		case len(digests) == 0:
		case !named || len(columns) == 0:
			list = append(list, Listed{Digest: digests[0]})
		case len(columns) == 1:
			list = append(list, Listed{digests[0], columns[0]})
		default:
			return nil, fmt.Errorf("line %d has %d columns beside the fingerprint: keep the machine's name, and put the rest after #", i+1, len(columns))
		}
	}
	if len(list) == 0 {
		return nil, errors.New("it lists no digests")
	}
	return list, nil
}

// splitLine returns a line's digests, and its other columns that are not empty.
func splitLine(line string) (digests []transcript.Digest, columns []string) {
	for _, column := range columnBreak.Split(line, -1) {
		var words []string
		for _, field := range strings.FieldsFunc(column, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' }) {
			if digest, err := ParseDigest(field); err == nil {
				digests = append(digests, digest)
			} else {
				words = append(words, field)
			}
		}
		if len(words) > 0 {
			columns = append(columns, strings.Join(words, "-"))
		}
	}
	return digests, columns
}
