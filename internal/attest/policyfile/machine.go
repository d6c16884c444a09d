package policyfile

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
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

const (
	noteSeparator = "; "
	ekNotePrefix  = "EK "
)

// escapes removes what a root's name has escaped, so that no part of it reads as a note.
var escapes = strings.NewReplacer(`\\`, "", `\;`, "")

func (m *Machine) notes() []string {
	return strings.Split(escapes.Replace(m.CertifiedBy), noteSeparator)[1:]
}

// Noted reports whether the machine has a note.
func (m *Machine) Noted(note Note) bool { return slices.Contains(m.notes(), string(note)) }

// AddNote does nothing for an uncertified machine, which a note would certify.
func (m *Machine) AddNote(note Note) {
	if m.CertifiedBy != "" && !m.Noted(note) {
		m.CertifiedBy += noteSeparator + string(note)
	}
}

// EKs returns the fingerprints by which the policy knows the machine's TPM.
func (m *Machine) EKs() []transcript.Digest {
	known := []transcript.Digest{m.EK}
	for _, note := range m.notes() {
		if fingerprint, err := transcript.ParseDigest(strings.TrimPrefix(note, ekNotePrefix)); err == nil {
			known = append(known, fingerprint)
		}
	}
	return known
}

// NoteEKs records the TPM's other EKs, lest it pass as a new TPM under one of them.
func (m *Machine) NoteEKs(fingerprints []transcript.Digest) {
	for _, fingerprint := range fingerprints {
		if fingerprint != m.EK {
			m.AddNote(Note(ekNotePrefix + fingerprint.String()))
		}
	}
}

// HasAnyEK reports whether the policy knows the machine's TPM by one of the fingerprints.
func (m *Machine) HasAnyEK(fingerprints []transcript.Digest) bool {
	return slices.ContainsFunc(m.EKs(), func(ek transcript.Digest) bool { return slices.Contains(fingerprints, ek) })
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
