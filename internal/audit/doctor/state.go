package doctor

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/trusted/tpmlink"
	"github.com/argos/argos/transcript"
)

// Bits of TPMA_PERMANENT.
const (
	endorsementAuthSet = 1 << 1
	inLockout          = 1 << 9
)

// endorsementEnabled is a bit of TPMA_STARTUP_CLEAR.
const endorsementEnabled = 1 << 2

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
	if !r.checkBanks(banks) {
		return false
	}
	pcrs, measured := r.checkFirmware(link)
	if !measured {
		return false
	}
	return r.checkLog(o.EventLog, pcrs)
}

func (r *Report) checkBanks(banks []tpm2.TPMAlgID) (hasSHA256 bool) {
	names := make([]string, len(banks))
	for i, bank := range banks {
		names[i] = quote.Bank(bank).String()
	}
	if !slices.Contains(banks, tpm2.TPMAlgSHA256) {
		r.add("PCR banks", Warning, NoSHA256Bank, "only %s", strings.Join(names, ", "))
		return false
	}
	r.add("PCR banks", OK, NoCause, "%s", strings.Join(names, ", "))
	return true
}

// checkFirmware returns the SHA-256 PCRs that firmware measures into.
func (r *Report) checkFirmware(link *tpmlink.Link) (pcrs []transcript.PCR, measured bool) {
	for _, index := range []uint8{0, 2, 4, 7} {
		value, err := link.ReadPCR(tpm2.TPMAlgSHA256, uint(index))
		if err != nil {
			r.add("firmware", Warning, NoCause, "%v", err)
			return nil, false
		}
		pcrs = append(pcrs, transcript.PCR{Index: index, Value: value})
	}
	if policyfile.Initial(policyfile.Value(pcrs, 0)) || policyfile.Initial(policyfile.Value(pcrs, 4)) {
		r.add("firmware", Warning, NotMeasured, "has not measured into SHA-256 PCRs 0 and 4")
		r.add("event log", Warning, NoCause, "not checked, since nothing was measured")
		return nil, false
	}
	r.add("firmware", OK, NoCause, "measures into the SHA-256 bank")
	return pcrs, true
}

var properties = []tpm2.TPMPT{
	tpm2.TPMPTManufacturer,
	tpm2.TPMPTFirmwareVersion1,
	tpm2.TPMPTPermanent,
	tpm2.TPMPTStartupClear,
	tpm2.TPMPTLockoutCounter,
	tpm2.TPMPTMaxAuthFail,
}

func (r *Report) checkProperties(link *tpmlink.Link) {
	values := map[tpm2.TPMPT]uint32{}
	for _, property := range properties {
		value, err := link.Property(property)
		if err != nil {
			r.add("TPM", Warning, NoCause, "%v", err)
			return
		}
		values[property] = value
	}

	maker := strings.Trim(string(binary.BigEndian.AppendUint32(nil, values[tpm2.TPMPTManufacturer])), "\x00 ")
	firmware := values[tpm2.TPMPTFirmwareVersion1]
	r.add("TPM", OK, NoCause, "2.0, says that it is by %s with firmware %d.%d", maker, firmware>>16, firmware&0xffff)

	permanent := values[tpm2.TPMPTPermanent]
	if permanent&endorsementAuthSet != 0 {
		r.add("endorsement", Failure, EndorsementPassword, "the hierarchy has a password")
	}
	if values[tpm2.TPMPTStartupClear]&endorsementEnabled == 0 {
		r.add("endorsement", Failure, EndorsementDisabled, "the hierarchy is disabled")
	}
	failures, limit := values[tpm2.TPMPTLockoutCounter], values[tpm2.TPMPTMaxAuthFail]
	if permanent&inLockout != 0 {
		r.add("lockout", Warning, LockedOut, "locked out after %d failures", failures)
	} else {
		r.add("lockout", OK, NoCause, "not locked out; %d of %d failures used", failures, limit)
	}
}
