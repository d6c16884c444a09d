package auditcmd

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/swtpmtest"
)

// tools runs tpm2-tools against one swtpm, in one folder.
type tools struct {
	t    *testing.T
	dir  string
	tcti string
}

func (c tools) run(format string, args ...any) []byte {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-c", fmt.Sprintf(format, args...)+" && tpm2_flushcontext -t")
	cmd.Dir = c.dir
	cmd.Env = append(os.Environ(), "TPM2TOOLS_TCTI="+c.tcti)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

func (c tools) file(name string) []byte { return must(os.ReadFile(filepath.Join(c.dir, name))) }

func TestTPM2Tools(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	ca := swtpmtest.NewCA(t)
	tpm := swtpmtest.Start(t, swtpmtest.Options{CA: ca, Banks: "sha1,sha256,sha384,sha512"})
	c := tools{t, t.TempDir(), tpm.TCTI()}
	for index, key := range map[string]string{"0x1c00002": "RSA 2048", "0x1c00016": "ECC P-384"} {
		expect(t, audit(t, "ek", c.run("tpm2_nvread %s", index), "--roots", ca.Roots(t)), 0, "swtpm", "virtual", key)
	}
	c.run("echo boot >data && tpm2_pcrevent 4 data && tpm2_createek -c ek.ctx -G ecc")
	c.run("swtpm_ioctl --unix %s.ctrl -h launch", tpm.Socket) // a dynamic launch, which resets PCRs 17 to 22
	check := func(key, signature, pcrs []byte, more ...any) []any {
		args := []any{
			"quote", "--ak", key, "--message", c.file("msg"), "--signature", signature,
			"--pcrs", pcrs, "--nonce", "0xC0FFEE",
		}
		return append(args, more...)
	}

	for _, key := range []struct{ kind, scheme, hash, pcrs string }{
		{"rsa", "rsassa", "sha1", "sha1:4"},
		{"rsa", "rsapss", "sha512", "sha512:all"},
		{"ecc384", "ecdsa", "sha384", "sha384:4,23+sha1:0,1,2,3,4,5,6,7,8,9"},
		{"ecc", "ecdsa", "sha256", "sha256:4,17,18"},
	} {
		c.run("tpm2_createak -C ek.ctx -c ak.ctx -G %s -s %s -g %s -u tss", key.kind, key.scheme, key.hash)
		for _, format := range []string{"pem", "der", "tpmt"} {
			c.run("tpm2_readpublic -c ak.ctx -f %s -o %[1]s", format)
		}
		quote := fmt.Sprintf("tpm2_quote -c ak.ctx -l %s -g %s --scheme %s -q c0ffee -m msg -s sig",
			key.pcrs, key.hash, key.scheme)
		for _, formats := range []string{"-f plain -F values", "-f tss -F serialized"} {
			printed := c.run("%s -o pcrs %s", quote, formats)
			for _, format := range []string{"tss", "pem", "der", "tpmt"} {
				args := check(c.file(format), c.file("sig"), c.file("pcrs"))
				expect(t, audit(t, args...), 0, strings.ToUpper(key.scheme))
			}
			withReference := check(c.file("pem"), c.file("sig"), printed,
				"--reference", c.run("tpm2_pcrread %s", key.pcrs))
			expect(t, audit(t, withReference...), 0, "reference: matches")
			expect(t, audit(t, check(c.file("pem"), flipped(c.file("sig"), 20), printed)...), 3, "signature")
		}
	}

	good := check(c.file("tss"), c.file("sig"), c.file("pcrs"))
	if o := audit(t, good...); strings.Contains(o.Must(t), "ffffffff") {
		t.Errorf("no launch in %s", o.Stdout)
	}
	expect(t, audit(t, check(c.file("tss"), c.file("sig"), c.run("tpm2_pcrread"))...), 0, "93 of the PCR values")
	expect(t, audit(t, check(c.file("tss"), c.file("sig")[:30], c.file("pcrs"))...), 2, "signature is truncated")
	noLaunch := banks{"sha256": {"17": strings.Repeat("f", 64)}}.file()
	expect(t, audit(t, append(good, "--reference", noLaunch)...), 3, "sha256 PCR 17 is")
	expect(t, audit(t, append(good, "--reference", "")...), 2)

	// An unrestricted key signs whatever it is given, even a quote.
	const attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|sign"
	c.run("tpm2_createprimary -G ecc:ecdsa-sha256 -c free.ctx -a '%s'", attributes)
	c.run("tpm2_readpublic -c free.ctx -o free")
	c.run("tpm2_sign -c free.ctx -o forged msg")
	expect(t, audit(t, check(c.file("free"), c.file("forged"), c.file("pcrs"))...), 3, "not restricted")
}
