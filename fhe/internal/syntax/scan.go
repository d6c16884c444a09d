package syntax

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"unicode"
)

type class uint8

const (
	end class = iota
	number
	word   // a bare name, which may be a function or a keyword
	quoted // a name in backquotes
	symbol
	textLiteral
	dateLiteral
)

type token struct {
	class  class
	text   string
	offset int
}

func (t token) String() string {
	if t.class == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

const numberPattern = `(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?`

var (
	numberToken = regexp.MustCompile(`^` + numberPattern)
	wholeNumber = regexp.MustCompile(`^[+-]?` + numberPattern + `$`)
	wordToken   = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*`)
	quotedToken = regexp.MustCompile("^`(?:[^`]|``)*`")
	symbolToken = regexp.MustCompile(`^(?:\.\.|\*\*|[<>=!]=|&&|\|\||[-+*/^()\[\],<>=.])`)
	longPower   = regexp.MustCompile(`[eE][+-]?0*(?:\d{4}|[4-9]\d\d)`)
)

// patterns are tried in order, so that ".5" is a number and not a dot.
var patterns = []struct {
	class   class
	pattern *regexp.Regexp
}{
	{number, numberToken},
	{word, wordToken},
	{quoted, quotedToken},
	{textLiteral, textToken},
	{symbol, symbolToken},
}

// synonyms maps an operator's other spelling to the one that the parser knows.
var synonyms = map[string]string{"**": "^", "&&": "and", "||": "or"}

// ParseNumber reads a decimal with an optional sign and exponent, exactly.
func ParseNumber(text string) (*big.Rat, error) {
	if !wholeNumber.MatchString(text) {
		return nil, fmt.Errorf("%.40q is not a number", text)
	}
	if len(text) > 400 || longPower.MatchString(text) {
		return nil, fmt.Errorf("the number %.40q has too many digits", text)
	}
	x, _ := new(big.Rat).SetString(text)
	return x, nil
}

// scan splits source into tokens, of which the last is the end.
func (v Version) scan(source string) ([]token, error) {
	var tokens []token
	rest := source
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		offset := len(source) - len(rest)
		if rest == "" {
			return append(tokens, token{class: end, offset: offset}), nil
		}

		t, err := firstToken(rest)
		if err != nil {
			return nil, &Error{source, offset, err}
		}
		if date := dateAt(rest, tokens); date != "" && v != Version1 {
			t = token{class: dateLiteral, text: date}
		}
		t.offset = offset
		rest = rest[len(t.text):]
		tokens = append(tokens, t.normalize())
	}
}

// firstToken returns the token that a non-empty text starts with, as it is written.
func firstToken(text string) (token, error) {
	for _, p := range patterns {
		if match := p.pattern.FindString(text); match != "" {
			return token{class: p.class, text: match}, nil
		}
	}
	if text[0] == '`' {
		return token{}, errors.New("this backquote is never closed")
	}
	if startsWithAny(text, `"'“‘`) {
		return token{}, errors.New("this quote is never closed")
	}
	return token{}, fmt.Errorf("unexpected %.1q; put a column's name in backquotes if it has such characters", text)
}

// normalize takes a name or a text out of its quotes, and gives each operator one spelling.
func (t token) normalize() token {
	switch {
	case t.class == quoted:
		t.text = strings.ReplaceAll(t.text[1:len(t.text)-1], "``", "`")
	case t.class == textLiteral:
		t.text = unquote(t.text)
	case synonyms[t.text] != "":
		t.text = synonyms[t.text]
	case t.text == "and" || t.text == "or" || t.text == "not":
		t.class = symbol
	}
	return t
}

func (t token) isName() bool { return t.class == word || t.class == quoted }

// Quote returns a name as an expression spells it.
func Quote(name string) string {
	tokens, _ := Latest.scan(name) // a name that does not scan has no tokens, and is quoted
	if len(tokens) == 2 && tokens[0].class == word && tokens[0].text == name {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
