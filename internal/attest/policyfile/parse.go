package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/data/publication"
)

// MaxSize bounds a policy. It has room for about 5,000 machines.
const MaxSize = 4 << 20

const maxFields, maxDatasets = 32, 4096

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:+-]{0,127}$`)
	unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongType    = regexp.MustCompile(`cannot unmarshal (.*) into \S+`)
)

// Parse reads and validates a policy that is not signed.
func Parse(data []byte) (*Document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("a policy may have at most %d MiB", MaxSize>>20)
	}
	var tree yaml.Node
	if err := firstOf(yaml.Unmarshal(data, &tree), checkFields(&tree, maxFields)); err != nil {
		return nil, err
	}
	var doc Document
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(&doc)
	var mismatch *yaml.TypeError
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the policy is empty: make one with `argos policy init`")
	case doc.Version > Version:
		return nil, fmt.Errorf("the policy has version %d, and this release reads version %d", doc.Version, Version)
	case errors.As(err, &mismatch):
		text := unknownField.ReplaceAllString(mismatch.Errors[0], `unknown field "$1"`)
		return nil, errors.New(wrongType.ReplaceAllString(text, "$1 does not belong here"))
	case err != nil:
		return nil, err
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return nil, errors.New("the policy goes on after a --- line, and must be one YAML document")
	}
	return &doc, doc.Validate()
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
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			switch key := node.Content[i-1]; {
			case seen[key.Value]:
				return fmt.Errorf("line %d: %.80q is already defined", key.Line, key.Value)
			case child.ShortTag() == "!!null" && slices.Contains([]string{"revoked", "expires", "not-before"}, key.Value):
				return fmt.Errorf("line %d: %s has no value", key.Line, key.Value)
			case key.Value == "datasets":
				childLimit = maxDatasets
			}
			seen[node.Content[i-1].Value] = true
		}
		if err := checkFields(child, childLimit); err != nil {
			return err
		}
	}
	return nil
}

// Marshal writes the policy without comments.
func (d *Document) Marshal() ([]byte, error) { return Encode(d) }

// Encode writes a document or its syntax tree in the policy's style.
func Encode[T *Document | *yaml.Node](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return out.Bytes(), err
}

// Validate checks everything that does not depend on the date.
func (d *Document) Validate() error {
	if d.Version != Version {
		return fmt.Errorf("the policy needs the line `version: %d`", Version)
	}
	if !slices.Contains(Levels, d.Level) {
		return fmt.Errorf("level is %q, and must be one of %s", d.Level, strings.Join(Levels, ", "))
	}
	references := map[string]bool{}
	for i := range d.References {
		r := &d.References[i]
		if err := firstOf(claim(references, r.Name), r.validate(), r.Validity.validate()); err != nil {
			return fmt.Errorf("reference %q: %w", r.Name, err)
		}
	}
	names, keys := maps.Clone(references), map[string]string{}
	for i := range d.Machines {
		m := &d.Machines[i]
		if err := firstOf(claim(names, m.Name), m.validate(references), m.Validity.validate()); err != nil {
			return fmt.Errorf("machine %q: %w", m.Name, err)
		}
		if other, taken := keys[string(m.AK)]; taken {
			return fmt.Errorf("machines %q and %q have the same ak", other, m.Name)
		}
		keys[string(m.AK)] = m.Name
	}
	for _, name := range slices.Sorted(maps.Keys(d.Datasets)) {
		if err := firstOf(checkName(name), d.Datasets[name].validate()); err != nil {
			return fmt.Errorf("dataset %q: %w", name, err)
		}
	}
	return nil
}

func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("a name is 1 to 128 ASCII letters, digits and ._:+-, and starts with a letter or digit")
	}
	return nil
}

func claim(taken map[string]bool, name string) error {
	if taken[name] {
		return errors.New("the name is used twice")
	}
	taken[name] = true
	return checkName(name)
}

func (v Validity) validate() error {
	if !v.NotBefore.IsZero() && !v.Expires.IsZero() && v.Expires.Time().Before(v.NotBefore.Time()) {
		return fmt.Errorf("it expires on %v, before it begins on %v", v.Expires, v.NotBefore)
	}
	return nil
}

func (p Pin) validate() error {
	if (p.Commitment == nil) == (p.Publisher == "") {
		return errors.New("give either commitment or publisher")
	}
	if p.Publisher != "" {
		_, err := publication.ParseKey(p.Publisher)
		return err
	}
	return nil
}

func (r *Reference) validate() error {
	if (r.Monitor == nil) == (r.Image == nil) {
		return errors.New("give either monitor or image")
	}
	if r.Image != nil {
		if len(r.Image.Applications) == 0 {
			return errors.New("the image lists no applications")
		}
		if err := checkPCRs(r.Image.PCRs, quote.SHA256, ImagePCRs); err != nil {
			return err
		}
	}
	if len(r.Programs) == 0 {
		return errors.New("it lists no programs")
	}
	for _, program := range r.Programs {
		if program.Application == "" || program.Digest == [32]byte{} {
			return errors.New("each program needs an application and a digest")
		}
	}
	return nil
}

func (m *Machine) validate(references map[string]bool) error {
	if _, err := quote.ParseKey(m.AK); err != nil {
		return fmt.Errorf("ak: %w", err)
	}
	if m.TPM != Chip && m.TPM != Virtual {
		return fmt.Errorf("tpm is %q, and must be %s or %s", m.TPM, Chip, Virtual)
	}
	for _, name := range m.References {
		if !references[name] {
			return fmt.Errorf("there is no reference %q", name)
		}
	}
	if len(m.Firmware) == 0 {
		return errors.New("it lists no firmware: enrol it with `argos enroll`")
	}
	for _, firmware := range m.Firmware {
		if err := firstOf(firmware.validate(), firmware.Validity.validate()); err != nil {
			return fmt.Errorf("firmware: %w", err)
		}
	}
	return nil
}

func (f *Firmware) validate() error {
	if f.Bank != quote.SHA256 && f.Bank != quote.SHA1 {
		return errors.New("bank must be sha256 or sha1")
	}
	if len(f.BeforeImage) > 0 && (f.Bank != quote.SHA256 || len(f.BeforeImage) != f.Bank.Size()) {
		return errors.New("pcr4-before-image must be a value of the sha256 bank")
	}
	if len(f.PCRs) == 0 && len(f.BeforeImage) == 0 {
		return nil
	}
	return checkPCRs(f.PCRs, f.Bank, FirmwarePCRs)
}

func checkPCRs(pcrs map[uint8]Hex, bank quote.Bank, want []uint8) error {
	if !slices.Equal(slices.Sorted(maps.Keys(pcrs)), want) {
		return fmt.Errorf("pcrs must list exactly %d", want)
	}
	for _, index := range want {
		if len(pcrs[index]) != bank.Size() {
			return fmt.Errorf("PCR %d has %d bytes, not %d", index, len(pcrs[index]), bank.Size())
		}
		if (index == 0 || index == 4) && Initial(pcrs[index]) {
			return fmt.Errorf("PCR %d has its initial value, which shows only that nothing was measured", index)
		}
	}
	return nil
}
