package enroll_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/audit/policyedit"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// An auditor has a policy file, and runs the built command on the lab's machine.
type auditor struct {
	*lab
	t              *testing.T
	dir, url       string
	policy, trusts string
}

func (l *lab) auditor(t *testing.T, level string) *auditor {
	a := &auditor{lab: l, t: t, dir: t.TempDir(), url: listen(t, l.m)}
	doc := policyFor("measured")
	doc.Level = level
	a.policy = a.write("policy.yaml", Must(doc.Marshal()))
	a.trusts = a.write("roots.der", slices.Concat(l.roots[0].Raw, l.roots[1].Raw))
	l.m.boot(t, goodBoot)
	return a
}

func (a *auditor) write(name string, data []byte) string {
	path := filepath.Join(a.dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		a.t.Fatal(err)
	}
	return path
}

// run requires a status and a pattern in the output, and that a failure leaves the policy alone.
func (a *auditor) run(status int, pattern string, args ...string) string {
	a.t.Helper()
	before := string(Must(os.ReadFile(a.policy)))
	env := []string{"ARGOS_HOME=" + a.dir, "ARGOS_POLICY=" + a.policy, "ARGOS_SERVER=" + a.url}
	o := testenv.Run(a.t, env, args...)
	output := o.Stdout + o.Stderr
	if o.Status != status || !regexp.MustCompile("(?s)"+pattern).MatchString(output) {
		a.t.Fatalf("argos %q: want status %d and %q, got %d:\n%s", args, status, pattern, o.Status, output)
	}
	if status != 0 && before != string(Must(os.ReadFile(a.policy))) {
		a.t.Fatalf("argos %q failed and changed the policy", args)
	}
	return output
}

func (a *auditor) enroll(status int, pattern string, args ...string) string {
	a.t.Helper()
	return a.run(status, pattern, append([]string{"enroll", "--roots", a.trusts}, args...)...)
}

func (a *auditor) ek() string      { return "--ek=" + Must(a.rsa.Fingerprint()).String() }
func (a *auditor) confirm() string { return "--confirm=" + a.m.code().String() }

func (a *auditor) doc() *policyfile.Document {
	return Must(policyfile.Parse(Must(os.ReadFile(a.policy))))
}

// byHand changes the policy as a text editor would, with nothing derived.
func (a *auditor) byHand(change func(*policyfile.Document)) {
	doc := a.doc()
	change(doc)
	a.write("policy.yaml", Must(doc.Marshal()))
}

func (a *auditor) batch() transcript.Batch {
	head := transcript.Head{Size: 1}
	return transcript.Batch{Head: head, Quote: Must(a.m.tpm.Quote(head))}
}

// verdict gives the verdict or the error.
func (a *auditor) verdict(batch transcript.Batch, at time.Time) string {
	verdict, err := Must(verifier.ParsePolicy(Must(os.ReadFile(a.policy)))).VerifyBatch(batch, at)
	if err != nil {
		return err.Error()
	}
	return verdict.String()
}

