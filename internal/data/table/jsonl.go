package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type member struct{ name, text string }

// startJSON takes the columns from the objects in the sample and from the
// options. Their order is that of the objects, or alphabetical if those disagree.
func (r *Reader) startJSON() error {
	var orders [][]string
	index := make(map[string]int)
	line := r.line
	for text := range strings.Lines(string(r.Sample)) {
		if line++; blank(text) {
			continue
		}
		members, err := parseObject(nil, strings.TrimPrefix(text, "\uFEFF"))
		if err != nil {
			return r.Errorf(line, "%w", err)
		}
		var order []string
		for _, m := range members {
			order, index[m.name] = append(order, m.name), 0
		}
		orders = append(orders, order)
	}
	r.Names = slices.MaxFunc(orders, func(a, b []string) int { return len(a) - len(b) })
	if slices.ContainsFunc(orders, func(order []string) bool { return !subsequence(order, r.Names) }) {
		r.Names = nil
		for name := range index {
			r.Names = append(r.Names, name)
		}
		slices.Sort(r.Names)
	}
	// A member may first appear beyond the sample, so in a long file a chosen
	// name is believed until the end.
	awaited := make(map[string]bool)
	for _, name := range r.options.Columns {
		if _, err := r.Columns([]string{name}); err != nil && r.r.Buffered() == sampleSize {
			r.Names, awaited[name] = append(r.Names, name), true
		}
	}
	if len(r.Names) == 0 {
		return fmt.Errorf("%s has only empty objects", r.Name)
	}
	for i, name := range r.Names {
		index[name] = i
	}

	var members []member
	var unlisted string
	row, seenOn := make([]string, len(r.Names)), make([]int, len(r.Names))
	r.unlisted = func() error {
		if unlisted == "" {
			return nil
		}
		return r.Errorf(r.line, "the member %.60q is not in the first objects: list the members to use with --columns", unlisted)
	}
	r.next = func() ([]string, error) {
		text, err := r.ReadLine()
		for err == nil && blank(text) {
			text, err = r.ReadLine()
		}
		if err != nil {
			for name := range awaited {
				return nil, fmt.Errorf("%s has no column %q", r.Name, name)
			}
			return nil, err
		}
		if members, err = parseObject(members[:0], text); err != nil {
			return nil, r.Errorf(r.line, "%w", err)
		}
		clear(row)
		for _, m := range members {
			i, ok := index[m.name]
			if !ok {
				unlisted = m.name
				continue
			}
			if seenOn[i] == r.line {
				return nil, r.Errorf(r.line, "the member %.60q is repeated", m.name)
			}
			row[i], seenOn[i] = m.text, r.line
			delete(awaited, m.name)
		}
		return row, nil
	}
	return nil
}

func subsequence(part, whole []string) bool {
	for _, name := range whole {
		if len(part) > 0 && part[0] == name {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// parseObject appends an object's members in order, which encoding/json's maps
// lose. A string gives its text, null the empty text, and all else compact JSON.
func parseObject(members []member, line string) ([]member, error) {
	line = strings.Trim(line, " \t\r\n")
	if !strings.HasPrefix(line, "{") || !json.Valid([]byte(line)) {
		if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("want one JSON object on each line: %w", err)
		}
		return nil, errors.New("want one JSON object on each line")
	}
	for rest := line[1:]; strings.TrimSpace(rest) != "" && strings.TrimSpace(rest) != "}"; {
		var name, value string
		name, rest = cutJSON(rest)
		value, rest = cutJSON(rest)
		members = append(members, member{strings.TrimSpace(jsonText(name)), jsonText(value)})
	}
	return members, nil
}

// cutJSON cuts one value, and the punctuation after it, from the inside of a
// valid object.
func cutJSON(s string) (value, rest string) {
	depth, quoted := 0, false
	for i := 0; ; i++ {
		switch c := s[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && (c == ':' || c == ',' || c == '}'):
			return strings.TrimSpace(s[:i]), s[i+1:]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}

// jsonText is given valid JSON, on which the calls below cannot fail.
func jsonText(value string) (text string) {
	switch value[0] {
	case 'n':
		return ""
	case '"':
		if !strings.Contains(value, `\`) {
			return value[1 : len(value)-1]
		}
		_ = json.Unmarshal([]byte(value), &text)
		return text
	case '{', '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, []byte(value))
		return compact.String()
	}
	return value
}
