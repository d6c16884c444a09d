package doctor_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/doctor"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/tpmlink"
)

// expect requires a level, and that the checks' details and causes hold each finding.
func expect(t *testing.T, o doctor.Options, level string, findings ...string) {
	t.Helper()
	o.Now = time.Now()
	report := doctor.Examine(o)
	for _, finding := range findings {
		if report.Level != level || !strings.Contains(fmt.Sprint(report.Checks), finding) {
			t.Errorf("want level %s and %q, got %v", level, finding, report)
		}
	}
}

// boot extends the PCRs as the machine of a log did.
func boot(chip *swtpmtest.TPM, path string) {
	for _, event := range Must(eventlog.Parse(Must(os.ReadFile(path)))).Events {
		digest := tpm2.TPMTHA{HashAlg: tpm2.TPMAlgSHA256, Digest: event.Digest(quote.SHA256)}
		Must(tpm2.PCRExtend{
			PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(event.PCR), Auth: tpm2.PasswordAuth(nil)},
			Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{digest}},
		}.Execute(tpmlink.Socket(chip.Socket)))
	}
}

func TestCertifiedTPM(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{CA: swtpmtest.NewCA(t)})
	o := doctor.Options{TPM: chip.Spec(), SandboxLacks: []string{"Landlock"}}
	expect(t, o, "host", "with a certificate from CN=swtpm-localca", "has not measured", "lacks Landlock")

	path := testenv.Shared(t, "tpm/go-tpm-tools/rhel8-uefi.bin")
	boot(chip, path)
	o.EventLog = path
	expect(t, o, "measured", "shows no debug mode", "Secure Boot ok on, with", "Red Hat", "does not report it as off")
	o.EventLog = testenv.Shared(t, "tpm/go-tpm-tools/ubuntu-2404-amd-sevsnp.bin")
	expect(t, o, "host", "does not lead to")
	o.Roots = Must(ekcert.ParseBundle(Must(os.ReadFile(testenv.Shared(t, "tpm/HIRS/gstpmroot.crt")))))
	expect(t, o, "development", "does not chain")
}

func TestTroubledTPM(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{Banks: "sha1"})
	o := doctor.Options{TPM: chip.Spec()}
	expect(t, o, "development", "only sha1", "not locked out")
	chip.Tool(t, "tpm2_dictionarylockout", "--setup-parameters",
		"--max-tries", "1", "--recovery-time", "1000", "--lockout-recovery-time", "1000")
	chip.Tool(t, "tpm2_nvdefine", "0x1500000",
		"--size", "1", "--index-auth", "password", "--attributes", "authread|authwrite")
	if exec.Command("tpm2_nvread", "0x1500000", "--auth", "mistyped", "--tcti", chip.TCTI()).Run() == nil {
		t.Fatal("a wrong password worked")
	}
	expect(t, o, "development", string(doctor.LockedOut), "locked out after")
	chip.Tool(t, "tpm2_changeauth", "-c", "endorsement", "password")
	expect(t, o, "none", string(doctor.EndorsementPassword), "has a password")
}

func TestProtectedCertificateAndDisabledHierarchy(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	chip.WriteNV(t, 0x1c00002, "authread", "password", []byte("certificate"))
	o := doctor.Options{TPM: chip.Spec()}
	expect(t, o, "development", "[0x1c00002]", "could not be read", "; 0 of 3 failures used")
	if checks := fmt.Sprint(doctor.Examine(o).Checks); strings.Contains(checks, "no certificate") {
		t.Error(checks)
	}
	chip.Tool(t, "tpm2_hierarchycontrol", "--hierarchy", "p", "ehEnable", "clear")
	expect(t, o, "none", string(doctor.EndorsementDisabled))
}

func TestEveryCauseAtOnce(t *testing.T) {
	t.Parallel()
	log := Must(os.ReadFile(testenv.Shared(t, "tpm/go-tpm-tools/glinux-alex.bin")))
	for _, event := range []struct {
		pcr  uint32
		text string
	}{{7, "DMA Protection Disabled"}, {4, "Calling EFI Application from Boot Option"}, {4, "the running system"}} {
		record := struct {
			PCR, Type, Digests uint32
			Bank               quote.Bank
			Digest             [sha256.Size]byte
			Size               uint32
		}{event.pcr, 0x80000007, 1, quote.SHA256, sha256.Sum256([]byte(event.text)), uint32(len(event.text))}
		log = append(Must(binary.Append(log, binary.LittleEndian, record)), event.text...)
	}
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	o := doctor.Options{TPM: chip.Spec(), EventLog: filepath.Join(t.TempDir(), "log")}
	if err := os.WriteFile(o.EventLog, log, 0o600); err != nil {
		t.Fatal(err)
	}
	boot(chip, o.EventLog)

	expect(t, o, "development", "Secure Boot warning unknown",
		"PciRoot(0x2)/Pci(0x0,0x0)/Pci(0x0,0x0)/Offset(0xf050,0x1f9ff)", `/HD(2)/\EFI\DEBIAN\GRUBX64.EFI`,
		string(doctor.OpenToDMA), string(doctor.BootProgram))
	if checks := fmt.Sprint(doctor.Examine(o).Checks); strings.Contains(checks, "the running system") {
		t.Error(checks)
	}
}