func (a *auditor) wantVerdict(batch transcript.Batch, at time.Time, want string) {
	a.t.Helper()
	if got := a.verdict(batch, at); !strings.Contains(got, want) {
		a.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestCeremony(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	l := newLab(t)
	for name, c := range map[string]struct {
		level string
		test  func(*auditor)
	}{
		"loose TPM":           {"measured", (*auditor).testLooseTPM},
		"other board":         {"measured", (*auditor).testOtherBoard},
		"new AK":              {"measured", (*auditor).testNewAK},
		"hidden EK":           {"development", (*auditor).testHiddenEK},
		"replaced EK":         {"development", (*auditor).testReplacedEK},
		"later fingerprint":   {"host", (*auditor).testLaterFingerprint},
		"later certificate":   {"development", (*auditor).testLaterCertificate},
		"revoked firmware":    {"measured", (*auditor).testRevokedFirmware},
		"allowed shell":       {"measured", (*auditor).testAllowedShell},
		"SHA-1":               {"host", (*auditor).testSHA1},
		"firmware TPM":        {"measured", (*auditor).testFirmwareTPM},
		"Secure Boot":         {"measured", (*auditor).testSecureBoot},
		"cloud":               {"measured", (*auditor).testCloud},
		"own copy":            {"measured", (*auditor).testOwnCopy},
		"fleet with codes":    {"measured", (*auditor).testFleetWithCodes},
		"every event at once": {"measured", (*auditor).testEveryEvent},
	} {
		t.Run(name, func(t *testing.T) { c.test(l.auditor(t, c.level)) })
	}
}

// The auditor stands at the other machine, and the operator drives m by hand.
func (a *auditor) testLooseTPM() {
	a.enroll(0, "level measured.*taken on trust", a.ek())
	a.run(0, "taken on trust.*--confirm", "policy", "show")

	a.other.boot(a.t, goodBoot)
	seen := "--confirm=" + a.other.code().String()
	if output := a.enroll(3, "code is not that of", seen); strings.Contains(output, a.m.code().String()) {
		a.t.Error("the refusal shows the code that would pass")
	}
	a.enroll(3, "code is not that of", seen, a.ek())
	a.m.identity.EKs = slices.Concat(a.other.identity.EKs, a.m.identity.EKs)
	a.enroll(3, "code is not that of", seen)
	a.m.identity.EKs = a.other.identity.EKs
	a.enroll(3, "code is not that of", seen)
	a.m.identity = a.other.identity
	a.enroll(3, "activation failed", seen)

	a.m.boot(a.t, goodBoot)
	typed := strings.ToLower(strings.ReplaceAll(a.m.code().String(), "-", " "))
	output := a.enroll(0, "level measured", "--confirm", typed)
	output += a.enroll(0, "level measured", a.ek())
	output += a.run(0, "level measured", "policy", "show")
	if strings.Contains(output, "on trust") || a.doc().Version != 1 {
		a.t.Errorf("after confirming, version %d:\n%s", a.doc().Version, output)
	}
}

func (a *auditor) testOtherBoard() {
	a.enroll(0, "level measured", a.ek())
	a.enroll(0, "level measured", a.ek())
	stale := a.confirm()
	a.m.boot(a.t, swap(goodBoot, "firmware", "another board"))
	a.enroll(3, "needs a confirmation code.*--confirm", a.ek())
	a.enroll(3, "code is not that of", stale)
	a.run(0, "", "policy", "set", "--level", "host")
	a.enroll(3, "needs a confirmation code")
	a.enroll(0, "level measured", a.confirm())

	a.m.boot(a.t, goodBoot)
	a.enroll(3, "needs a confirmation code", a.ek())
}

func (a *auditor) testNewAK() {
	a.enroll(0, "level measured", a.ek(), "--name=old")
	a.byHand(func(d *policyfile.Document) { d.Machines[0].AK = quotetest.NewSigner().Area() })
	a.enroll(3, "needs a confirmation code", a.ek())
	a.enroll(3, "needs a confirmation code", "--ek", Must(a.p384.Fingerprint()).String())
	a.enroll(0, "level measured", a.confirm())
}

// comeBackAs makes the TPM look new: another board, another AK, and only one of its EKs.
func (a *auditor) comeBackAs(ek int) (flag string) {
	a.byHand(func(d *policyfile.Document) { d.Machines[0].AK = quotetest.NewSigner().Area() })
	a.m.boot(a.t, swap(goodBoot, "firmware", "another board"))
	a.m.showOnly(ek)
	return "--ek=" + Must(a.m.identity.EKs[0].Fingerprint()).String()
}

// With a code alone, the server chooses which EK answers, by keeping certificates back.
func (a *auditor) testHiddenEK() {
	a.m.identity.EKs[0].Certificate = nil
	a.enroll(0, "level measured", a.confirm(), "--name=old")
	a.enroll(0, "level measured")
	a.enroll(3, "needs a confirmation code", a.comeBackAs(0))
	a.run(0, "", "policy", "revoke", "old")
	a.enroll(3, "which the policy revokes", a.comeBackAs(0))
}

func (a *auditor) testReplacedEK() {
	a.enroll(0, "level measured", a.ek(), "--name=old")
	a.m.showOnly(1)
	a.run(0, "level development", "enroll", "--development")
	a.enroll(3, "needs a confirmation code", a.comeBackAs(0))
}

func (a *auditor) testLaterFingerprint() {
	a.enroll(0, "level host")
	old, then := a.batch(), time.Now().Add(-time.Hour)
	a.enroll(3, "needs a confirmation code", a.ek())
	a.m.boot(a.t, swap(goodBoot, "firmware", "update"))
	a.enroll(3, "needs a confirmation code", a.ek())
	a.enroll(0, "level measured", a.confirm())
	a.wantVerdict(old, then, "verified at level host")
	a.wantVerdict(a.batch(), time.Now(), "verified at level measured")
}

func (a *auditor) testLaterCertificate() {
	a.run(0, "level development", "enroll", "--development", a.ek())
	a.enroll(3, "needs a confirmation code", a.ek())
	a.run(0, "level development", "enroll", "--development", a.confirm())
}

func (a *auditor) testRevokedFirmware() {
	a.enroll(0, "level measured", a.ek(), "--name=old")
	a.byHand(func(d *policyfile.Document) { d.Machines[0].Firmware[0].Revoked = true })
	for _, boot := range [][]event{
		swap(goodBoot, "secure boot", "other keys"),
		slices.Concat([]event{{2, separator}, {4, calling}}, goodBoot),
	} {
		a.m.boot(a.t, boot)
		a.enroll(3, "revokes the firmware", a.ek())
		a.enroll(3, "revokes the firmware", a.confirm())
	}
	a.byHand(func(d *policyfile.Document) { d.Machines[0].AK = quotetest.NewSigner().Area() })
	a.enroll(3, "revokes the firmware", a.confirm())
	a.m.boot(a.t, swap(goodBoot, "firmware", "update"))
	a.enroll(0, "level measured", a.confirm())
}

func (a *auditor) testAllowedShell() {
	a.m.boot(a.t, slices.Concat(firmware, []event{{4, "shell"}}, stub))
	allowed := a.write("allowed.txt", fmt.Appendf(nil, "%v\n%v\n", Digest("shell"), Digest("unused")))
	a.enroll(0, "level measured", a.ek(), "--allow-events", allowed)
	shown := a.run(0, "allowed event in PCR 4: "+Digest("shell").String(), "policy", "show")
	if strings.Contains(shown, Digest("unused").String()) {
		a.t.Error("the policy lists an event that did not happen")
	}
	a.wantVerdict(a.batch(), time.Now(), "exceptions: 1 allowed boot event")
	key := filepath.Join(a.dir, "auditor.key")
	a.run(0, "", "key", "create", "-o", key)
	a.run(0, "Warning: .*version 2", "policy", "sign", "--key", key, "--expires", "1d")

	a.byHand(func(d *policyfile.Document) {
		d.Version = 1
		d.Machines[0].Firmware[0].AllowedEvents = nil // as an older release recorded it
	})
	a.enroll(0, "1 allowed boot event", a.confirm(), "--allow-events", allowed)
	a.byHand(func(d *policyfile.Document) { d.Version = 1 })
	a.run(2, "version: 2", "policy", "show")
}

func (a *auditor) testSHA1() {
	a.enroll(0, "level measured", a.ek(), "--name=m")
	signs, named := quotetest.NewSHA1Signer(), quotetest.NewSigner()
	named.Public.NameAlg = tpm2.TPMAlgSHA1
	for _, key := range []*quotetest.Signer{signs, named} {
		a.byHand(func(d *policyfile.Document) {
			d.AllowSHA1 = true
			d.Machines[0].AK = key.Area()
			d.Machines[0].EKConfirmed = true
		})
		a.run(0, "m +level host.*uses SHA-1", "policy", "show")
		a.run(0, "", "policy", "set", "m", "--expires", "1d")
		if a.doc().Machines[0].EKConfirmed {
			a.t.Error("an older client would still find level measured")
		}
	}
}

func (a *auditor) testFirmwareTPM() {
	a.enroll(0, "level measured", a.ek(), "--name=m")
	for _, root := range []string{"CN=www.intel.com,O=Intel Corporation", "CN=AMDTPM,O=Advanced Micro Devices"} {
		a.byHand(func(d *policyfile.Document) {
			d.Machines[0].TPM = policyfile.Chip
			d.Machines[0].CertifiedBy = root
		})
		a.run(0, "level measured, firmware TPM", "policy", "show")
		a.run(0, "", "policy", "set", "m", "--expires", "1d")
		a.wantVerdict(a.batch(), time.Now(), "measured (firmware TPM")
		if doc := a.doc(); doc.Machines[0].TPM == policyfile.Chip || doc.Version != 1 {
			a.t.Errorf("an older client would find %+v", doc)
		}
	}
}

func (a *auditor) testSecureBoot() {
	signed := slices.DeleteFunc(slices.Clone(goodBoot), func(e event) bool { return e.text == "kernel" })
	a.m.boot(a.t, signed)
	a.enroll(0, "level measured .*reference v1,.*Secure Boot: ", a.confirm())
	first := a.batch()

	next := policyFor("measured").References[0]
	next.Name = "v2"
	next.Image.Applications[0] = Digest("image 2")
	if err := policyedit.File(a.policy, policyedit.AddReference(next)); err != nil {
		a.t.Fatal(err)
	}
	a.m.boot(a.t, swap(signed, "image", "image 2"))
	a.wantVerdict(a.batch(), time.Now(), "verified at level measured")
	a.run(0, "", "policy", "program", "tally", a.trusts, "--reference", "v2")

	whole := Must(os.ReadFile(a.policy))
	a.byHand(func(d *policyfile.Document) { d.References = d.References[1:] })
	a.run(2, `v1\+secure-boot.*remove this twin too`, "policy", "show")
	a.write("policy.yaml", whole)

	a.byHand(func(d *policyfile.Document) { d.References[0].Revoked = true })
	a.wantVerdict(first, time.Now(), "revokes reference v1")
	a.run(0, "", "policy", "retire", "v2")
	doc := a.doc()
	if doc.Version != 1 || len(doc.References) != 4 || len(doc.References[3].Programs) != 2 {
		a.t.Fatalf("got %+v", doc)
	}
	for _, r := range doc.References {
		if r.Active(time.Now()) {
			a.t.Errorf("an older client would still accept %s", r.Name)
		}
	}
}

func (a *auditor) testCloud() {
	a.dropCertificates()
	given := func(m *machine) string {
		key := Must(tpm2.Pub(*Must(tpm2.Unmarshal[tpm2.TPMTPublic](m.identity.EKs[0].Public))))
		block := &pem.Block{Type: "PUBLIC KEY", Bytes: Must(x509.MarshalPKIXPublicKey(key))}
		return "--ek-public=" + a.write("ek.pem", pem.EncodeToMemory(block))
	}
	a.enroll(3, "no certificate.*--ek-public", a.confirm())
	a.run(3, "not the one that you gave", "enroll", given(a.other))
	a.run(3, "not among the public keys", "enroll", given(a.other), a.confirm())
	a.run(0, "level measured .virtual TPM.*on trust", "enroll", given(a.m))
	a.run(0, "level measured", "enroll", given(a.m), a.confirm())
	a.run(0, "exception .*given by the auditor", "policy", "show")
	a.wantVerdict(a.batch(), time.Now(), "(virtual TPM")
	a.wantVerdict(a.batch(), time.Now(), "EK given without a certificate")
}

func (a *auditor) testFleetWithCodes() {
	a.other.boot(a.t, goodBoot)
	a.url = listen(a.t, a.m, a.other)
	list := fmt.Sprintf("%v %v rack-1\nrack-2,%v\n", Must(a.rsa.Fingerprint()), a.m.code(), a.other.code())
	path := a.write("fleet.txt", []byte(list))
	a.enroll(0, "rack-1 at level measured.*rack-2 at level measured", "--ek-list", path)
	a.other.boot(a.t, swap(goodBoot, "firmware", "update"))
	a.enroll(3, "no machine .* answered for code", "--ek-list", path)
}

func (a *auditor) testEveryEvent() {
	a.m.boot(a.t, slices.Concat([]event{{2, "ROM 1"}, {2, "ROM 2"}, {4, "loader"}}, withDMA))
	_, err := a.enrol(a.t, a.doc(), a.confirmed())
	for _, want := range []string{"ROM 1", "ROM 2", "loader"} {
		if !strings.Contains(fmt.Sprint(err), Digest(want).String()+", by the operator's word") {
			a.t.Errorf("%s is missing from %v", want, err)
		}
	}
	if _, ok := errors.AsType[*enroll.DMAError](err); !ok {
		a.t.Errorf("DMA is missing from %v", err)
	}
}

func (a *auditor) testOwnCopy() {
	rom := Must(os.ReadFile("/usr/lib/ipxe/qemu/efi-e1000.rom"))
	digest := Must(image.ProgramDigests(rom))[0]
	folder := filepath.Join(a.dir, "roms")
	if err := os.Mkdir(folder, 0o700); err != nil {
		a.t.Fatal(err)
	}
	a.enroll(2, "has no files", a.confirm(), "--allow-events", folder)
	a.write("roms/.DS_Store", []byte{0})
	a.write("roms/nic.rom", rom[:len(rom)-4096])
	a.enroll(2, "nic.rom: .*cut short", a.confirm(), "--allow-events", folder)
	path := a.write("roms/nic.rom", rom)
	a.enroll(0, "level measured", a.confirm(), "--allow-events", folder)
	if a.doc().Version != 1 {
		a.t.Error("an allowance that nothing needed raised the version")
	}

	want := []enroll.Listed{{Digest: digest, Name: "nic.rom"}}
	if got, err := enroll.ParseAllowed(filepath.Base(path), rom); err != nil || !slices.Equal(got, want) {
		a.t.Errorf("got %v, %v", got, err)
	}
}
