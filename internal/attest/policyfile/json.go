package policyfile

import (
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// The JSON form of a policy is YAML that needs no YAML parser. It is JSON but for
// two kinds of member name, which have no quotes and start a line:
//
//   - A PCR's index, since the YAML library reads no quoted key as a number.
//   - auditor, since [Read] looks for its line, in every release. Nothing may
//     follow the key on that line, so the next comma starts the next line.
//
// It is not indented, which keeps a machine's entry smaller than in block style.

// entryDepth is that of the lists of references, machines and datasets. Down to
// there, each element has its own line.
const entryDepth = 1

// signedText returns the policy's JSON form, or block style if it has none.
func (d *Document) signedText() (string, error) {
	var tree yaml.Node
	if err := tree.Encode(d); err != nil {
		return "", err
	}
	if hasBinary(&tree) || strings.Contains(quoteJSON(d.Auditor), `\`) {
		text, err := d.Marshal()
		return string(text), err
	}

	var out strings.Builder
	writeJSON(&out, &tree, 0)
	return out.String() + "\n", nil
}

// hasBinary finds a string that is not UTF-8.
func hasBinary(node *yaml.Node) bool {
	for _, child := range node.Content {
		if hasBinary(child) {
			return true
		}
	}
	return node.ShortTag() == "!!binary"
}

func writeJSON(out *strings.Builder, node *yaml.Node, depth int) {
	switch node.ShortTag() {
	case "!!map":
		writeObject(out, node.Content, depth)
	case "!!seq":
		writeArray(out, node.Content, depth)
	case "!!int", "!!bool":
		out.WriteString(node.Value)
	default:
		out.WriteString(quoteJSON(node.Value))
	}
}

func writeArray(out *strings.Builder, elements []*yaml.Node, depth int) {
	out.WriteString("[")
	for i, element := range elements {
		if i > 0 {
			out.WriteString(comma(depth))
		}
		writeJSON(out, element, depth+1)
	}
	out.WriteString("]")
}

// writeObject takes keys and values that alternate.
func writeObject(out *strings.Builder, members []*yaml.Node, depth int) {
	out.WriteString("{")
	separator := ""
	for i := 0; i < len(members); i += 2 {
		key, value := members[i], members[i+1]
		isAuditor := depth == 0 && key.Value == "auditor"
		if isAuditor || key.ShortTag() == "!!int" {
			out.WriteString(strings.TrimSpace(separator) + "\n" + key.Value + ": ")
		} else {
			out.WriteString(separator + quoteJSON(key.Value) + ":")
		}
		writeJSON(out, value, depth+1)

		separator = comma(depth)
		if isAuditor {
			separator = "\n,"
		}
	}
	out.WriteString("}")
}

func comma(depth int) string {
	if depth <= entryDepth {
		return ",\n"
	}
	return ","
}

// quoteJSON writes a string that JSON and YAML read alike. Package json would leave
// characters that YAML refuses, or reads as line breaks.
func quoteJSON(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case unicode.IsControl(r) || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r) // YAML has no surrogate pairs
		}
	}
	out.WriteByte('"')
	return out.String()
}
