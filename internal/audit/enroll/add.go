package enroll

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
)

// AddTo adds the machines to a policy.
func (r *Report) AddTo(doc *policyfile.Document) error {
	for _, found := range r.Machines {
		if _, err := found.addTo(doc, r.now); err != nil {
			return err
		}
	}
	return nil
}

// addTo enrols the machine, or brings its entry up to date, and returns that entry.
func (f Found) addTo(doc *policyfile.Document, now time.Time) (*policyfile.Machine, error) {
	if err := f.checkNotRevoked(doc); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(doc.Machines, func(m policyfile.Machine) bool { return m.Key() == f.Machine.Key() })
	old := policyfile.Machine{Name: fmt.Sprintf("tpm-%.8s", f.Machine.Key()), AK: f.Machine.AK}
	if at >= 0 {
		old = doc.Machines[at]
	}
	entry := f.update(old, now)

	current := f.Machine.Firmware[0]
	measured := entry.Identified() && len(current.BeforeImage) > 0
	unchanged := old.Identified() && slices.ContainsFunc(old.Firmware, inForce(current, now))
	if known := slices.IndexFunc(doc.Machines, f.sameTPM); known >= 0 && measured && !unchanged && f.code == nil {
		return nil, refusal("the policy already has this TPM as machine %s: %w", doc.Machines[known].Name, ErrNeedsCode)
	}
	if measured && (f.code != nil || old.Noted(policyfile.NoteCode)) {
		entry.AddNote(policyfile.NoteCode)
	}

	if at < 0 {
		at = len(doc.Machines)
		doc.Machines = append(doc.Machines, entry)
	} else {
		doc.Machines[at] = entry
	}
	if f.kernelless {
		doc.AcceptSecureBoot()
	}
	doc.Normalize()
	return &doc.Machines[at], nil
}

// sameTPM reports whether an entry is of this TPM, under any attestation key.
func (f Found) sameTPM(m policyfile.Machine) bool {
	return m.Key() == f.Machine.Key() || m.HasAnyEK(f.eks)
}

// checkNotRevoked knows firmware by PCR 0 alone. The operator can change the
// other PCRs at will, with a setting, a card or another way of booting.
func (f Found) checkNotRevoked(doc *policyfile.Document) error {
	current := f.Machine.Firmware[0]
	revokes := func(old policyfile.Firmware) bool {
		return old.Revoked && old.Bank == current.Bank && bytes.Equal(old.PCRs[0], current.PCRs[0])
	}
	for _, known := range doc.Machines {
		if f.sameTPM(known) && slices.ContainsFunc(known.Firmware, revokes) {
			return refusal("the policy revokes the firmware that machine %s is running", known.Name)
		}
	}
	return nil
}

// update returns a machine's entry with what was found.
func (f Found) update(old policyfile.Machine, now time.Time) policyfile.Machine {
	entry := old
	entry.Name = cmp.Or(f.Machine.Name, old.Name)
	if !old.EKConfirmed { // or the server could make the policy forget the EK that the auditor saw
		entry.EK = f.Machine.EK
	}
	entry.TPM = f.Machine.TPM
	entry.CertifiedBy = f.Machine.CertifiedBy
	entry.EKGiven = f.Machine.EKGiven
	entry.EKConfirmed = old.EKConfirmed || f.Machine.EKConfirmed
	entry.Firmware = withFirmware(old.Firmware, f.Machine.Firmware[0], now)
	if old.EKConfirmed {
		entry.NoteEKs(append(old.EKs(), f.Machine.EK))
	}
	if f.code != nil {
		entry.NoteEKs(f.eks)
	}

	// The machine's fields raise all its firmware at once. So firmware from
	// before it was identified loses the one field that lets it be raised.
	if entry.Identified() && !old.Identified() {
		for i := range entry.Firmware {
			if earlier := &entry.Firmware[i]; !inForce(f.Machine.Firmware[0], now)(*earlier) && !earlier.Revoked {
				earlier.BeforeImage = nil
			}
		}
	}
	return entry
}

// withFirmware returns a machine's list with current in force. Earlier firmware
// expires, and stays for checking old receipts.
func withFirmware(list []policyfile.Firmware, current policyfile.Firmware, now time.Time) []policyfile.Firmware {
	list = slices.Clone(list)
	for i := range list {
		old := &list[i]
		if sameBoot(*old, current) {
			old.AllowedEvents = current.AllowedEvents
		} else if old.Active(now) {
			old.Expires = policyfile.At(now)
		}
	}
	if !slices.ContainsFunc(list, inForce(current, now)) {
		list = append(list, current)
	}
	return list
}

func sameBoot(a, b policyfile.Firmware) bool {
	return a.Bank == b.Bank && reflect.DeepEqual(a.PCRs, b.PCRs) && bytes.Equal(a.BeforeImage, b.BeforeImage)
}

// inForce returns the test for an entry that accepts current now.
func inForce(current policyfile.Firmware, now time.Time) func(policyfile.Firmware) bool {
	return func(f policyfile.Firmware) bool { return f.Active(now) && sameBoot(f, current) }
}
