package fhe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/fhe/internal/syntax"
)

// ParseCircuit reads a circuit file, which is YAML or JSON:
//
//	inputs:
//	  mass: {column: body_mass_g, type: integer, range: [0, 10000]}
//	values:
//	  kg: mass / 1000
//	outputs:
//	  average: mean(kg)
func ParseCircuit(file []byte) (Circuit, error) {
	var c Circuit
	if len(file) > maxCircuitSize {
		return c, fmt.Errorf("a circuit file can have %d bytes", maxCircuitSize)
	}
	root, err := decodeDocument(file)
	if err != nil {
		return c, err
	}
	if err := visitFields(root, c.decodeField); err != nil {
		return c, err
	}
	_, err = c.parse(syntax.Latest)
	return c, err
}

// decodeDocument returns the root of a file's only document.
func decodeDocument(file []byte) (*yaml.Node, error) {
	if json.Valid(file) {
		file = jsonString.ReplaceAllFunc(file, respell)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(file))

	var document yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the circuit file is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; indent with spaces, "+
			"and quote an expression that starts with a quote, a backquote or a bracket", err)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("the circuit file holds more than one document")
	}
	return document.Content[0], nil
}

func (c *Circuit) decodeField(key string, value *yaml.Node) (err error) {
	switch strings.ToLower(key) {
	case "version":
		if value.Value != "1" {
			return errors.New("this release reads circuit files of version 1")
		}
	case "precision":
		return decodeNumber(value, &c.Precision)
	case "table":
		return value.Decode(&c.Table)
	case "inputs":
		return visitFields(value, func(name string, value *yaml.Node) error {
			in, err := decodeInput(name, value)
			c.Inputs = append(c.Inputs, in)
			return err
		})
	case "values":
		c.Values, err = decodeDefinitions(value)
	case "outputs":
		c.Outputs, err = decodeDefinitions(value)
	default:
		return fmt.Errorf("%.40q is none of version, precision, table, inputs, values and outputs", key)
	}
	return err
}

// decodeNumber also takes a number in quotes.
func decodeNumber[T int | float64](node *yaml.Node, number *T) error {
	unquoted := yaml.Node{Kind: node.Kind, Value: strings.TrimSpace(node.Value)}
	if node.Kind != yaml.ScalarNode || unquoted.Decode(number) != nil {
		return fmt.Errorf("expected a number such as 2 or 1e-6, not %.40q", node.Value)
	}
	return nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// respell writes a JSON string without the escapes that the YAML reader lacks: "\/", as
// PHP writes a division, and surrogate pairs.
func respell(literal []byte) []byte {
	var text string
	_ = json.Unmarshal(literal, &text) // it is from a valid document
	return strconv.AppendQuote(nil, text)
}

type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// visitFields visits a mapping in order, and gives an error the line of the innermost
// field. Null is an empty mapping.
func visitFields(mapping *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode && mapping.Tag != "!!null" {
		return &lineError{mapping.Line, errors.New(`expected lines of "name: value"`)}
	}
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if value.Kind == yaml.AliasNode {
			return &lineError{key.Line, errors.New("aliases are not supported; give the value a name")}
		}
		if seen[key.Value] {
			return &lineError{key.Line, fmt.Errorf("%.60q appears twice", key.Value)}
		}
		seen[key.Value] = true

		err := visit(key.Value, value)
		if _, located := errors.AsType[*lineError](err); located {
			return err
		}
		if err != nil {
			return &lineError{key.Line, err}
		}
	}
	return nil
}

// texts returns a scalar or a sequence of scalars as written, so numbers keep their digits.
func texts(node *yaml.Node) ([]string, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var out []string
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || item.Value == "" {
			return nil, errors.New("expected a value or a list of values")
		}
		out = append(out, item.Value)
	}
	return out, nil
}

func decodeInput(name string, mapping *yaml.Node) (Input, error) {
	in := Input{Name: name}
	if strings.Contains(name, "..") {
		in = Input{Columns: []string{name}}
	}
	whole := false // "decimals: 0", which an Input cannot tell from no decimals at all
	err := visitFields(mapping, func(key string, value *yaml.Node) error {
		items, err := texts(value)
		switch strings.ToLower(key) {
		case "column", "columns":
			in.Columns = items
		case "range":
			in.Range = strings.Join(items, ":")
		case "type":
			in.Type = strings.ToLower(strings.Join(items, ","))
		case "decimals":
			err = decodeNumber(value, &in.Decimals)
			whole = in.Decimals == 0
		default:
			return fmt.Errorf("%.40q is none of column, columns, type, range and decimals", key)
		}
		return err
	})
	if whole {
		in.Type = "integer"
	}
	if err != nil {
		return in, err
	}
	_, err = in.parse()
	return in, err
}

func decodeDefinitions(mapping *yaml.Node) (definitions []string, err error) {
	err = visitFields(mapping, func(name string, value *yaml.Node) error {
		items, err := texts(value)
		if err != nil {
			return err
		}
		text := strings.Join(items, ", ")
		if value.Kind == yaml.SequenceNode {
			text = "[" + text + "]"
		}
		if _, err := syntax.Parse(text); err != nil {
			return err
		}
		definitions = append(definitions, syntax.Quote(name)+" = "+strings.TrimSpace(text))
		return nil
	})
	return definitions, err
}
