package doctor

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/trusted/tpmlink"
	"github.com/argos/argos/transcript"
)

// Bits of TPMA_PERMANENT.
const (
	endorsementAuthSet = 1 << 1
	inLockout          = 1 << 9
)

// checkState reads the TPM's settings, and reports whether the firmware
// measures as the appliance needs. checkKeys has already reported a TPM that
// cannot be reached.
func (r *Report) checkState(o Options) (measures bool) {
	link, err := tpmlink.Open(o.TPM)
	if err != nil {
		return false
	}
	defer link.Close()
	banks, err := link.Banks()
	if err != nil {
		return false
	}
	r.checkProperties(link)
	names := make([]string, len(banks))
	for i, bank := range banks {
		names[i] = quote.Bank(bank).String()
	}
	if !slices.Contains(banks, tpm2.TPMAlgSHA256) {
		r.add("PCR banks", Warning, "Turn the SHA-256 bank on in the firmware's settings. SHA-1 needs allow-sha1 in the policy, and cannot reach level measured.",
			"only %s", strings.Join(names, ", "))
		return false
	}
	r.add("PCR banks", OK, "", "%s", strings.Join(names, ", "))
	var pcrs []transcript.PCR
	for _, index := range []uint8{0, 2, 4, 7} {
		value, err := link.ReadPCR(tpm2.TPMAlgSHA256, uint(index))
		if err != nil {
			r.add("firmware", Warning, "", "%v", err)
			return false
		}
		pcrs = append(pcrs, transcript.PCR{Index: index, Value: value})
	}
	if policyfile.Initial(policyfile.Value(pcrs, 0)) || policyfile.Initial(policyfile.Value(pcrs, 4)) {
		r.add("firmware", Warning, "On a real machine, boot in UEFI mode with SHA-256 measurements on.", "has not measured into SHA-256 PCRs 0 and 4")
		r.add("event log", Warning, "", "not checked, since nothing was measured")
		return false
	}
	r.add("firmware", OK, "", "measures into the SHA-256 bank")
	return r.checkLog(o.EventLog, pcrs)
}

func (r *Report) checkProperties(link *tpmlink.Link) {
	values := map[tpm2.TPMPT]uint32{}
	for _, property := range []tpm2.TPMPT{tpm2.TPMPTManufacturer, tpm2.TPMPTFirmwareVersion1, tpm2.TPMPTPermanent, tpm2.TPMPTLockoutCounter, tpm2.TPMPTMaxAuthFail} {
		var err error
		if values[property], err = link.Property(property); err != nil {
			r.add("TPM", Warning, "", "%v", err)
			return
		}
	}
	maker := strings.Trim(string(binary.BigEndian.AppendUint32(nil, values[tpm2.TPMPTManufacturer])), "\x00 ")
	firmware := values[tpm2.TPMPTFirmwareVersion1]
	r.add("TPM", OK, "", "2.0, says that it is by %s with firmware %d.%d", maker, firmware>>16, firmware&0xffff)
	if values[tpm2.TPMPTPermanent]&endorsementAuthSet != 0 {
		r.add("endorsement", Failure, "Remove it with: tpm2_changeauth -c endorsement -p PASSWORD", "the hierarchy has a password")
	}
	failures, limit := values[tpm2.TPMPTLockoutCounter], values[tpm2.TPMPTMaxAuthFail]
	if values[tpm2.TPMPTPermanent]&inLockout != 0 {
		r.add("lockout", Warning, "Quotes still work, but enrolment may not. Clear it with: tpm2_dictionarylockout --clear-lockout", "locked out after %d failures", failures)
	} else {
		r.add("lockout", OK, "", "not locked out; %d of %d failures used", failures, limit)
	}
}

func (r *Report) checkLog(path string, pcrs []transcript.PCR) (usable bool) {
	if path == "" {
		r.add("event log", Warning, "Name it with --event-log FILE.", "none was given")
		return false
	}
	data, err := os.ReadFile(path)
	var events map[uint8][]eventlog.Event
	if err == nil {
		events, err = enroll.BootEvents(data, pcrs)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		r.add("event log", Warning, "Run as root to check it.", "%v", err)
	case err != nil:
		r.add("event log", Warning, "Look for a firmware setting or update; `argos audit log` shows the log.", "%v", err)
	default:
		r.add("event log", OK, "", "leads to PCRs 2, 4 and 7, and shows no debug mode")
	}
	for _, event := range enroll.Unexplained(events[2], nil) {
		r.add("option ROM", Warning, "Turn it off in the firmware, or have the auditor list it in enroll --allow-events.", "%x: %v", event.Digest(quote.SHA256), event)
	}
	return err == nil
}
