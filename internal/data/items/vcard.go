package items

import (
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/argos/argos/internal/data/normalize"
)

// This reads vCard 2.1, 3.0 and 4.0. The go-vcard library does not serve: it has
// no line numbers, skips lines that it cannot parse, and loses the number in
// Android's "TEL;CELL:...".

// A property is one line of a card, with the lines that continue it.
type property struct {
	name, parameters, value string
	line                    int
}

var (
	vCardStart   = regexp.MustCompile(`(?i)^\s*BEGIN:VCARD`)
	propertyLine = regexp.MustCompile(`^(?:[\w-]+\.)?([\w-]+)((?:;(?:[^":]|"[^"]*")*)?):`)
	unescape     = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\N`, "\n", `\,`, ",", `\;`, ";", `\:`, ":")
)

// propertyName returns the vCard's name for what a user calls a property.
func propertyName(name string) string {
	name = strings.ToUpper(name)
	switch name {
	case "PHONE":
		return "TEL"
	case "NAME":
		return "FN"
	}
	return name
}

func isVCard(r *Reader, name string) bool {
	return vCardStart.Match(r.Sample) || strings.ToLower(filepath.Ext(name)) == ".vcf"
}

func startVCard(r *Reader) error {
	var keys []string
	for _, name := range slices.Concat(r.options.Keys, r.options.Table.Columns) {
		keys = append(keys, propertyName(name))
	}
	if len(keys) == 0 {
		switch r.options.Rule {
		case normalize.Phone:
			keys = []string{"TEL"}
		case normalize.Email:
			keys = []string{"EMAIL"}
		default:
			return fmt.Errorf("%s %w", r.Name, ErrNoProperty)
		}
	}
	r.Labels = r.options.Labels
	r.read = func() error { return r.readCards(keys) }
	return nil
}

func (r *Reader) readCards(keys []string) error {
	var (
		card    []property
		begin   int // the line of the open card's BEGIN, or 0 between cards
		anyCard bool
		seen    = make(map[string]bool)
	)
	err := r.readProperties(func(p property) error {
		switch {
		case p.name == "BEGIN" && begin == 0:
			card = card[:0]
			begin = p.line
			anyCard = true
		case p.name == "BEGIN":
			return r.Errorf(begin, "the card has no END:VCARD")
		case begin == 0:
			return r.Errorf(p.line, "want BEGIN:VCARD")
		case p.name == "END":
			begin = 0
			return r.emitCard(card, keys)
		default:
			card = append(card, p)
			seen[p.name] = true
		}
		return nil
	})
	if !errors.Is(err, io.EOF) {
		return err
	}
	if begin != 0 {
		return r.Errorf(begin, "the card has no END:VCARD; is the file cut short?")
	}

	for _, name := range slices.Concat(keys, r.Labels) {
		name = propertyName(name)
		if anyCard && !seen[name] {
			r.Warnf(r.Line(), "no card has the property %q", name)
		}
	}
	return io.EOF
}

func (r *Reader) emitCard(card []property, keys []string) error {
	label, err := r.cardLabel(card)
	if err != nil {
		return err
	}
	for _, p := range card {
		if !slices.Contains(keys, p.name) {
			continue
		}
		text, err := p.text()
		if err != nil {
			return r.Errorf(p.line, "%w", err)
		}
		text = strings.TrimPrefix(text, "tel:")
		if text == "" {
			continue
		}
		if err := r.emit(text, label, p.line); err != nil {
			return err
		}
	}
	return nil
}

// cardLabel takes each cell from the first property of its name.
func (r *Reader) cardLabel(card []property) ([]string, error) {
	label := make([]string, len(r.Labels))
	for i, name := range r.Labels {
		name = propertyName(name)
		j := slices.IndexFunc(card, func(p property) bool { return p.name == name })
		if j < 0 {
			continue
		}
		text, err := card[j].text()
		if err != nil {
			return nil, r.Errorf(card[j].line, "%w", err)
		}
		label[i] = text
	}
	return label, nil
}

func (p property) quoted() bool { return strings.Contains(p.parameters, "QUOTED-PRINTABLE") }

func (p property) text() (string, error) {
	if p.quoted() {
		decoded, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(p.value)))
		if err != nil || !utf8.Valid(decoded) {
			return "", errors.New("the value is not quoted-printable UTF-8")
		}
		p.value = string(decoded)
	}
	return strings.TrimSpace(unescape.Replace(p.value)), nil
}

// readProperties unfolds lines, and ends with io.EOF. Some writers fold inside
// the parameters, so a property is parsed again once it is whole.
func (r *Reader) readProperties(visit func(property) error) error {
	var pending folded
	for {
		line, err := r.ReadLine()
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return err
		}
		if !atEnd && pending.extend(line) {
			continue
		}

		if len(pending.text) > 0 {
			p, ok := parseProperty(string(pending.text), pending.line)
			if !ok {
				return r.Errorf(pending.line, "want a vCard property such as TEL:+12025550143")
			}
			if err := visit(p); err != nil {
				return err
			}
		}
		if atEnd {
			return io.EOF
		}
		start, _ := parseProperty(line, 0)
		pending = folded{text: append(pending.text[:0], line...), line: r.Line(), quoted: start.quoted()}
	}
}

// folded is the lines of one property so far.
type folded struct {
	text   []byte
	line   int
	quoted bool // in quoted-printable, where a line that ends in = goes on
}

// extend takes a line that is blank or continues the property, and reports
// whether it did.
func (f *folded) extend(line string) bool {
	switch {
	case f.quoted && f.text[len(f.text)-1] == '=':
		f.text = append(f.text[:len(f.text)-1], line...)
	case strings.TrimSpace(line) == "":
	case len(f.text) > 0 && (line[0] == ' ' || line[0] == '\t'):
		f.text = append(f.text, line[1:]...)
	default:
		return false
	}
	return true
}

func parseProperty(text string, line int) (property, bool) {
	match := propertyLine.FindStringSubmatch(text)
	if match == nil {
		return property{}, false
	}
	return property{
		name:       strings.ToUpper(match[1]),
		parameters: strings.ToUpper(match[2]),
		value:      text[len(match[0]):],
		line:       line,
	}, true
}
