package main

import (
	"bytes"
	"crypto/elliptic"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/transcript"
)

// These tests run the whole boot on a folder that stands in for the root, so a
// check that is never called fails them too. internal/test/boot boots real kernels.

const pcrFolder = "sys/class/tpm/tpm0/pcr-sha256/"

var errServed = errors.New("served")

// hardened are the values that the switches must have once the machine serves.
var hardened = map[string]string{
	"kernel/printk":                       "1",
	"kernel/modules_disabled":             "1",
	"kernel/kexec_load_disabled":          "1",
	"kernel/unprivileged_bpf_disabled":    "1",
	"kernel/perf_event_paranoid":          "3",
	"kernel/io_uring_disabled":            "2",
	"vm/unprivileged_userfaultfd":         "0",
	"kernel/sysrq":                        "0",
	"kernel/dmesg_restrict":               "1",
	"kernel/kptr_restrict":                "2",
	"kernel/yama/ptrace_scope":            "3",
	"user/max_user_namespaces":            "0",
	"net/ipv4/ip_unprivileged_port_start": "0",
}

// A fake is a sound machine until a test changes it.
type fake struct {
	t              *testing.T
	root           string
	screen, serial strings.Builder
	identity       tpmid.Identity
	pcrs           []transcript.PCR
	blob           []byte
	failing        string // the step that fails

	steps     []string
	forbidden []string
	settings  *appliance.Settings
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, root: t.TempDir(), identity: tpmid.Identity{AK: []byte("ak"), EKs: []tpmid.EK{sampleEK()}}}
	f.blob, _ = (&appliance.Settings{Server: appliance.Server{Listen: ":443"}}).Marshal()
	f.write("proc/cmdline", appliance.CommandLine+"\n")
	f.write("proc/cpuinfo", "flags: fpu\n")
	f.write("proc/sysrq-trigger", "")
	f.write("sys/kernel/security/lockdown", "none integrity [confidentiality]\n")
	f.write("sys/kernel/security/tpm0/binary_bios_measurements", "events")
	f.write("sys/class/iommu/dmar0", "")
	f.write("dev/tpmrm0", "")
	for _, index := range tpmid.CodePCRs {
		pcr := transcript.PCR{Index: index, Value: bytes.Repeat([]byte{0xa0 + index}, 32)}
		f.pcrs = append(f.pcrs, pcr)
		f.write(fmt.Sprint(pcrFolder, index), fmt.Sprintf("%X\n", pcr.Value))
	}
	for name := range hardened {
		f.write("proc/sys/"+name, "")
	}
	return f
}

func sampleEK() tpmid.EK {
	public := tpm2.ECCEKTemplate
	curve := elliptic.P256().Params()
	public.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: curve.Gx.Bytes()},
		Y: tpm2.TPM2BECCParameter{Buffer: curve.Gy.Bytes()},
	})
	return tpmid.EK{Public: tpm2.Marshal(public)}
}

