package doctor_test

import (
	"fmt"
	"os"
	"os/exec"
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

func tool(t *testing.T, chip *swtpmtest.TPM, name string, args ...string) {
	t.Helper()
	if output, err := exec.Command(name, append(args, "--tcti", chip.TCTI())...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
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
	for _, event := range Must(eventlog.Parse(Must(os.ReadFile(path)))).Events { // boot as that machine did
		digest := tpm2.TPMTHA{HashAlg: tpm2.TPMAlgSHA256, Digest: event.Digest(quote.SHA256)}
		Must(tpm2.PCRExtend{
			PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(event.PCR), Auth: tpm2.PasswordAuth(nil)},
			Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{digest}},
		}.Execute(tpmlink.Socket(chip.Socket)))
	}
	o.EventLog = path
	expect(t, o, "measured", "shows no debug mode")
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
	tool(t, chip, "tpm2_dictionarylockout", "--setup-parameters",
		"--max-tries", "1", "--recovery-time", "1000", "--lockout-recovery-time", "1000")
	tool(t, chip, "tpm2_nvdefine", "0x1500000",
		"--size", "1", "--index-auth", "password", "--attributes", "authread|authwrite")
	if exec.Command("tpm2_nvread", "0x1500000", "--auth", "mistyped", "--tcti", chip.TCTI()).Run() == nil {
		t.Fatal("a wrong password worked")
	}
	expect(t, o, "development", string(doctor.LockedOut), "locked out after")
	tool(t, chip, "tpm2_changeauth", "-c", "endorsement", "password")
	expect(t, o, "none", string(doctor.EndorsementPassword), "has a password")
}
