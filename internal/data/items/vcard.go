package items

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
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
	propertyLine = regexp.MustCompile(`^(?:[\w-]+\.)?([\w-]+)((?:;(?:[^":]|"[^"]*")*)?):`)
	unescape     = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\N`, "\n", `\,`, ",", `\;`, ";", `\:`, ":")
	aliases      = map[string]string{"PHONE": "TEL", "NAME": "FN"}
)

func propertyName(name string) string {
	name = strings.ToUpper(name)
	return cmp.Or(aliases[name], name)
}

func (r *Reader) startVCard() error {
	keys := slices.Concat(r.options.Keys, r.options.Table.Columns)
	if len(keys) == 0 && r.contacts() {
		keys = []string{map[string]string{normalize.Phone: "TEL", normalize.Email: "EMAIL"}[r.options.Rule]}
	}
	if len(keys) == 0 {
		return fmt.Errorf("%s holds vCards: choose --key tel or --key email, or a dataset that normalises phone numbers or addresses", r.Name)
	}
	for i := range keys {
		keys[i] = propertyName(keys[i])
	}
	r.Labels = r.options.Labels
	r.read = func() error { return r.readCards(keys) }
	return nil
}

func (r *Reader) readCards(keys []string) error {
	var card []property
	seen := make(map[string]bool)
	begin, cards := 0, 0
	err := r.readProperties(func(p property) error {
		switch {
		case p.name == "BEGIN" && begin == 0:
			card, begin, cards = card[:0], p.line, cards+1
		case p.name == "BEGIN":
			return r.Errorf(begin, "the card has no END:VCARD")
		case begin == 0:
			return r.Errorf(p.line, "want BEGIN:VCARD")
		case p.name == "END":
			begin = 0
			return r.emitCard(card, keys)
		default:
			card, seen[p.name] = append(card, p), true
		}
		return nil
	})
	if errors.Is(err, io.EOF) && begin != 0 {
		return r.Errorf(begin, "the card has no END:VCARD; is the file cut short?")
	}
	for _, name := range slices.Concat(keys, r.Labels) {
		if name = propertyName(name); errors.Is(err, io.EOF) && cards > 0 && !seen[name] {
			r.Warnf(r.Line(), "no card has the property %q", name)
		}
	}
	return err
}

func (r *Reader) emitCard(card []property, keys []string) error {
	label := make([]string, len(r.Labels))
	for i, name := range r.Labels {
		if j := slices.IndexFunc(card, func(p property) bool { return p.name == propertyName(name) }); j >= 0 {
			var err error
			if label[i], err = card[j].text(); err != nil {
				return r.Errorf(card[j].line, "%w", err)
			}
		}
	}
	for _, p := range card {
		if !slices.Contains(keys, p.name) {
			continue
		}
		text, err := p.text()
		if err != nil {
			return r.Errorf(p.line, "%w", err)
		}
		if text = strings.TrimPrefix(text, "tel:"); text != "" {
			if err := r.emit(text, label, p.line); err != nil {
				return err
			}
		}
	}
	return nil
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
	var whole []byte
	var start int
	var quoted bool
	for {
		line, err := r.ReadLine()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case err == nil && quoted && whole[len(whole)-1] == '=':
			whole = append(whole[:len(whole)-1], line...)
			continue
		case err == nil && strings.TrimSpace(line) == "":
			continue
		case err == nil && len(whole) > 0 && (line[0] == ' ' || line[0] == '\t'):
			whole = append(whole, line[1:]...)
			continue
		}
		if len(whole) > 0 {
			p, ok := parseProperty(string(whole), start)
			if !ok {
				return r.Errorf(start, "want a vCard property such as TEL:+12025550143")
			}
			if err := visit(p); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		p, _ := parseProperty(line, 0)
		whole, start, quoted = append(whole[:0], line...), r.Line(), p.quoted()
	}
}

func parseProperty(text string, line int) (property, bool) {
	match := propertyLine.FindStringSubmatch(text)
	if match == nil {
		return property{}, false
	}
	return property{strings.ToUpper(match[1]), strings.ToUpper(match[2]), text[len(match[0]):], line}, true
}
