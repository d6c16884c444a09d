package items

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

// This reads vCard 2.1, 3.0 and 4.0. The go-vcard library does not serve: it has
// no line numbers, quoted-printable or nested cards, skips lines that it cannot
// parse, and loses the number in Android's "TEL;CELL:...".

var (
	vCardStart = regexp.MustCompile(`(?i)^\s*BEGIN:VCARD`)

	errNoBegin     = errors.New("want BEGIN:VCARD")
	errNoEnd       = errors.New("the card has no END:VCARD; is it cut short?")
	errNotProperty = errors.New("want a vCard property such as TEL:+12025550143")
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

func isVCard(r *Reader) bool {
	return vCardStart.Match(r.Sample) || r.Extension() == ".vcf"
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
	c := &cardReader{r: r, keys: keys, seen: make(map[string]bool)}
	for _, name := range r.Labels {
		c.labels = append(c.labels, propertyName(name))
	}
	r.read = c.read
	return nil
}

// A card is the properties in use of one vCard.
type card struct {
	line       int // of its BEGIN
	properties []property
	last       property // used or not
	agentDepth int      // the cards that are open inside this one
	fault      error    // the first
	faultLine  int
}

// A cardReader gathers properties into cards. A broken card costs only itself.
type cardReader struct {
	r            *Reader
	keys, labels []string // names of properties

	open    *card // nil between cards
	astray  bool  // in text between cards, which has been reported
	anyCard bool
	seen    map[string]bool
}

func (c *cardReader) read() error {
	r := c.r
	if err := r.readProperties(c.add); !errors.Is(err, io.EOF) {
		return err
	}
	if err := c.rejectOpenCard(); err != nil {
		return err
	}
	for _, name := range slices.Concat(c.keys, c.labels) {
		if c.anyCard && !c.seen[name] {
			r.Warnf(r.Line(), "no card has the property %q", name)
		}
	}
	if c.astray && !c.anyCard {
		return fmt.Errorf("%s holds no vCard", r.Name)
	}
	return io.EOF
}

func (c *cardReader) reject(line int, fault error) error {
	return c.r.Reject(line, c.r.options.SkipInvalid, fault)
}

func (c *cardReader) rejectOpenCard() error {
	if c.open == nil {
		return nil
	}
	return c.reject(c.open.line, errNoEnd)
}

func (c *cardReader) add(p property) error {
	card := c.open
	switch {
	case card != nil && card.takeAgentLine(p):
		return nil
	case p.is("BEGIN", "VCARD"):
		return c.begin(p)
	case card == nil && c.astray:
		return nil
	case card == nil:
		c.astray = true
		return c.reject(p.line, errNoBegin)
	case p.is("END", "VCARD"):
		c.open = nil
		return c.emitCard(card)
	case card.last.name == "NOTE" && p.couldBeProse():
		return nil
	case p.name == "":
		if card.fault == nil && !c.isHarmless(p, card.last) {
			card.fault, card.faultLine = errNotProperty, p.line
		}
		return nil
	}
	card.last = p
	if c.uses(p.name) {
		c.seen[p.name] = true
		card.properties = append(card.properties, p)
	}
	return nil
}

func (c *cardReader) begin(p property) error {
	if err := c.rejectOpenCard(); err != nil {
		return err
	}
	c.open = &card{line: p.line, last: p}
	c.anyCard = true
	c.astray = false
	return nil
}

func (c *cardReader) uses(name string) bool {
	return slices.Contains(c.keys, name) || slices.Contains(c.labels, name)
}

// isHarmless reports whether a line that is no property can only be more of the
// unused one before it, whose writer forgot to indent it.
func (c *cardReader) isHarmless(stray, before property) bool {
	startsLine := func(name string) bool { return strings.HasPrefix(stray.value, name) }
	if before.name != "NOTE" && slices.ContainsFunc(slices.Concat(c.keys, c.labels), startsLine) {
		return false
	}
	return !c.uses(before.name) && before.name != "BEGIN" && before.name != "VERSION"
}

// takeAgentLine reports whether p belongs to the card of an agent, such as a
// secretary. That is another person, whose numbers are not this card's.
func (c *card) takeAgentLine(p property) bool {
	switch {
	case p.is("AGENT", "BEGIN:VCARD"), p.is("BEGIN", "VCARD") && c.last.is("AGENT", ""):
		c.agentDepth++
	case c.agentDepth == 0, p.is("BEGIN", "VCARD"):
		return false
	case p.is("END", "VCARD"):
		c.agentDepth--
	}
	c.last = p
	return true
}

func (c *cardReader) emitCard(card *card) error {
	label := c.label(card)
	if card.fault != nil {
		return c.reject(card.faultLine, card.fault)
	}
	for _, p := range card.properties {
		if !slices.Contains(c.keys, p.name) {
			continue
		}
		if err := c.emitProperty(p, label); err != nil {
			return err
		}
	}
	return nil
}

// label takes each cell from the first property of its name. One that cannot be
// read becomes the card's fault.
func (c *cardReader) label(card *card) []string {
	label := make([]string, len(c.labels))
	for i, name := range c.labels {
		j := slices.IndexFunc(card.properties, func(p property) bool { return p.name == name })
		if j < 0 {
			continue
		}
		text, err := card.properties[j].text()
		if err != nil && card.fault == nil {
			card.fault, card.faultLine = err, card.properties[j].line
		}
		label[i] = text
	}
	return label
}

func (c *cardReader) emitProperty(p property, label []string) error {
	r := c.r
	text, err := p.text()
	if err != nil {
		return c.reject(p.line, err)
	}
	item := Item{Text: strings.TrimPrefix(text, "tel:"), Label: label, Line: p.line}
	switch {
	case item.Text == "":
		return nil
	case p.name != "TEL" || r.options.Rule != normalize.Phone:
		return r.emit(item)
	}

	// A TEL is one number, so a comma or semicolon in it is a pause.
	number, _ := normalize.CutPause(text)
	if context := p.parameter("PHONE-CONTEXT"); context != "" {
		number += ";phone-context=" + context
	}
	return r.emitAs(item, number)
}
