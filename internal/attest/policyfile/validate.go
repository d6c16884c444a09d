package policyfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/transcript"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:+-]{0,127}$`)

// Validate checks everything that does not depend on the date.
func (d *Document) Validate() error {
	if d.HasExceptions() && d.Version != ExceptionsVersion {
		return fmt.Errorf("a policy with allowed-events, ek-given or early-dma needs the line `version: %d`",
			ExceptionsVersion)
	}
	if d.Version != Version && d.Version != ExceptionsVersion {
		return fmt.Errorf("the policy needs the line `version: %d`", Version)
	}
	if !slices.Contains(Levels, d.Level) {
		return fmt.Errorf("level is %q, and must be one of %s", d.Level, strings.Join(Levels, ", "))
	}

	references := map[string]bool{}
	for i := range d.References {
		r := &d.References[i]
		if err := r.validate(references); err != nil {
			return fmt.Errorf("reference %q: %w", r.Name, err)
		}
		if r.isTwin() && d.TwinOf(r) == nil {
			return fmt.Errorf("reference %q accepts an image that is gone or renamed: remove this twin too", r.Name)
		}
	}
	if err := validateMachines(d.Machines, references); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(d.Datasets)) {
		if err := d.Datasets[name].validate(name); err != nil {
			return fmt.Errorf("dataset %q: %w", name, err)
		}
	}
	return nil
}

func validateMachines(machines []Machine, references map[string]bool) error {
	names := maps.Clone(references) // a machine may not share a reference's name
	owners := map[string]string{}   // of each AK
	for i := range machines {
		m := &machines[i]
		if err := m.validate(names, references); err != nil {
			return fmt.Errorf("machine %q: %w", m.Name, err)
		}
		if other, taken := owners[string(m.AK)]; taken {
			return fmt.Errorf("machines %q and %q have the same ak", other, m.Name)
		}
		owners[string(m.AK)] = m.Name
	}
	return nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("a name is 1 to 128 ASCII letters, digits and ._:+-, and starts with a letter or digit")
	}
	return nil
}

// claim checks a name, and adds it to those taken.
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

func (p Pin) validate(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if (p.Commitment == nil) == (p.Publisher == "") {
		return errors.New("give either commitment or publisher")
	}
	if p.Publisher != "" {
		_, err := publication.ParseKey(p.Publisher)
		return err
	}
	return nil
}

// validate adds the reference's name to names.
func (r *Reference) validate(names map[string]bool) error {
	if err := claim(names, r.Name); err != nil {
		return err
	}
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
		if program.Application == "" || program.Digest == (transcript.Digest{}) {
			return errors.New("each program needs an application and a digest")
		}
	}
	return r.Validity.validate()
}

// validate adds the machine's name to names.
func (m *Machine) validate(names, references map[string]bool) error {
	if err := claim(names, m.Name); err != nil {
		return err
	}
	if _, err := quote.ParseKey(m.AK); err != nil {
		return fmt.Errorf("ak: %w", err)
	}
	if m.TPM != Chip && m.TPM != Virtual {
		return fmt.Errorf("tpm is %q, and must be %s or %s", m.TPM, Chip, Virtual)
	}
	if m.EKGiven && m.TPM != Virtual {
		return fmt.Errorf("with ek-given, tpm must be %s: only a certificate shows a chip", Virtual)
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
		if err := firmware.validate(); err != nil {
			return fmt.Errorf("firmware: %w", err)
		}
	}
	return m.Validity.validate()
}

func (f *Firmware) validate() error {
	if f.Bank != quote.SHA256 && f.Bank != quote.SHA1 {
		return errors.New("bank must be sha256 or sha1")
	}
	if len(f.BeforeImage) > 0 && (f.Bank != quote.SHA256 || len(f.BeforeImage) != f.Bank.Size()) {
		return errors.New("pcr4-before-image must be a value of the sha256 bank")
	}
	if len(f.PCRs) > 0 || len(f.BeforeImage) > 0 {
		if err := checkPCRs(f.PCRs, f.Bank, FirmwarePCRs); err != nil {
			return err
		}
	}
	return f.Validity.validate()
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
