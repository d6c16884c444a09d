package doctorcmd

import (
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/doctor"
)

// advice says what to do about each cause.
var advice = map[doctor.Cause]string{
	doctor.TPMMissing: "Turn the TPM 2.0 on in the firmware's settings, or name another with --tpm.",
	doctor.TPMDenied:  "Run as root, or join the group that owns the device, usually tss.",
	doctor.SlowQuote:  "A query waits for up to two quotes. Look for a TPM firmware update.",

	doctor.NoCertificate: "Get it and its intermediates from the TPM's maker, and give them with --ek-cert. " +
		"For a cloud's TPM, the auditor can give its key with enroll --ek-public.",
	doctor.ProtectedIndex: "A wrong password could count towards lockout. " +
		"Read a certificate with tpm2_nvread INDEX --auth PASSWORD, and give it with --ek-cert.",
	doctor.NoRoots: "Check its chain with --roots FILE.",

	doctor.EndorsementPassword: "Remove it with: tpm2_changeauth -c endorsement -p PASSWORD",
	doctor.EndorsementDisabled: "Turn the endorsement hierarchy on in the firmware's TPM settings, and restart.",
	doctor.LockedOut: "Quotes still work, but enrolment may not. " +
		"Clear it with: tpm2_dictionarylockout --clear-lockout",
	doctor.NoSHA256Bank: "Turn the SHA-256 bank on in the firmware's settings. " +
		"SHA-1 needs allow-sha1 in the policy, and cannot reach level measured.",

	doctor.NotMeasured: "On a real machine, boot in UEFI mode with SHA-256 measurements on.",
	doctor.LogNotGiven: "Name it with --event-log FILE.",
	doctor.LogDenied:   "Run as root to check it.",
	doctor.LogUnusable: "Look for a firmware setting or update; `argos audit log` shows the log.",

	doctor.OptionROM: "Turn these off in the firmware, or have the auditor give copies to enroll --allow-events.",
	doctor.BootProgram: "Put the appliance first in the boot order, " +
		"or have the auditor give copies of these to enroll --allow-events.",
	doctor.OpenToDMA: "Turn on the IOMMU and pre-boot DMA protection in the firmware, " +
		"or have the auditor list that event in enroll --allow-events.",
	doctor.SecureBootOn: "The appliance's image must then be signed with a key that the firmware permits.",

	doctor.WeakSandbox: "Enclaves run without these. " +
		"Root on Linux with namespaces, seccomp and Landlock has them all, and so has the appliance.",
}

// summary says what it takes to reach a machine's highest level, or the next.
func summary(level string) string {
	switch level {
	case policyfile.Development:
		return "Level host needs an EK certificate from a root that the auditor trusts."
	case policyfile.Host:
		return "Enrol with --roots. " +
			"Level measured needs UEFI firmware that measures into the SHA-256 bank and keeps a log."
	case policyfile.Measured:
		return "Boot the appliance image, and enrol with --roots and --confirm. On this Linux, the level is host."
	}
	return "This TPM cannot serve until the failures above are mended."
}
