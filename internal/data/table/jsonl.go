package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/argos/argos/internal/base/textfile"
)

var (
	jsonArrayStart  = regexp.MustCompile(`^\[\s*[{\[]`)
	jsonObjectStart = regexp.MustCompile(`^\{\s*["}]`)

	errNotObject = errors.New("want one JSON object on each line")
)

func isJSONArray(_ string, head []byte) bool { return jsonArrayStart.Match(head) }

func refuseJSONArray(r *Reader) error {
	return fmt.Errorf("%s is a JSON array: write one object a line, as jq -c '.[]' does", r.Name)
}

func isJSONLines(extension string, head []byte) bool {
	return jsonObjectStart.Match(head) || extension == ".jsonl"
}

// jsonRows reads the rows of a JSON Lines file.
type jsonRows struct {
	r       *Reader
	columns map[string]int  // by name
	awaited map[string]bool // chosen names that no object has had yet
	seenOn  []int           // the last line on which each column had a member

	members []member
	row     []string
}

// startJSON takes the columns from the objects in the sample and from the options.
func startJSON(r *Reader) error {
	names, err := sampleNames(r)
	if err != nil {
		return err
	}
	r.Names = names

	// A member may first appear beyond the sample, so in a long file a chosen
	// name is believed until the end.
	awaited := make(map[string]bool)
	long := r.r.Buffered() == sampleSize
	for _, name := range r.options.Columns {
		if _, err := r.Columns([]string{name}); err != nil && long {
			r.Names = append(r.Names, name)
			awaited[name] = true
		}
	}
	if len(r.Names) == 0 {
		return fmt.Errorf("%s has only empty objects", r.Name)
	}

	j := &jsonRows{
		r:       r,
		columns: make(map[string]int),
		awaited: awaited,
		seenOn:  make([]int, len(r.Names)),
		row:     make([]string, len(r.Names)),
	}
	for i, name := range r.Names {
		j.columns[name] = i
	}
	r.next = j.next
	return nil
}

// sampleNames returns the names of the members in the sample. Their order is
// that of the objects, or alphabetical if those disagree.
func sampleNames(r *Reader) ([]string, error) {
	var orders [][]string
	all := make(map[string]bool)
	line := r.line
	for text := range strings.Lines(string(r.Sample)) {
		line++
		text = textfile.TrimJoinedMark(text)
		if blank(text) {
			continue
		}
		members, err := appendMembers(nil, text)
		if err != nil {
			return nil, r.Errorf(line, "%w", err)
		}
		var order []string
		for _, m := range members {
			order = append(order, m.name)
			all[m.name] = true
		}
		orders = append(orders, order)
	}

	if len(orders) == 0 {
		return nil, nil
	}
	longest := slices.MaxFunc(orders, func(a, b []string) int { return len(a) - len(b) })
	for _, order := range orders {
		if !subsequence(order, longest) {
			return slices.Sorted(maps.Keys(all)), nil
		}
	}
	return longest, nil
}

func subsequence(part, whole []string) bool {
	for _, name := range whole {
		if len(part) > 0 && part[0] == name {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func (j *jsonRows) next() ([]string, error) {
	r := j.r
	text, err := j.readLine()
	if err != nil {
		return nil, err
	}
	j.members, err = appendMembers(j.members[:0], text)
	if err != nil {
		return nil, r.Errorf(r.line, "%w", err)
	}

	clear(j.row)
	var unlisted string
	for _, m := range j.members {
		i, ok := j.columns[m.name]
		if !ok {
			unlisted = m.name
			continue
		}
		if j.seenOn[i] == r.line {
			return nil, r.Errorf(r.line, "the member %.60q is repeated", m.name)
		}
		j.seenOn[i] = r.line
		j.row[i] = m.text
		delete(j.awaited, m.name)
	}
	if r.allColumns && unlisted != "" {
		return nil, r.Errorf(r.line, "the member %.60q %w", unlisted, ErrUnlistedMember)
	}
	return j.row, nil
}

// readLine returns the next line that is not blank. When there is none, a name
// that is still awaited is an error.
func (j *jsonRows) readLine() (string, error) {
	for {
		text, err := j.r.ReadLine()
		if errors.Is(err, io.EOF) && len(j.awaited) > 0 {
			return "", fmt.Errorf("%s has no column %q", j.r.Name, slices.Min(slices.Collect(maps.Keys(j.awaited))))
		}
		if err != nil {
			return "", err
		}
		if !blank(text) {
			return text, nil
		}
	}
}

type member struct{ name, text string }

// appendMembers appends an object's members in order, with any repeats.
// encoding/json judges the line. gjson only splits it, because encoding/json's
// maps lose the order and its Decoder is several times slower.
func appendMembers(members []member, line string) ([]member, error) {
	line = strings.Trim(line, " \t\r\n")
	if !strings.HasPrefix(line, "{") || !json.Valid([]byte(line)) {
		if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("%w: %w", errNotObject, err)
		}
		return nil, errNotObject
	}
	for name, value := range gjson.Parse(line).ForEach {
		members = append(members, member{name: strings.TrimSpace(jsonText(name.Raw)), text: jsonText(value.Raw)})
	}
	return members, nil
}

// jsonText returns a string's text, the empty text for null, and all else as
// compact JSON. It is given valid JSON, on which the calls below cannot fail.
func jsonText(value string) string {
	switch value[0] {
	case 'n':
		return ""
	case '"':
		if !strings.Contains(value, `\`) {
			return value[1 : len(value)-1]
		}
		var text string
		_ = json.Unmarshal([]byte(value), &text)
		return text
	case '{', '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, []byte(value))
		return compact.String()
	}
	return value
}
