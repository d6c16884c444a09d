package policycmd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/data/publisher"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	var p testscript.Params
	if testing.Short() {
		p.Files = []string{"testdata/edit.txtar"}
	}
	testenv.Scripts(t, p)
}

// A user has a client folder, and nothing else set.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) user { return user{t, filepath.Join(t.TempDir(), "home")} }

// run requires a status, and a pattern in the output, which it returns.
func (u user) run(status int, pattern string, args ...string) string {
	u.t.Helper()
	o := testenv.Run(u.t, []string{"ARGOS_HOME=" + u.home}, args...)
	matches := regexp.MustCompile(pattern).MatchString(o.Stdout + o.Stderr)
	if o.Status != status || !matches || (status == 3 && o.Stdout != "") {
		u.t.Fatalf("argos %q: want status %d and %q, got %d:\n%s%s",
			args, status, pattern, o.Status, o.Stdout, o.Stderr)
	}
	return o.Stdout
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// saveEcho saves the receipt and evidence of one exchange under a policy file.
func saveEcho(t *testing.T, url, policyPath string) (receipt, evidence string) {
	t.Helper()
	policy := Must(verifier.ParsePolicy(Must(os.ReadFile(policyPath))))
	r := Must(testenv.Echo(t.Context(), Must(client.New(url, policy, client.KeepInputs())), "my question"))
	file := receiptfile.New(policy)
	file.Runs = [][]receiptfile.Exchange{{{Receipt: r.Receipt, Time: r.Time, Inputs: r.Inputs, Outputs: r.Outputs}}}

	dir := t.TempDir()
	receipt, evidence = filepath.Join(dir, "receipt.json"), filepath.Join(dir, "evidence.json")
	if err := file.Save(receipt); err != nil {
		t.Fatal(err)
	}
	if err := file.SaveEvidence(evidence); err != nil {
		t.Fatal(err)
	}
	return receipt, evidence
}

func TestEnrolAtLevelHost(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	ca := swtpmtest.NewCA(t)
	chip := swtpmtest.Start(t, swtpmtest.Options{CA: ca})
	u := newUser(t)
	roots := ca.Roots(t)
	findings := u.run(0, `(?s)virtual TPM by IBM.*Highest level: host`,
		"doctor", "--tpm", chip.Spec(), "--roots", roots)
	fingerprint := regexp.MustCompile(`[0-9a-f]{64}`).FindString(findings)
	server := testenv.Start(t, testenv.Options{Echo: true, Args: []string{"--tpm", chip.Spec()}})
	enroll := func(args ...string) []string { return append([]string{"enroll", "--server", server.URL}, args...) }

	u.run(0, "", "policy", "init", "--level", "host")
	u.run(0, "", "policy", "program", "echo", testenv.Program(t, "./internal/test/testenv/testenclave"))
	path := filepath.Join(u.home, "policy.yaml")
	before := Must(os.ReadFile(path))
	u.run(3, "needs --roots", enroll("--development")...)
	t.Run("another maker's root", func(t *testing.T) {
		root := testenv.Shared(t, "tpm/HIRS/gstpmroot.crt")
		user{t, u.home}.run(3, "trusted root", enroll("--roots", root)...)
	})
	u.run(3, "not the one that you gave", enroll("--roots", roots, "--ek", Digest("other").String())...)
	if !bytes.Equal(before, Must(os.ReadFile(path))) {
		t.Fatal("a refused enrolment changed the policy")
	}
	u.run(0, `machine rack-1 at level host \(virtual TPM`,
		enroll("--roots", roots, "--ek", strings.ToUpper(fingerprint), "--name", "rack-1")...)

	chip.Restart(t)
	receipt, _ := saveEcho(t, server.URL, path)
	u.run(0, `verified at level host \(virtual TPM, machine rack-1\): echo`, "verify", receipt)

	var exported struct {
		Args [][]string `json:"tpm2_checkquote"`
	}
	result := u.run(0, "", "verify", receipt, "--export", t.TempDir(), "--json")
	if err := json.Unmarshal([]byte(result), &exported); err != nil {
		t.Fatal(err)
	}
	args := exported.Args[0]
	if output, err := exec.Command("tpm2_checkquote", args...).CombinedOutput(); err != nil {
		t.Errorf("tpm2_checkquote refuses our quote: %v\n%s", err, output)
	}
	otherNonce := slices.Clone(args)
	otherNonce[len(args)-1] = Digest("other").String()
	if exec.Command("tpm2_checkquote", otherNonce...).Run() == nil {
		t.Error("tpm2_checkquote accepts another nonce")
	}
	pcrs := Must(os.ReadFile(args[7]))
	pcrs[len(pcrs)-8*66+2]++ // PCR 23, in the second list
	write(t, args[7], pcrs)
	if exec.Command("tpm2_checkquote", args...).Run() == nil {
		t.Error("tpm2_checkquote accepts another PCR 23")
	}
}

func TestSignedPolicyOverTime(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	dir := t.TempDir()
	auditor, newcomer := newUser(t), newUser(t)
	signed, keyPath := filepath.Join(dir, "policy.signed"), filepath.Join(dir, "auditor.key")
	key, otherKey := Must(publisher.CreateKey(keyPath, "auditor")).Public, NewKey().Public
	server := testenv.Start(t, testenv.Options{Echo: true, Args: []string{"--signed-policy", signed}})
	sign := func(serial int) []byte {
		auditor.run(0, fmt.Sprint("Signed serial ", serial),
			"policy", "sign", "--key", keyPath, "--expires", "90d", "-o", signed)
		return Must(os.ReadFile(signed))
	}
	auditor.run(0, "", "policy", "init", "--name", "v1")
	auditor.run(0, "", "policy", "program", "echo", testenv.Program(t, "./internal/test/testenv/testenclave"))
	auditor.run(2, "no machines", "policy", "sign", "--key", keyPath, "--expires", "90d")
	auditor.run(0, "level development", "enroll", "--server", server.URL, "--development", "--name", "m")
	auditor.run(0, "", "policy", "pin", "oui", Digest("oui").String())
	first := sign(1)

	newcomer.run(2, "--auditor", "connect", server.URL)
	newcomer.run(3, "not signed by", "connect", server.URL, "--auditor", otherKey)
	newcomer.run(2, "argos connect", "policy", "show")
	newcomer.run(0, `(?s)echo +echo +needs no dataset.*oui +not served.*serial 1`,
		"connect", server.URL, "--auditor", key)
	receipt, evidence := saveEcho(t, server.URL, signed)
	newcomer.run(0, "Verified under your policy", "verify", receipt)
	newcomer.run(0, `Asked:\n  "my question"\nAnswered:\n  .*my question`, "verify", receipt, "--evidence", evidence)
	newcomer.run(3, "not signed by", "verify", receipt, "--auditor", otherKey)

	auditor.run(0, "", "policy", "add", "--name", "v2", "--monitor", keyPath)
	auditor.run(0, "expired on", "policy", "retire", "v1", "--at", "2020-01-01")
	sign(2)
	newcomer.run(0, "serial 2", "connect")
	write(t, signed, first)
	newcomer.run(3, "serial 1, older than serial 2", "connect", server.URL, "--auditor", key)
	newcomer.run(0, "Serial: 2", "policy", "show")
	auditor.run(0, "", "policy", "revoke", "m")
	sign(3)
	server.Stop()

	newcomer.run(0, "policy in the receipt, serial 1", "verify", receipt)
	newcomer.run(3, "policy expired on", "verify", receipt, "--at", "91d")
	stranger := newUser(t)
	stranger.run(2, "--auditor KEY", "verify", receipt)
	stranger.run(0, "only if you already had", "verify", receipt, "--auditor", key, "--at", "1h")
	stranger.run(3, "revokes machine m", "verify", receipt, "--policy", signed, "--at", "1h")
	stranger.run(4, "", "connect", server.URL, "--auditor", key)
}
