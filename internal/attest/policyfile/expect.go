package policyfile

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
)

// MonitorPCR is where a monitor on an ordinary Linux records its own digest.
const MonitorPCR = 23

// The PCRs that a machine's firmware and an image account for. All five of the
// image's are needed: a replaced command line shows only in 9 and 12, and
// extra files on the boot partition in 9, 12 and 13.
var (
	FirmwarePCRs = []uint8{0, 2, 7}
	ImagePCRs    = []uint8{4, 9, 11, 12, 13}
)

// Initial reports whether a PCR was never extended. PCR 0 starts with the
// start-up locality, 0 to 4, in its last byte.
func Initial(value []byte) bool {
	if len(bytes.Trim(value, "\xff")) == 0 {
		return true
	}
	rest := bytes.TrimLeft(value, "\x00")
	return len(rest) == 0 || len(rest) == 1 && rest[0] <= 4
}

// A State is one way in which a machine may be running.
type State struct {
	Firmware  *Firmware
	Reference *Reference
	Level     string
	PCRs      []transcript.PCR // in the firmware's bank, ascending
}

// States lists every state of a machine, whatever its dates.
func (d *Document) States(m *Machine) []State {
	identified := m.Identified()
	var states []State
	for f := range m.Firmware {
		firmware := &m.Firmware[f]
		for r := range d.References {
			listed := &d.References[r]
			reference := d.governing(listed)
			if !mayRun(m, firmware, listed) && !mayRun(m, firmware, reference) {
				continue
			}
			states = append(states, State{
				Firmware:  firmware,
				Reference: reference,
				Level:     level(m, identified, firmware, reference),
				PCRs:      expect(firmware, listed),
			})
		}
	}
	return states
}

// governing returns the reference whose name, dates and programs count for r. For
// a twin that is its original, so that an edit by hand need not be made twice.
func (d *Document) governing(r *Reference) *Reference {
	if original := d.TwinOf(r); original != nil && !r.Revoked {
		return original
	}
	return r
}

func mayRun(m *Machine, f *Firmware, r *Reference) bool {
	if len(m.References) > 0 && !slices.Contains(m.References, r.Name) {
		return false
	}
	return r.Image == nil || f.Bank == quote.SHA256 // an image is predicted in that bank alone
}

func level(m *Machine, identified bool, f *Firmware, r *Reference) string {
	switch {
	case m.CertifiedBy == "":
		return Development
	case r.Image != nil && identified && len(f.BeforeImage) > 0:
		return Measured
	}
	return Host
}

// expect lists the PCRs of a reference running on a firmware.
func expect(f *Firmware, r *Reference) []transcript.PCR {
	var pcrs []transcript.PCR
	for index, value := range f.PCRs {
		pcrs = append(pcrs, transcript.PCR{Index: index, Value: value})
	}
	if r.Image == nil {
		pcrs = append(pcrs, transcript.PCR{Index: MonitorPCR, Value: expectMonitor(f.Bank, r.Monitor)})
	} else {
		for index := range r.Image.PCRs {
			pcrs = append(pcrs, transcript.PCR{Index: index, Value: expectImage(f, r.Image, index)})
		}
	}
	slices.SortFunc(pcrs, func(a, b transcript.PCR) int { return int(a.Index) - int(b.Index) })
	return pcrs
}

func expectMonitor(bank quote.Bank, monitor *transcript.Digest) []byte {
	size := bank.Size() // the SHA-1 bank takes the digest's first 20 bytes
	return bank.Sum(make([]byte, size), monitor[:size])
}

// expectImage gives one of an image's PCRs. PCR 4 continues from this firmware's
// own value, if enrolment found one.
func expectImage(f *Firmware, image *Image, index uint8) []byte {
	if index != 4 || len(f.BeforeImage) == 0 {
		return image.PCRs[index]
	}
	value := []byte(f.BeforeImage)
	for _, application := range image.Applications {
		value = f.Bank.Sum(value, application[:])
	}
	return value
}

// Differences lists the state's PCRs that the quoted ones lack or contradict.
func (s State) Differences(quoted []transcript.PCR) []transcript.PCR {
	return slices.DeleteFunc(slices.Clone(s.PCRs), func(want transcript.PCR) bool {
		return bytes.Equal(Value(quoted, want.Index), want.Value)
	})
}

// Value returns one PCR of a list, or nil.
func Value(pcrs []transcript.PCR, index uint8) []byte {
	for _, pcr := range pcrs {
		if pcr.Index == index {
			return pcr.Value
		}
	}
	return nil
}

// Runs reports whether the reference lets a launch speak for an application.
func (r *Reference) Runs(application string, launch transcript.Launch) bool {
	return slices.ContainsFunc(r.Programs, func(p Program) bool {
		return p.Application == application && p.Digest == launch.Program && slices.Equal(p.Args, launch.Args)
	})
}

// Matches reports whether the quoted PCRs show this firmware.
func (f *Firmware) Matches(quoted []transcript.PCR) bool {
	for index, value := range f.PCRs {
		if !bytes.Equal(Value(quoted, index), value) {
			return false
		}
	}
	return true
}

// SameBase reports whether two references have the same monitor or image.
func (r *Reference) SameBase(other *Reference) bool {
	return reflect.DeepEqual(r.Monitor, other.Monitor) && reflect.DeepEqual(r.Image, other.Image)
}
