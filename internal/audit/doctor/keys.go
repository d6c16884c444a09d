package doctor

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

// timedQuotes is how many quotes the median time is taken from.
const timedQuotes = 5

// checkKeys does what the monitor and enrolment will do.
func (r *Report) checkKeys(o Options) (usable, certified bool) {
	t, err := tpm.Open(o.TPM)
	if err != nil {
		r.add("TPM", Failure, causeOfOpenError(err), "%v", err)
		return false, false
	}
	defer t.Close()

	if !r.checkQuotes(t) {
		return false, false
	}
	id, err := readIdentity(t)
	if err != nil {
		r.add("EK", Failure, NoCause, "%v", err)
		return false, false
	}
	for i := range id.EKs {
		if r.checkEK(id, i, o) {
			certified = true
		}
	}
	if len(id.Protected) > 0 {
		r.add("EK certificate", Warning, ProtectedIndex,
			"the TPM holds NV indexes %#x, which may be behind a password and were not read", id.Protected)
	} else if !certified {
		r.add("EK certificate", Warning, NoCertificate, "there is none that counts")
	}
	return true, certified
}

func causeOfOpenError(err error) Cause {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return TPMMissing
	case errors.Is(err, fs.ErrPermission):
		return TPMDenied
	}
	return NoCause
}

func (r *Report) checkQuotes(t *tpm.TPM) (works bool) {
	var times []time.Duration
	for range timedQuotes {
		start := time.Now()
		// A batch of no exchanges vouches for nothing.
		if _, err := t.Quote(transcript.Head{}); err != nil {
			r.add("quote", Failure, NoCause, "%v", err)
			return false
		}
		times = append(times, time.Since(start))
	}

	slices.Sort(times)
	median := times[len(times)/2].Round(10 * time.Microsecond)
	if median > time.Second {
		r.add("quote", Warning, SlowQuote, "takes %v", median)
	} else {
		r.add("quote", OK, NoCause, "takes %v, and one serves a whole batch", median)
	}
	return true
}

func readIdentity(t *tpm.TPM) (*tpmid.Identity, error) {
	data, err := t.Identity()
	if err != nil {
		return nil, err
	}
	return tpmid.Parse(data)
}

// checkEK gives a certificate the benefit of the doubt when there are no roots.
func (r *Report) checkEK(id *tpmid.Identity, i int, o Options) (certified bool) {
	fingerprint, err := id.EKs[i].Fingerprint()
	if err != nil {
		r.add("EK", Warning, NoCause, "%v", err)
		return false
	}

	trust := enroll.Options{Roots: o.Roots, Certificates: o.Certificates, Now: o.Now}
	certificate, root, err := enroll.Certify(id, i, trust)
	switch {
	case err == nil:
		r.add("EK", OK, NoCause, "%v: %s, certified under %s", fingerprint, describeTPM(certificate), root)
		return true
	case errors.Is(err, enroll.ErrNoCertificate) && len(id.Protected) > 0:
		r.add("EK", OK, NoCause, "%v: any certificate could not be read", fingerprint)
		return false
	case errors.Is(err, enroll.ErrNoCertificate):
		r.add("EK", OK, NoCause, "%v: no certificate", fingerprint)
		return false
	case len(o.Roots) == 0 && errors.Is(err, ekcert.ErrUntrusted):
		r.add("EK", OK, NoRoots, "%v: %s, with a certificate from %s",
			fingerprint, describeTPM(certificate), certificate.Issuer)
		return true
	}
	r.add("EK", Warning, NoCause, "%v: %v", fingerprint, err)
	return false
}

func describeTPM(certificate *ekcert.Certificate) string {
	if certificate.Kind() == policyfile.Chip {
		return "chip by " + certificate.Manufacturer
	}
	return certificate.Kind() + " TPM by " + certificate.Manufacturer
}
