package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/base/textfile"
)

// checkSpelling refuses what YAML would read otherwise than its writer may have meant.
// It follows the types of [Config], so a new setting is checked without a word here.
func checkSpelling(data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return explainSyntax(data, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	s := speller{isJSON: json.Valid(data), seen: map[section]bool{}}
	return s.checkSection(section{document.Content[0], reflect.TypeFor[Config]()})
}

// pitfalls are the usual causes of a syntax error, which YAML's own message does not name.
var pitfalls = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("^ *\t"), "is indented with a tab: use spaces"},
	{regexp.MustCompile("\u00a0"), "has a no-break space: use an ordinary one"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
}

func explainSyntax(data []byte, err error) error {
	for i, line := range strings.Split(string(textfile.Decode(data)), "\n") {
		for _, pitfall := range pitfalls {
			if pitfall.pattern.MatchString(line) {
				return fmt.Errorf("%w; line %d %s", err, i+1, pitfall.advice)
			}
		}
	}
	return err
}

type speller struct {
	// An appliance's settings are JSON that a program wrote, where 1.125 is a fraction.
	isJSON bool
	seen   map[section]bool // since aliases can repeat a section without end
}

// A section is a mapping in the file, and the struct that it fills.
type section struct {
	node   *yaml.Node
	target reflect.Type
}

func (s speller) checkSection(at section) error {
	if s.seen[at] {
		return nil
	}
	s.seen[at] = true

	switch at.node.Kind {
	case yaml.AliasNode:
		return s.checkSection(section{at.node.Alias, at.target})
	case yaml.SequenceNode: // of mappings to merge
		for _, merged := range at.node.Content {
			if err := s.checkSection(section{merged, at.target}); err != nil {
				return err
			}
		}
	case yaml.MappingNode:
		for i := 0; i < len(at.node.Content); i += 2 {
			if err := s.checkField(at.target, at.node.Content[i], at.node.Content[i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkField leaves unknown fields to the decoder.
func (s speller) checkField(parent reflect.Type, key, value *yaml.Node) error {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	target, known := fieldType(parent, key.Value)
	switch {
	case key.Tag == "!!merge":
		return s.checkSection(section{value, parent})
	case strings.IndexAny(key.Value, "0123456789") == 0:
		return fmt.Errorf("line %d: the comma before %q ends a value: write numbers without commas",
			key.Line, key.Value)
	case !known:
		return nil
	case target.Kind() == reflect.Struct:
		return s.checkSection(section{value, target})
	}
	if err := s.checkValue(key.Value, target, value); err != nil {
		return fmt.Errorf("line %d: %s: %w", key.Line, key.Value, err)
	}
	return nil
}

func (s speller) checkValue(name string, target reflect.Type, value *yaml.Node) error {
	if value.Tag == "!!null" {
		if name == "state" && value.Value == "~" {
			return errors.New("YAML reads ~ alone as no folder: write ~/ for the home folder, or remove the line")
		}
		return nil
	}
	switch target {
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return cmp.Or(checkCount(value.Value), checkUnquoted(value))
	case reflect.TypeFor[Size]():
		return new(Size).UnmarshalText([]byte(value.Value))
	case reflect.TypeFor[float64]():
		if !s.isJSON {
			return cmp.Or(CheckNumber(value.Value), checkUnquoted(value))
		}
	case reflect.TypeFor[time.Duration]():
		if !s.isJSON {
			return checkDuration(value.Value)
		}
	}
	return nil
}

func checkUnquoted(number *yaml.Node) error {
	if number.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return fmt.Errorf("%q is text: write a number without quotes", number.Value)
	}
	return nil
}

func fieldType(parent reflect.Type, name string) (reflect.Type, bool) {
	for field := range parent.Fields() {
		if field.Tag.Get("yaml") == name {
			return field.Type, true
		}
	}
	return nil, false
}
