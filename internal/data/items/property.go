package items

import (
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/argos/argos/internal/data/table"
)

const (
	beginCard   = "BEGIN:VCARD"
	maxProperty = 16 << 20 // bytes; more are dropped, since only a photo has so many
)

// A property is one line of a vCard, with the lines that continue it. Its value
// is decoded only if it is used. A line that is no property has only a value.
type property struct {
	name, parameters, value string // the first two in upper case
	spelling                string // of the name
	line                    int
}

var (
	propertyLine = regexp.MustCompile(`^(?:[\w-]+\.)?([\w-]+)((?:;(?:[^":]|"[^"]*")*)?):`)
	unescape     = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\N`, "\n", `\,`, ",", `\;`, ";", `\:`, ":")
)

func parseProperty(text string, line int) property {
	match := propertyLine.FindStringSubmatch(text)
	if match == nil {
		return property{value: text, line: line}
	}
	return property{
		name:       strings.ToUpper(match[1]),
		parameters: strings.ToUpper(match[2]),
		value:      text[len(match[0]):],
		spelling:   match[1],
		line:       line,
	}
}

func (p property) is(name, value string) bool {
	return p.name == name && strings.EqualFold(strings.TrimSpace(p.value), value)
}

// couldBeProse reports whether p is written as people write, such as "Tel: 555 0143".
func (p property) couldBeProse() bool {
	mixedCase := p.spelling != p.name && p.spelling != strings.ToLower(p.name)
	return mixedCase && p.parameters == "" && strings.HasPrefix(p.value, " ")
}

func (p property) parameter(name string) string {
	_, rest, _ := strings.Cut(p.parameters, ";"+name+"=")
	value, _, _ := strings.Cut(rest, ";")
	return strings.Trim(value, `"`)
}

func (p property) quoted() bool { return strings.Contains(p.parameters, "QUOTED-PRINTABLE") }

func (p property) text() (string, error) {
	value := p.value
	if p.quoted() {
		decoded, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(value)))
		if err != nil {
			return "", errors.New("the value is not quoted-printable")
		}
		value = string(decoded)
	}
	if !utf8.ValidString(value) {
		var err error
		if value, err = p.decode(value); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(unescape.Replace(value)), nil
}

// decode follows the CHARSET of vCard 2.1.
func (p property) decode(value string) (string, error) {
	fault := table.ErrEncoding
	if p.quoted() {
		fault = errors.New("the value is not quoted-printable UTF-8")
	}
	charset, err := htmlindex.Get(p.parameter("CHARSET"))
	if err != nil {
		return "", fault
	}
	text, err := charset.NewDecoder().String(value)
	if err != nil || strings.ContainsRune(text, utf8.RuneError) {
		return "", fmt.Errorf("the value is not in its CHARSET, %s", p.parameter("CHARSET"))
	}
	return text, nil
}

// readProperties unfolds lines, and ends with io.EOF. Writers fold anywhere, even
// inside a character, so a property is parsed once it is whole.
func (r *Reader) readProperties(visit func(property) error) error {
	u := unfolder{visit: visit}
	for {
		line, err := r.RawLine()
		if errors.Is(err, io.EOF) {
			if err := u.flush(); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		for _, part := range splitJoined(line) {
			if err := u.add(part, r.Line()); err != nil {
				return err
			}
		}
	}
}

// splitJoined parts the line where a file without a final line end met the next.
func splitJoined(line string) []string {
	cut := len(line) - len(beginCard)
	if cut < 1 || !strings.EqualFold(line[cut:], beginCard) || strings.IndexByte(" \t:", line[cut-1]) >= 0 {
		return []string{line}
	}
	return []string{strings.TrimSuffix(line[:cut], "\uFEFF"), beginCard}
}

// An unfolder holds the lines of one property so far.
type unfolder struct {
	visit  func(property) error
	text   []byte
	line   int
	quoted bool // in quoted-printable, where a line that ends in = goes on
}

func (u *unfolder) add(line string, number int) error {
	softBreak := u.quoted && u.text[len(u.text)-1] == '=' && !strings.EqualFold(line, "END:VCARD")
	switch {
	case softBreak:
		u.text = u.text[:len(u.text)-1]
		u.extend(line)
	case strings.TrimSpace(line) == "":
	case len(u.text) > 0 && (line[0] == ' ' || line[0] == '\t'):
		u.extend(line[1:])
	default:
		if err := u.flush(); err != nil {
			return err
		}
		u.text = append(u.text[:0], line...)
		u.line = number
		u.quoted = parseProperty(line, number).quoted()
	}
	return nil
}

func (u *unfolder) extend(text string) {
	if len(u.text) < maxProperty {
		u.text = append(u.text, text...)
	}
}

func (u *unfolder) flush() error {
	if len(u.text) == 0 {
		return nil
	}
	return u.visit(parseProperty(string(u.text), u.line))
}
