package policyfile

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/quote"
)

// Under Secure Boot the firmware measures the image into PCR 4, and not the
// kernel inside it. A policy says so with a twin of each image's reference, whose
// only application is the image. That needs no new field, so every client reads
// it. The kernel is still pinned, by the image's own digest and by PCR 11.
const twinSuffix = "+secure-boot"

// TwinOf returns the reference whose Secure Boot twin r is, or nil.
func (d *Document) TwinOf(r *Reference) *Reference {
	if !r.isTwin() {
		return nil
	}
	original := d.reference(strings.TrimSuffix(r.Name, twinSuffix))
	if original == nil || !original.hasKernel() || original.Image.Applications[0] != r.Image.Applications[0] {
		return nil
	}
	return original
}

func (r *Reference) isTwin() bool {
	return strings.HasSuffix(r.Name, twinSuffix) && r.Image != nil && len(r.Image.Applications) == 1
}

func (r *Reference) hasKernel() bool { return r.Image != nil && len(r.Image.Applications) > 1 }

// SecureBoot reports whether the policy's images may be started under Secure Boot.
func (d *Document) SecureBoot() bool {
	return slices.ContainsFunc(d.References, func(r Reference) bool { return d.TwinOf(&r) != nil })
}

// AcceptSecureBoot gives every image a twin, and brings the twins that there are up to date.
func (d *Document) AcceptSecureBoot() {
	for _, original := range slices.Clone(d.References) {
		if !original.hasKernel() {
			continue
		}
		twin := original.twin()
		if old := d.reference(twin.Name); old != nil && d.TwinOf(old) != nil {
			twin.Revoked = twin.Revoked || old.Revoked
			*old = twin
		} else {
			d.References = append(d.References, twin)
		}

		for i := range d.Machines {
			m := &d.Machines[i]
			if slices.Contains(m.References, original.Name) && !slices.Contains(m.References, twin.Name) {
				m.References = append(slices.Clone(m.References), twin.Name)
			}
		}
	}
}

func (r *Reference) twin() Reference {
	image := *r.Image
	image.Applications = image.Applications[:1:1]
	image.PCRs = maps.Clone(image.PCRs)
	image.PCRs[4] = quote.SHA256.Sum(usualBeforeImage(), image.Applications[0][:])
	return Reference{Name: r.Name + twinSuffix, Image: &image, Programs: r.Programs, Validity: r.Validity}
}

// usualBeforeImage is PCR 4 after the boot option's action and a separator, as
// an image's listed value assumes.
func usualBeforeImage() []byte {
	value := make([]byte, sha256.Size)
	for _, event := range []string{"Calling EFI Application from Boot Option", "\x00\x00\x00\x00"} {
		value = quote.SHA256.Sum(value, quote.SHA256.Sum([]byte(event)))
	}
	return value
}