func (f *fake) write(name, content string) {
	path := filepath.Join(f.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) remove(name string) {
	if err := os.Remove(filepath.Join(f.root, name)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) machine() machine { return machine{root: f.root, system: f, console: &console{}} }

// expect requires that the boot ends with an error that holds want, and serves only if that is errServed.
func (f *fake) expect(want string) {
	f.t.Helper()
	err := f.machine().boot()
	if !strings.Contains(fmt.Sprint(err), want) || (f.settings != nil) != (want == errServed.Error()) {
		f.t.Errorf("got %v after %v, want %q", err, f.steps, want)
	}
}

func (f *fake) step(name string) error {
	f.steps = append(f.steps, name)
	if name == f.failing {
		return errors.New(name + " failed")
	}
	return nil
}

func (f *fake) mountAll() error                           { return f.step("mount") }
func (f *fake) openTerminals() (screen, serial io.Writer) { return &f.screen, &f.serial }
func (f *fake) tpmIdentity() (*tpmid.Identity, error)     { return &f.identity, f.step("identity") }
func (f *fake) loadDrivers(io.Writer) error               { return f.step("drivers") }
func (f *fake) readSettings() ([]byte, error)             { return f.blob, f.step("settings") }
func (f *fake) sealFiles() error                          { return f.step("seal") }

func (f *fake) forbid(calls []string) error {
	f.forbidden = calls
	return f.step("forbid")
}

func (f *fake) serve(_ *console, settings *appliance.Settings, _ []byte) error {
	f.settings = settings
	return errServed
}

func TestASoundMachineIsLockedDownAndServes(t *testing.T) {
	f := newFake(t)
	f.expect("served")
	if got := strings.Join(f.steps, " "); got != "mount identity drivers settings forbid seal" {
		t.Errorf("the steps were: %s", got)
	}
	if f.settings.Server.Listen != ":443" {
		t.Errorf("the settings were %+v", f.settings)
	}
	for name, want := range hardened {
		if got := f.machine().text("proc/sys/" + name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if !slices.Contains(f.forbidden, "keyctl") {
		t.Errorf("only %v are forbidden", f.forbidden)
	}
}

func TestTheConsoleIsClearedAndEndsWithTheCode(t *testing.T) {
	f := newFake(t)
	f.expect("served")
	code, err := f.identity.Code(f.pcrs)
	if err != nil {
		t.Fatal(err)
	}
	for _, shown := range []string{f.screen.String(), f.serial.String()} {
		before, after, cleared := strings.Cut(shown, "\x1b[2J")
		if !cleared || strings.Contains(before, "argos") ||
			!strings.HasSuffix(after, "\nargos-init: confirmation code "+code.String()+"\n") {
			t.Errorf("want the code %v in %q", code, shown)
		}
	}
}

func TestEachCheckStopsTheBoot(t *testing.T) {
	zeros := strings.Repeat("0", 64) + "\n"
	for _, c := range []struct {
		file, content string // no content removes the file
		want          string
	}{
		{"proc/cmdline", appliance.CommandLine + " lockdown=none", "command line was replaced"},
		{"proc/cmdline", "", "command line was replaced"},
		{"sys/kernel/security/lockdown", "none [integrity] confidentiality", "no lockdown"},
		{"sys/kernel/security/lockdown", "", "no lockdown"},
		{"sys/class/iommu/dmar0", "", "there is no IOMMU"},
		{"dev/tpmrm0", "", "there is no TPM"},
		{pcrFolder + "0", "", "no SHA-256 measurements in PCR 0"},
		{pcrFolder + "0", zeros, "no SHA-256 measurements in PCR 0"},
		{pcrFolder + "4", zeros, "no SHA-256 measurements in PCR 4"},
		{pcrFolder + "9", zeros, "no SHA-256 measurements in PCR 9"},
		{pcrFolder + "11", zeros, "no SHA-256 measurements in PCR 11"},
		{pcrFolder + "7", "", "no SHA-256 value of PCR 7"},
		{"sys/kernel/security/tpm0/binary_bios_measurements", "", "no event log"},
	} {
		f := newFake(t)
		f.remove(c.file)
		if c.content != "" {
			f.write(c.file, c.content)
		}
		f.expect(c.want)
	}

	f := newFake(t)
	f.identity.EKs[0].Public = []byte("damaged")
	f.expect("malformed endorsement key")
}

func TestEachFailedStepStopsTheBoot(t *testing.T) {
	for _, step := range []string{"mount", "identity", "drivers", "forbid", "seal"} {
		f := newFake(t)
		f.failing = step
		f.expect(step + " failed")
	}
}

func TestWeakerMachinesServeAndSaySo(t *testing.T) {
	for notice, change := range map[string]func(*fake){
		"allows early DMA": func(f *fake) { f.write("proc/cmdline", appliance.EarlyDMACommandLine) },
		"virtual machine has no IOMMU": func(f *fake) {
			f.remove("sys/class/iommu/dmar0")
			f.write("proc/cpuinfo", "flags: fpu hypervisor\n")
		},
		"settings are missing": func(f *fake) { f.failing = "settings" },
		"or damaged":           func(f *fake) { f.blob = f.blob[:len(f.blob)-1] },
	} {
		f := newFake(t)
		change(f)
		f.expect("served")
		if !strings.Contains(f.screen.String(), notice) {
			t.Errorf("%q is missing from %q", notice, &f.screen)
		}
	}
}

func TestAMissingSwitchStopsTheBootUnlessItsFeatureIsClosed(t *testing.T) {
	closedBy := map[string][]string{
		"kernel/modules_disabled":          {"init_module", "finit_module"},
		"kernel/kexec_load_disabled":       {"kexec_load", "kexec_file_load"},
		"kernel/unprivileged_bpf_disabled": {"bpf"},
		"kernel/perf_event_paranoid":       {"perf_event_open"},
		"kernel/io_uring_disabled":         {"io_uring_setup", "io_uring_enter", "io_uring_register"},
		"vm/unprivileged_userfaultfd":      {"userfaultfd"},
	}
	for name := range hardened {
		f := newFake(t)
		f.remove("proc/sys/" + name)
		if closedBy[name] == nil {
			f.expect("lacks the switch " + name)
			continue
		}
		f.expect("served")
		for _, call := range closedBy[name] {
			if !slices.Contains(f.forbidden, call) {
				t.Errorf("without %s, %s is open", name, call)
			}
		}
	}

	withoutSysRq := newFake(t)
	withoutSysRq.remove("proc/sys/kernel/sysrq")
	withoutSysRq.remove("proc/sysrq-trigger")
	withoutSysRq.expect("served")
}

func TestARefusedSwitchStopsTheBoot(t *testing.T) {
	for name := range hardened {
		f := newFake(t)
		f.remove("proc/sys/" + name)
		if err := os.Symlink("/dev/full", f.machine().path("proc/sys/"+name)); err != nil {
			t.Fatal(err)
		}
		f.expect("refuses the switch " + name)
	}
}

func TestTheFirstProcessHoldsNoNetworkCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dependency := range strings.FieldsSeq(string(out)) {
		if strings.Contains(dependency, "dhcp") || strings.Contains(dependency, "netlink") {
			t.Errorf("argos-init imports %s", dependency)
		}
	}
}
