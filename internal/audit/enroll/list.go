package enroll

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/transcript"
)

// Listed is a SHA-256 digest that the auditor wrote down, with any name beside it.
// A machine may have a confirmation code too, and then needs no digest.
type Listed struct {
	Digest transcript.Digest
	Code   *tpmid.Code
	Name   string
}

func (l Listed) hasDigest() bool { return l.Code == nil || l.Digest != transcript.Digest{} }

// String names a listed machine.
func (l Listed) String() string {
	switch {
	case l.Code == nil:
		return fmt.Sprintf("EK %v", l.Digest)
	case !l.hasDigest():
		return fmt.Sprintf("code %v", l.Code)
	}
	return fmt.Sprintf("EK %v with code %v", l.Digest, l.Code)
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

// ParseList reads a digest from each line, and # starts a comment. A list of
// machines is named: a line may have a confirmation code, with or without the
// digest, and one more column, whose words are joined by hyphens into its name.
// In any other list the rest is ignored.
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
func entryOf(digests []transcript.Digest, columns [][]string, named bool) (entry Listed, err error) {
	var names []string
	if named {
		if entry.Code, names, err = takeCode(columns); err != nil {
			return Listed{}, err
		}
	}
	switch {
	case len(digests) > 1:
		return Listed{}, fmt.Errorf("has %d digests: give one a line", len(digests))
	case len(digests) == 0 && entry.Code == nil && named:
		return Listed{}, errors.New("has no confirmation code, and no SHA-256 digest of 64 hexadecimal digits; " +
			"if it is a heading, start it with #")
	case len(digests) == 0 && !named:
		return Listed{}, errors.New("has no SHA-256 digest of 64 hexadecimal digits; " +
			"if it is a heading, start it with #")
	case len(names) > 1:
		return Listed{}, fmt.Errorf("has %d columns beside the fingerprint or code: "+
			"keep the machine's name, and put the rest after #", len(names))
	case len(digests) == 0 && len(names) == 1 && fingerprintLike.MatchString(names[0]):
		return Listed{}, fmt.Errorf("has %.80q, which is not a whole fingerprint of 64 hexadecimal digits", names[0])
	}
	if len(digests) == 1 {
		entry.Digest = digests[0]
	}
	if len(names) == 1 {
		entry.Name = names[0]
	}
	return entry, nil
}

// What looks like a code or a fingerprint must be one, or a slip of the pen would
// pass as the machine's name. Hexadecimal names, such as UUIDs, are no codes.
var (
	codeLike        = regexp.MustCompile(`^(\w{3,5}(\p{Pd}\w{3,5}){6,}|[[:alnum:]]{30,34})$`)
	codeGroup       = regexp.MustCompile(`^\w{3,5}$`)
	hexadecimal     = regexp.MustCompile(`^[[:xdigit:]]{32}$`)
	fingerprintLike = regexp.MustCompile(`[[:xdigit:]]{48}`)
)

// takeCode returns a line's confirmation code, if any, and its other columns.
func takeCode(columns [][]string) (code *tpmid.Code, names []string, err error) {
	for _, words := range columns {
		var rest []string
		for _, word := range joinGroups(words) {
			if !codeLike.MatchString(word) || hexadecimal.MatchString(word) {
				rest = append(rest, word)
				continue
			}
			if code != nil {
				return nil, nil, errors.New("has two confirmation codes: give one a line")
			}
			parsed, err := tpmid.ParseCode(word)
			if err != nil {
				return nil, nil, fmt.Errorf("has a mistake: %w; put a name in a column of its own", err)
			}
			code = &parsed
		}
		if len(rest) > 0 {
			names = append(names, strings.Join(rest, "-"))
		}
	}
	return code, names, nil
}

// joinGroups makes one word of a code that was written with spaces.
func joinGroups(words []string) []string {
	const fewest = 7 // as in codeLike
	var joined []string
	for len(words) > 0 {
		run := slices.IndexFunc(words, func(word string) bool { return !codeGroup.MatchString(word) })
		if run < 0 {
			run = len(words)
		}
		if run < fewest {
			run = 1
		}
		joined = append(joined, strings.Join(words[:run], "-"))
		words = words[run:]
	}
	return joined
}

// splitLine returns a line's digests, and the words of its other columns that are not empty.
func splitLine(line string) (digests []transcript.Digest, columns [][]string) {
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
			columns = append(columns, words)
		}
	}
	return digests, columns
}

func isWordBreak(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' }

// ParseAllowed returns the digests that a file of the auditor's stands for: a UEFI
// program's, those of an option ROM's drivers, or those that it lists.
func ParseAllowed(name string, data []byte) ([]Listed, error) {
	digests, err := image.ProgramDigests(data)
	isText := !bytes.ContainsRune(data, 0) // a list may start with the letters MZ too
	if isText || errors.Is(err, image.ErrNoProgram) {
		return parseDigestList(data)
	}
	if err != nil {
		return nil, err
	}
	var list []Listed
	for _, digest := range digests {
		list = append(list, Listed{Digest: digest, Name: safetext.Line(name)})
	}
	return list, nil
}

func parseDigestList(data []byte) ([]Listed, error) {
	list, err := ParseList(data, false)
	if err != nil && bytes.ContainsRune(textfile.Decode(data), 0) {
		return nil, errors.New("it is not a UEFI program, an option ROM or a list of digests")
	}
	return list, err
}
