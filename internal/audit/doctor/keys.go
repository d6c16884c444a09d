package doctor

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

// checkKeys does what the monitor and enrolment will do.
func (r *Report) checkKeys(o Options) (usable, certified bool) {
	t, err := tpm.Open(o.TPM)
	if err != nil {
		advice := ""
		switch {
		case errors.Is(err, fs.ErrNotExist):
			advice = "Turn the TPM 2.0 on in the firmware's settings, or name another with --tpm."
		case errors.Is(err, fs.ErrPermission):
			advice = "Run as root, or join the group that owns the device, usually tss."
		}
		r.add("TPM", Failure, advice, "%v", err)
		return false, false
	}
	defer t.Close()

	var times []time.Duration
	for range 5 {
		start := time.Now()
		if _, err := t.Quote(transcript.Head{}); err != nil { // a batch of no exchanges vouches for nothing
			r.add("quote", Failure, "", "%v", err)
			return false, false
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	if median := times[len(times)/2].Round(10 * time.Microsecond); median > time.Second {
		r.add("quote", Warning, "A query waits for up to two quotes. Look for a TPM firmware update.", "takes %v", median)
	} else {
		r.add("quote", OK, "", "takes %v, and one serves a whole batch", median)
	}

	data, err := t.Identity()
	var id *tpmid.Identity
	if err == nil {
		id, err = tpmid.Parse(data)
	}
	if err != nil {
		r.add("EK", Failure, "", "%v", err)
		return false, false
	}
	for i := range id.EKs {
		certified = r.checkEK(id, i, o) || certified
	}
	if !certified {
		r.add("EK certificate", Warning, "Get it and its intermediates from the TPM's maker, and give them with --ek-cert.", "there is none that counts")
	}
	return true, certified
}

func (r *Report) checkEK(id *tpmid.Identity, i int, o Options) (certified bool) {
	fingerprint, err := id.EKs[i].Fingerprint()
	if err != nil {
		r.add("EK", Warning, "", "%v", err)
		return false
	}
	certificate, root, err := enroll.Certify(id, i, enroll.Options{Roots: o.Roots, Certificates: o.Certificates, Now: o.Now})
	kind := "chip"
	if certificate != nil && certificate.Virtual() {
		kind = "virtual TPM"
	}
	switch {
	case err == nil:
		r.add("EK", OK, "", "%v: %s by %s, certified under %s", fingerprint, kind, certificate.Manufacturer, root)
	case errors.Is(err, enroll.ErrNoCertificate):
		r.add("EK", OK, "", "%v: no certificate", fingerprint)
	case len(o.Roots) == 0 && errors.Is(err, ekcert.ErrUntrusted):
		r.add("EK", OK, "Check its chain with --roots FILE.", "%v: %s by %s, with a certificate from %s", fingerprint, kind, certificate.Manufacturer, certificate.Issuer)
		return true
	default:
		r.add("EK", Warning, "", "%v: %v", fingerprint, err)
	}
	return err == nil
}
