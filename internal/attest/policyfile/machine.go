package policyfile

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/quote"
)

// A Note is a fact that version 1 has no field for. Notes follow the root's name
// in certified-by, which clients test only for being empty. None raises a level.
type Note string

// The notes.
const (
	// NoteFirmwareTPM marks a TPM inside a processor or its chipset.
	NoteFirmwareTPM Note = "firmware TPM"
	// NoteCode marks a machine whose current firmware a confirmation code covered.
	NoteCode Note = "confirmed by code"
)

const noteSeparator = "; "

// Noted reports whether the machine has a note.
func (m *Machine) Noted(note Note) bool {
	return slices.Contains(strings.Split(m.CertifiedBy, noteSeparator)[1:], string(note))
}

// AddNote does nothing for an uncertified machine, which a note would certify.
func (m *Machine) AddNote(note Note) {
	if m.CertifiedBy != "" && !m.Noted(note) {
		m.CertifiedBy += noteSeparator + string(note)
	}
}

// processorRoot finds firmware TPMs in policies that list them as chips.
var processorRoot = regexp.MustCompile(`\bIntel\b|\bPTT\b|\bODCA\b|\bAMD|Advanced Micro Devices|Qualcomm|Pluton`)

// Kind returns [Chip], [FirmwareTPM] or [Virtual].
func (m *Machine) Kind() string {
	if m.Noted(NoteFirmwareTPM) || m.TPM == Chip && processorRoot.MatchString(m.CertifiedBy) {
		return FirmwareTPM
	}
	return m.TPM
}

// Identified reports whether the machine's own fields allow level measured. Each
// of its firmwares that has a BeforeImage then reaches that level.
func (m *Machine) Identified() bool {
	return m.CertifiedBy != "" && m.EKConfirmed && !m.UsesSHA1()
}

// UsesSHA1 reports whether the AK signs with SHA-1, or has a SHA-1 name, which
// is all that credential activation binds.
func (m *Machine) UsesSHA1() bool {
	key, err := quote.ParseKey(m.AK)
	if err != nil {
		return false // such a machine is not valid
	}
	nameHash := quote.Bank(binary.BigEndian.Uint16(key.Name()))
	return key.Hash() == quote.SHA1 || nameHash == quote.SHA1
}

// HasExceptions reports whether the policy needs [ExceptionsVersion].
func (d *Document) HasExceptions() bool {
	allowsEvents := func(f Firmware) bool { return len(f.AllowedEvents) > 0 }
	for _, m := range d.Machines {
		if m.EKGiven || slices.ContainsFunc(m.Firmware, allowsEvents) {
			return true
		}
	}
	return slices.ContainsFunc(d.References, func(r Reference) bool { return r.Image != nil && r.Image.EarlyDMA })
}

// Normalize sets what follows from the rest of the policy: the lowest version
// that can hold it, and the entries from which a client that knows only
// version 1 comes to the same verdicts. Call it after any change.
func (d *Document) Normalize() {
	d.Version = Version
	if d.HasExceptions() {
		d.Version = ExceptionsVersion
	}
	if d.SecureBoot() {
		d.AcceptSecureBoot()
	}
	for i := range d.Machines {
		m := &d.Machines[i]
		if m.EKConfirmed && m.UsesSHA1() {
			m.EKConfirmed = false
		}
		if m.Kind() == FirmwareTPM {
			m.TPM = Virtual
			m.AddNote(NoteFirmwareTPM)
		}
	}
}
