// Package swtpmtest runs swtpm for tests, with EK certificates from a local CA
// if asked.
package swtpmtest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A CA issues EK certificates. It makes its keys when first used.
type CA struct{ dir string }

// NewCA returns a CA that lasts as long as the test.
func NewCA(t testing.TB) *CA {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"setup.conf": "create_certs_tool = swtpm_localca\n" +
			"create_certs_tool_config = " + dir + "/ca.conf\n" +
			"create_certs_tool_options = " + dir + "/ca.options\n",
		"ca.conf": "statedir = " + dir + "\n" +
			"signingkey = " + dir + "/signkey.pem\n" +
			"issuercert = " + dir + "/issuercert.pem\n" +
			"certserial = " + dir + "/certserial\n",
		"ca.options": "--platform-manufacturer Argos\n--platform-version 1\n--platform-model test\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &CA{dir}
}

// Roots returns a PEM file with the CA's root and intermediate, for
// enroll --roots. Call it after the CA has certified a TPM.
func (ca *CA) Roots(t testing.TB) string {
	t.Helper()
	var bundle [][]byte
	for _, name := range []string{"swtpm-localca-rootca-cert.pem", "issuercert.pem"} {
		pem, err := os.ReadFile(filepath.Join(ca.dir, name))
		if err != nil {
			t.Fatal(err)
		}
		bundle = append(bundle, pem)
	}
	path := filepath.Join(ca.dir, "roots.pem")
	if err := os.WriteFile(path, bytes.Join(bundle, nil), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Options say how a TPM is manufactured.
type Options struct {
	CA    *CA    // nil: no EK certificates
	Banks string // such as "sha1,sha256"; empty: swtpm's default
}

// Manufacture returns a new swtpm state folder.
func Manufacture(t testing.TB, options Options) string {
	t.Helper()
	// Not t.TempDir: a socket's path may have only about 100 bytes.
	dir, err := os.MkdirTemp("", "swtpm")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if options == (Options{}) {
		return dir
	}
	args := []string{"--tpm2", "--tpmstate", dir}
	if options.CA != nil {
		args = append(args, "--create-ek-cert", "--config", filepath.Join(options.CA.dir, "setup.conf"))
	}
	if options.Banks != "" {
		args = append(args, "--pcr-banks", options.Banks)
	}
	if output, err := exec.Command("swtpm_setup", args...).CombinedOutput(); err != nil {
		t.Fatalf("swtpm_setup: %v\n%s", err, output)
	}
	return dir
}

// A TPM is a swtpm process that stops with its test.
type TPM struct {
	Socket  string
	Process *os.Process // for pausing with a signal; nil while stopped
	state   string
}

// Start manufactures a TPM and powers it on.
func Start(t testing.TB, options Options) *TPM {
	t.Helper()
	return StartFrom(t, Manufacture(t, options))
}

// StartFrom powers on the TPM in a state folder.
func StartFrom(t testing.TB, state string) *TPM {
	t.Helper()
	tpm := &TPM{state: state, Socket: filepath.Join(state, "socket")}
	t.Cleanup(tpm.Stop)
	tpm.Restart(t)
	return tpm
}

// Spec is the value for --tpm.
func (tpm *TPM) Spec() string { return "swtpm:" + tpm.Socket }

// TCTI is the value of TPM2TOOLS_TCTI that points tpm2-tools at this TPM.
func (tpm *TPM) TCTI() string { return "swtpm:path=" + tpm.Socket }

// Tool runs one of tpm2-tools on this TPM, and returns its standard output.
func (tpm *TPM) Tool(t testing.TB, name string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(name, append(args, "--tcti", tpm.TCTI())...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, &stderr)
	}
	return output
}

// WriteNV defines an NV index that holds data. The attributes that say who may
// read it are in tpm2_nvdefine's form, such as "authread|no_da".
func (tpm *TPM) WriteNV(t testing.TB, index uint32, attributes, password string, data []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "content")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	handle := fmt.Sprintf("%#x", index)
	tpm.Tool(t, "tpm2_nvdefine", handle, "--hierarchy", "o", "--size", fmt.Sprint(len(data)),
		"--attributes", "ownerwrite|"+attributes, "--index-auth", password)
	tpm.Tool(t, "tpm2_nvwrite", handle, "--hierarchy", "o", "--input", path)
}

// Stop cuts the power.
func (tpm *TPM) Stop() {
	if tpm.Process != nil {
		_ = tpm.Process.Kill()
		_, _ = tpm.Process.Wait()
		tpm.Process = nil
	}
}

// Restart cuts the power, if it is on, and restores it.
func (tpm *TPM) Restart(t testing.TB) {
	t.Helper()
	tpm.Stop()
	os.Remove(tpm.Socket)
	cmd := exec.Command("swtpm", "socket", "--tpm2", "--tpmstate", "dir="+tpm.state,
		"--server", "type=unixio,path="+tpm.Socket, "--ctrl", "type=unixio,path="+tpm.Socket+".ctrl",
		"--flags", "not-need-init,startup-clear")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	tpm.Process = cmd.Process

	deadline := time.Now().Add(2 * time.Minute)
	for {
		conn, err := net.Dial("unix", tpm.Socket)
		if err == nil {
			conn.Close()
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("swtpm did not start: %v", err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
