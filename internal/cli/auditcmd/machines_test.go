package auditcmd

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/test/testenv"
)

// These tests run the commands on evidence from real machines.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shared(t *testing.T, name string) []byte {
	return must(os.ReadFile(testenv.Shared(t, "tpm/"+name)))
}

// audit runs a command in this process. An argument of bytes is passed as a file.
func audit(t *testing.T, args ...any) testenv.Outcome {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	var line []string
	for i, arg := range args {
		if data, ok := arg.([]byte); ok {
			arg = filepath.Join(dir, fmt.Sprint("file", i))
			if err := os.WriteFile(arg.(string), data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		line = append(line, arg.(string))
	}
	var stdout, stderr strings.Builder
	cmd := Commands()[0]
	cmd.SilenceUsage = true
	cmd.SetArgs(line)
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	status := cmdenv.Status(cmd.Execute())
	return testenv.Outcome{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

func expect(t *testing.T, o testenv.Outcome, status int, texts ...string) {
	t.Helper()
	if o.Status != status || (status != 0 && o.Stdout != "") {
		t.Fatalf("status %d, want %d\n%s%s", o.Status, status, o.Stdout, o.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			t.Fatalf("no %q in\n%s%s", text, o.Stdout, o.Stderr)
		}
	}
}

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 1
	return data
}

// changedDigest alters the last event of PCR 0.
func changedDigest(log []byte, bank quote.Bank) []byte {
	log = slices.Clone(log)
	events := must(eventlog.Parse(log)).EventsOf(quote.Register{Bank: bank})
	events[len(events)-1].Digest(bank)[0] ^= 1
	return log
}

type banks map[string]map[string]string

func (b banks) file() []byte { return must(json.Marshal(b)) }

func TestRealLogs(t *testing.T) {
	t.Parallel()
	want := map[string]banks{}
	if err := json.Unmarshal(shared(t, "go-tpm-tools/expected-pcrs.json"), &want); err != nil || len(want) != 4 {
		t.Fatal(len(want), err)
	}
	for name, pcrs := range want {
		log := shared(t, "go-tpm-tools/"+name)
		var got banks
		if err := json.Unmarshal([]byte(audit(t, "log", log, "--json").Must(t)), &got); err != nil {
			t.Fatal(err)
		}
		for bank, values := range pcrs {
			for index, value := range values {
				if got[bank][index] != value {
					t.Errorf("%s: %s PCR %s is %q, want %s", name, bank, index, got[bank][index], value)
				}
			}
		}
		expect(t, audit(t, "log", log, "--pcrs", []byte(audit(t, "log", log).Must(t))), 0, "EV_SEPARATOR")
		changed := changedDigest(log, quote.SHA1)
		expect(t, audit(t, "log", changed, "--pcrs", pcrs.file()), 3, "sha1 PCR 0 ", "EV_S_CRTM_VERSION")
		expect(t, audit(t, "log", log[:len(log)-3]), 2, "truncated")
	}

	log, list := shared(t, "HIRS/TpmLogSHA1.bin"), shared(t, "HIRS/TpmLogSHA1ExpectedPcrs.txt")
	expect(t, audit(t, "log", log, "--pcrs", list), 0, "(8)")
	expect(t, audit(t, "log", changedDigest(log, quote.SHA1), "--pcrs", list), 3, "sha1 PCR 0 ")

	log = shared(t, "tpm2-tss/binary_measurements_hcrtm.b64")
	list = banks{"sha1": {"0": "15f4e6ca457d1af6bc49511a93ba3500ad69acc5"}}.file()
	expect(t, audit(t, "log", log, "--pcrs", list), 0, "locality 4", "sm3_256:")
	log = must(base64.StdEncoding.DecodeString(string(log)))
	expect(t, audit(t, "log", changedDigest(log, quote.SHA1), "--pcrs", list), 3, "sha1 PCR 0 ")

	const exited = "31245808d6d35849bc394f6343f2b3ff908ed5e3"
	log = shared(t, "go-attestation/ebs_event_missing_eventlog")
	list = banks{"sha1": {"5": exited}}.file()
	if strings.Contains(audit(t, "log", log, "--json").Must(t), exited) {
		t.Error("the replay made events up")
	}
	expect(t, audit(t, "log", log, "--pcrs", list), 0, "ExitBootServices")
	expect(t, audit(t, "log", log, "--pcrs", bytes.Replace(list, []byte("3124"), []byte("3125"), 1)), 3, "sha1 PCR 5 ")

	log = shared(t, "go-attestation/short_no_action_eventlog")
	expect(t, audit(t, "log", log), 0, "locality 3")
	expect(t, audit(t, "log", flipped(log, 28)), 2, "event 0")
}

type realQuote struct {
	key, message, signature, log []byte
	nonce                        string
	bank                         quote.Bank
	pcrs                         map[string]string
}

func (q realQuote) run(t *testing.T) testenv.Outcome {
	args := []any{
		"quote", "--ak", q.key, "--message", q.message, "--signature", q.signature,
		"--nonce", q.nonce, "--pcrs", banks{q.bank.String(): q.pcrs}.file(),
	}
	if q.log != nil {
		args = append(args, "--event-log", q.log)
	}
	return audit(t, args...)
}

func (q realQuote) check(t *testing.T, logged int) {
	t.Helper()
	o := q.run(t)
	expect(t, o, 0, "RSASSA", "24 PCRs")
	if got := strings.Count(o.Stdout, "log: matches"); got != logged {
		t.Errorf("%d PCRs match the log, want %d", got, logged)
	}
	changed := func(want string, change func(*realQuote)) {
		t.Helper()
		other := q
		change(&other)
		expect(t, other.run(t), 3, want)
	}
	changed("signature", func(q *realQuote) { q.message = flipped(q.message, 20) })
	changed("signature", func(q *realQuote) { q.signature = flipped(q.signature, 99) })
	changed("signature", func(q *realQuote) { q.key = flipped(q.key, 200) })
	changed("qualifying data", func(q *realQuote) { q.nonce += "00" })
	if q.log != nil {
		changed(q.bank.String()+" PCR 0 ", func(q *realQuote) { q.log = changedDigest(q.log, q.bank) })
	}
	changed("do not hash", func(q *realQuote) { q.pcrs["7"] = q.pcrs["0"] })
}

// fields groups a protobuf message by field number. A number comes as one byte.
func fields(message []byte) map[protowire.Number][][]byte {
	all := map[protowire.Number][][]byte{}
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		_, _, tag := protowire.ConsumeTag(message)
		value := message[tag:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		all[number] = append(all[number], value)
		message = message[size:]
	}
	return all
}

// googleQuotes reads the quotes of a go-tpm-tools attestation, one for each bank.
func googleQuotes(attestation map[protowire.Number][][]byte, nonce string) []realQuote {
	var quotes []realQuote
	for _, encoded := range attestation[2] {
		parts := fields(encoded)
		pcrs := fields(parts[3][0])
		q := realQuote{
			key:       attestation[1][0],
			message:   parts[1][0],
			signature: parts[2][0],
			log:       attestation[3][0],
			nonce:     nonce,
			bank:      quote.Bank(pcrs[1][0][0]),
			pcrs:      map[string]string{},
		}
		for _, entry := range pcrs[2] {
			pcr := fields(entry)
			var index byte // protobuf leaves out a zero
			if len(pcr[1]) > 0 {
				index = pcr[1][0][0]
			}
			q.pcrs[fmt.Sprint(index)] = fmt.Sprintf("%x", pcr[2][0])
		}
		quotes = append(quotes, q)
	}
	return quotes
}

func TestGoogleAttestations(t *testing.T) {
	t.Parallel()
	for name, nonce := range map[string]string{"no-nonce": "", "nonce9009": "9009"} {
		attestation := fields(shared(t, "go-tpm-tools/gce-cos-85-"+name+".pb"))
		quotes := googleQuotes(attestation, nonce)
		if len(quotes) != 3 {
			t.Fatalf("%d quotes", len(quotes))
		}
		for _, q := range quotes {
			q.check(t, 10)
		}
		chain := []any{
			"--at", "2026-12-01",
			"--roots", shared(t, "go-tpm-tools/tpm_ek_root_1.cer"),
			"--intermediates", shared(t, "go-tpm-tools/tpm_ek_intermediate_2.crt"),
			"--intermediates", shared(t, "go-tpm-tools/tpm_ek_intermediate_3.crt"),
		}
		certificate := attestation[6][0]
		expect(t, audit(t, append([]any{"ek", certificate}, chain...)...), 0, "Google", "virtual")
		expect(t, audit(t, append([]any{"ek", flipped(certificate, 20)}, chain...)...), 3, "trusted root")
	}
}

func windowsQuote(t *testing.T) realQuote {
	var file struct {
		AK    struct{ Public []byte }
		Quote struct{ Quote, Signature []byte }
		Log   struct {
			Raw  []byte
			PCRs []struct {
				Index  int
				Digest []byte
			}
		}
	}
	if err := json.Unmarshal(shared(t, "go-attestation/windows_gcp_shielded_vm.json"), &file); err != nil {
		t.Fatal(err)
	}
	q := realQuote{
		key:       file.AK.Public,
		message:   file.Quote.Quote,
		signature: file.Quote.Signature,
		log:       file.Log.Raw,
		bank:      quote.SHA1,
		pcrs:      map[string]string{},
	}
	for _, pcr := range file.Log.PCRs {
		q.pcrs[fmt.Sprint(pcr.Index)] = fmt.Sprintf("%x", pcr.Digest)
	}
	return q
}

func TestWindowsAttestation(t *testing.T) {
	q := windowsQuote(t)
	expect(t, q.run(t), 0, "relies on SHA-1")
	q.check(t, 8)
}

// azureQuote also returns the bare values of its PCRs.
func azureQuote(t *testing.T) (realQuote, []byte) {
	file := shared(t, "azure-cvm-tooling/quote.bin")
	take := func(unit uint64) []byte {
		field := file[8 : 8+unit*binary.LittleEndian.Uint64(file)]
		file = file[8+len(field):]
		return field
	}
	signature := take(1)
	message := take(1)
	values := take(32)
	q := realQuote{
		key:       shared(t, "azure-cvm-tooling/akpub.pem"),
		message:   message,
		signature: signature,
		nonce:     "6368616c6c656e6765",
		bank:      quote.SHA256,
		pcrs:      map[string]string{},
	}
	for value := range slices.Chunk(values, 32) {
		q.pcrs[fmt.Sprint(len(q.pcrs))] = fmt.Sprintf("%x", value)
	}
	return q, values
}

func TestAzureQuote(t *testing.T) {
	q, values := azureQuote(t)
	bare := audit(t, "quote", "--ak", q.key, "--message", q.message, "--signature", q.signature,
		"--nonce", q.nonce, "--pcrs", values)
	expect(t, bare, 0, "restricted")
	q.check(t, 0)
}

func TestRealCertificates(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	roots := shared(t, "tpm-ca-certificates/MIRROR.tpm-ca-certificates.pem")
	intermediates := shared(t, "tpm-ca-certificates/MIRROR.tpm-intermediate-ca-certificates.pem")
	ek := func(file []byte, at string) testenv.Outcome {
		return audit(t, "ek", file, "--roots", roots, "--intermediates", intermediates, "--at", at)
	}
	st33 := shared(t, "paccor/st33-ek.crt")
	expect(t, ek(st33, "2026-12-01"), 0, "STMicroelectronics", "ST33HTPHAHD4", "chip", "RSA 2048")
	expect(t, ek(st33, "2031-01-02"), 3, "expired on 2031-01-01")
	expect(t, ek(st33[:700], "2026-12-01"), 2, "truncated")
	expect(t, audit(t, "ek", st33, "--roots", roots, "--at", "2026-12-01"), 3, "Intermediate CA 06", "not among")

	anchors, issuers := must(ekcert.ParseBundle(roots)), must(ekcert.ParseBundle(intermediates))
	if len(anchors) != 26 || len(issuers) != 143 {
		t.Fatalf("%d roots and %d intermediates", len(anchors), len(issuers))
	}
	for _, c := range issuers {
		if _, err := ekcert.Chain(c, anchors, issuers, c.NotBefore.AddDate(0, 6, 0)); err != nil {
			t.Errorf("%v: %v", c.Subject, err)
		}
	}
	for i := range st33 {
		if c, err := ekcert.Parse(flipped(st33, i)); err == nil {
			if _, err := ekcert.Verify(c, anchors, issuers, must(parseAt("2026-12-01"))); err == nil {
				t.Errorf("byte %d may change", i)
			}
		}
	}

	for _, name := range []string{"untouched", "with_padded_bytes", "with_security_assertions"} {
		expect(t, ek(shared(t, "HIRS/ek_cert_"+name+".cer"), "2020-01-01"), 3, "TPM 1.2")
	}
	authority := func(file []byte) testenv.Outcome {
		return audit(t, "ek", file, "--roots", shared(t, "HIRS/gstpmroot.crt"), "--at", "2020-01-01")
	}
	expect(t, authority(shared(t, "HIRS/stmtpmekroot.crt")), 0, "not a TPM's")
	intermediate, root := shared(t, "HIRS/stmtpmekint02.crt"), shared(t, "HIRS/stmtpmekroot.crt")
	expect(t, audit(t, "ek", intermediate, "--roots", root, "--at", "2020-01-01"), 0, "STM TPM EK Root CA")
	expect(t, authority(flipped(shared(t, "HIRS/stmtpmekroot.crt"), 999)), 3, "trusted root")
}
