package policyfile_test

import (
	"crypto/x509/pkix"
	"testing"

	"github.com/argos/argos/internal/attest/policyfile"
)

func TestRootsNameIsNoNote(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Root; confirmed by code", `Root\; confirmed by code`, `Root\`} {
		m := policyfile.Machine{CertifiedBy: pkix.Name{CommonName: name}.String()}
		if m.Noted(policyfile.NoteCode) {
			t.Errorf("%s passes as a note", m.CertifiedBy)
		}
		m.AddNote(policyfile.NoteCode)
		if !m.Noted(policyfile.NoteCode) {
			t.Errorf("%s has lost its note", m.CertifiedBy)
		}
	}
}
