package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSize bounds a policy. It has room for about 5,000 machines.
const MaxSize = 4 << 20

// The most entries that one mapping may have.
const (
	maxFields   = 32
	maxDatasets = 4096
)

// The YAML library's complaints, which name Go types.
var (
	unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongType    = regexp.MustCompile(`cannot unmarshal (.*) into \S+`)
)

// Parse reads and validates a policy that is not signed.
func Parse(data []byte) (*Document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("a policy may have at most %d MiB", MaxSize>>20)
	}
	var tree yaml.Node
	if err := yaml.Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	if err := checkFields(&tree, maxFields); err != nil {
		return nil, err
	}

	doc, err := decode(data)
	if err != nil {
		return nil, err
	}
	doc.trimKeys()
	return doc, doc.Validate()
}

// trimKeys drops the line end that a key has when it is written as a YAML block.
func (d *Document) trimKeys() {
	d.Auditor = strings.TrimSpace(d.Auditor)
	for name, pin := range d.Datasets {
		pin.Publisher = strings.TrimSpace(pin.Publisher)
		d.Datasets[name] = pin
	}
}

// decode reads exactly one YAML document, with no unknown field. A newer version
// is reported first, since it explains any other fault.
func decode(data []byte) (*Document, error) {
	var doc Document
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(&doc)
	var mismatch *yaml.TypeError
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the policy is empty: make one with `argos policy init`")
	case doc.Version > ExceptionsVersion:
		return nil, fmt.Errorf("the policy has version %d, and this release reads versions up to %d",
			doc.Version, ExceptionsVersion)
	case errors.As(err, &mismatch):
		text := unknownField.ReplaceAllString(mismatch.Errors[0], `unknown field "$1"`)
		return nil, errors.New(wrongType.ReplaceAllString(text, "$1 does not belong here"))
	case err != nil:
		return nil, err
	}

	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("the policy goes on after a --- line, and must be one YAML document")
	}
	return &doc, nil
}

// checkFields refuses a field that was left blank where the default would
// accept more than its writer may have meant. It also bounds each mapping,
// which costs the YAML library the square of its size.
func checkFields(node *yaml.Node, limit int) error {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*limit {
		return fmt.Errorf("line %d: there are more than %d entries here", node.Line, limit)
	}

	seen := map[string]bool{}
	for i, child := range node.Content {
		childLimit := maxFields
		if node.Kind == yaml.MappingNode && i%2 == 1 { // keys and values alternate
			key := node.Content[i-1]
			if seen[key.Value] {
				return fmt.Errorf("line %d: %.80q is already defined", key.Line, key.Value)
			}
			seen[key.Value] = true
			if child.ShortTag() == "!!null" && needsValue(key.Value) {
				return fmt.Errorf("line %d: %s has no value", key.Line, key.Value)
			}
			if key.Value == "datasets" {
				childLimit = maxDatasets
			}
		}
		if err := checkFields(child, childLimit); err != nil {
			return err
		}
	}
	return nil
}

func needsValue(field string) bool {
	return field == "revoked" || field == "expires" || field == "not-before"
}

// Marshal writes the policy without comments.
func (d *Document) Marshal() ([]byte, error) { return Encode(d) }

// Encode writes a document or its syntax tree in the policy's style.
func Encode[T *Document | *yaml.Node](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
