package enroll

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/argos/argos/internal/base/textfile"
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

var (
	lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	columnBreak = regexp.MustCompile(`[,;|\t]| {2,}`)
)

// ParseList reads a digest from each line, and # starts a comment. If the list
// is named, a line may have one more column, before or after the digest, whose
// words are joined by hyphens into its name. Otherwise the rest is ignored.
func ParseList(data []byte, named bool) ([]Listed, error) {
	text := lineEndings.Replace(string(textfile.Decode(data)))
	var list []Listed
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		digests, columns := splitLine(line)
		if len(digests) == 0 && len(columns) == 0 {
			continue
		}
		entry, err := entryOf(digests, columns, named)
		if err != nil {
			return nil, fmt.Errorf("line %d %w", i+1, err)
		}
		list = append(list, entry)
	}
	if len(list) == 0 {
		return nil, errors.New("it lists no digests")
	}
	return list, nil
}

// entryOf makes an entry of a line's parts. Its error reads on from "line 3".
func entryOf(digests []transcript.Digest, columns []string, named bool) (Listed, error) {
	switch {
	case len(digests) > 1:
		return Listed{}, fmt.Errorf("has %d digests: give one a line", len(digests))
	case len(digests) == 0:
		return Listed{}, errors.New("has no SHA-256 digest of 64 hexadecimal digits; " +
			"if it is a heading, start it with #")
	case !named || len(columns) == 0:
		return Listed{Digest: digests[0]}, nil
	case len(columns) > 1:
		return Listed{}, fmt.Errorf("has %d columns beside the fingerprint: "+
			"keep the machine's name, and put the rest after #", len(columns))
	}
	return Listed{Digest: digests[0], Name: columns[0]}, nil
}

// splitLine returns a line's digests, and its other columns that are not empty.
func splitLine(line string) (digests []transcript.Digest, columns []string) {
	for _, column := range columnBreak.Split(line, -1) {
		var words []string
		for _, field := range strings.FieldsFunc(column, isWordBreak) {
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

func isWordBreak(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' }
