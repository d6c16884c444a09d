package auditcmd

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-attestation/attest"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/toolquote"
)

// These tests take go-attestation's opinion of every real quote and event log.

var hashes = map[quote.Bank]crypto.Hash{
	quote.SHA1:   crypto.SHA1,
	quote.SHA256: crypto.SHA256,
	quote.SHA384: crypto.SHA384,
}

func realGoogleQuotes(t *testing.T, name, nonce string) []realQuote {
	return googleQuotes(fields(shared(t, "go-tpm-tools/gce-cos-85-"+name+".pb")), nonce)
}

// platformOf gives one key's quotes as go-attestation collects them.
func platformOf(quotes ...realQuote) attest.PlatformParameters {
	p := attest.PlatformParameters{Public: quotes[0].key, EventLog: quotes[0].log}
	for _, q := range quotes {
		p.Quotes = append(p.Quotes, attest.Quote{Quote: q.message, Signature: q.signature})
		for index := range len(q.pcrs) {
			value := must(hex.DecodeString(q.pcrs[strconv.Itoa(index)]))
			p.PCRs = append(p.PCRs, attest.PCR{Index: index, Digest: value, DigestAlg: hashes[q.bank]})
		}
	}
	return p
}

func TestLogsAgreeWithGoAttestation(t *testing.T) {
	t.Parallel()
	logs := map[string][]byte{
		"no-nonce":  realGoogleQuotes(t, "no-nonce", "")[0].log,
		"nonce9009": realGoogleQuotes(t, "nonce9009", "")[0].log,
		"windows":   windowsQuote(t).log,
	}
	for _, name := range []string{
		"go-tpm-tools/debian-10.bin", "go-tpm-tools/glinux-alex.bin", "go-tpm-tools/rhel8-uefi.bin",
		"go-tpm-tools/ubuntu-2404-amd-sevsnp.bin", "HIRS/TpmLogSHA1.bin",
		"go-attestation/ebs_event_missing_eventlog", "go-attestation/short_no_action_eventlog",
	} {
		logs[name] = shared(t, name)
	}
	for name, data := range logs {
		t.Run(name, func(t *testing.T) {
			ours, theirs := must(eventlog.Parse(data)), must(attest.ParseEventLog(data))
			if len(ours.Banks) != len(theirs.Algs) {
				t.Fatalf("banks %v and %v", ours.Banks, theirs.Algs)
			}
			for _, bank := range ours.Banks {
				compareBank(t, ours, theirs, bank)
			}
		})
	}

	sm3 := must(base64.StdEncoding.DecodeString(string(shared(t, "tpm2-tss/binary_measurements_hcrtm.b64"))))
	if _, err := attest.ParseEventLog(sm3); err == nil {
		t.Error("go-attestation now reads a log with an SM3 bank, so compare that one too")
	}
}

// compareBank has go-attestation replay its events to our values, and compares the events.
func compareBank(t *testing.T, ours *eventlog.Log, theirs *attest.EventLog, bank quote.Bank) {
	var pcrs []attest.PCR
	for _, pcr := range ours.Replay(bank) {
		pcrs = append(pcrs, attest.PCR{Index: int(pcr.Index), Digest: pcr.Value, DigestAlg: hashes[bank]})
	}
	events, err := theirs.Verify(pcrs)
	if err != nil {
		t.Fatalf("%v: %v", bank, err)
	}
	same := slices.EqualFunc(ours.Events, events, func(x eventlog.Event, y attest.Event) bool {
		return int(x.PCR) == y.Index && uint32(x.Type) == uint32(y.Type) &&
			bytes.Equal(x.Data, y.Data) && bytes.Equal(x.Digest(bank), y.Digest)
	})
	if !same {
		t.Errorf("%v: our %d events are not its %d", bank, len(ours.Events), len(events))
	}
}

func (q realQuote) passesOurs() bool {
	key, err := toolquote.ParseKey(q.key)
	if err != nil {
		return false
	}
	_, err = toolquote.Evidence{
		Key:    key,
		Quotes: []toolquote.Signed{{Attest: q.message, Signature: q.signature}},
		Nonce:  must(hex.DecodeString(q.nonce)),
		PCRs:   must(toolquote.ParsePCRs(banks{q.bank.String(): q.pcrs}.file(), nil)),
	}.Check()
	return err == nil
}

func (q realQuote) passesTheirs() bool {
	key, err := attest.ParseAKPublic(q.key)
	if err != nil { // Azure's key is PEM, and its signature is bare
		key = &attest.AKPublic{Public: must(toolquote.ParseKey(q.key)).Public(), Hash: crypto.SHA256}
		q.signature = slices.Concat([]byte{0, 0x14, 0, 0x0b, 1, 0}, q.signature)
	}
	p := platformOf(q)
	return key.Verify(p.Quotes[0], p.PCRs, must(hex.DecodeString(q.nonce))) == nil
}

func TestQuotesAgreeWithGoAttestation(t *testing.T) {
	t.Parallel()
	azure, _ := azureQuote(t)
	for i, genuine := range slices.Concat(
		realGoogleQuotes(t, "no-nonce", ""),
		realGoogleQuotes(t, "nonce9009", "9009"),
		[]realQuote{windowsQuote(t), azure},
	) {
		for name, change := range map[string]func(*realQuote){
			"nothing":   func(*realQuote) {},
			"message":   func(q *realQuote) { q.message = flipped(q.message, len(q.message)-1) },
			"signature": func(q *realQuote) { q.signature = flipped(q.signature, 99) },
			"nonce":     func(q *realQuote) { q.nonce += "00" },
			"PCR":       func(q *realQuote) { q.pcrs["7"] = q.pcrs["0"] },
		} {
			q := genuine
			q.pcrs = maps.Clone(q.pcrs)
			change(&q)
			if ours, theirs := q.passesOurs(), q.passesTheirs(); ours != theirs || ours != (name == "nothing") {
				t.Errorf("quote %d with %s changed: ours passes %t, and theirs %t", i, name, ours, theirs)
			}
		}
	}
}

func TestPlatformParameters(t *testing.T) {
	t.Parallel()
	quotes := realGoogleQuotes(t, "nonce9009", "9009")
	file := must(json.Marshal(platformOf(quotes...)))
	line := []any{"quote", "--nonce", "9009", "--platform"}
	expect(t, audit(t, append(line, file)...), 0, "72 PCRs", "sha384:", "log: matches", "Secure Boot: on", "give --ak")
	expect(t, audit(t, append(line, file, "--ak", quotes[0].key, "--json")...), 0, `"mode": "on"`, "sha384")
	expect(t, audit(t, append(line, file, "--ak", windowsQuote(t).key)...), 3, "another key")
	expect(t, audit(t, append(line, slices.Concat([]byte("\ufeff{\"TPMVersion\":2,"), file[1:]))...), 0)
	expect(t, audit(t, append(line, slices.Concat(file, file))...), 2, "more follows")
	expect(t, audit(t, append(line, bytes.Replace(file, []byte("EventLog"), []byte("Log"), 1))...), 2, `"Log"`)
	expect(t, audit(t, "quote", "--platform", file), 3, "qualifying data")

	type platform = attest.PlatformParameters
	for _, c := range []struct {
		status int
		want   string
		change func(*platform)
	}{
		{3, "signature", func(p *platform) { p.Quotes[2].Signature = flipped(p.Quotes[2].Signature, 99) }},
		{3, "do not hash", func(p *platform) { p.PCRs[71].Digest[0] ^= 1 }},
		{3, "no quote covers 24", func(p *platform) { p.Quotes = p.Quotes[:2] }},
		{3, "sha256 PCR 0 ", func(p *platform) { p.EventLog = changedDigest(p.EventLog, quote.SHA256) }},
		{2, "0 quotes", func(p *platform) { p.Quotes = nil }},
		{2, "PCR 256", func(p *platform) { p.PCRs[0].Index = 256 }},
		// go-attestation's own checks pass the rest.
		{3, "restricted", func(p *platform) { p.Public = flipped(p.Public, 5) }},
		{2, "given twice", func(p *platform) { p.PCRs = append(p.PCRs, p.PCRs[0]) }},
		{2, "malformed", func(p *platform) { p.Quotes[0].Signature = slices.Concat(p.Quotes[0].Signature, []byte{0}) }},
		{2, "has 40 bytes", func(p *platform) {
			p.PCRs[0].Digest = append(p.PCRs[0].Digest, p.PCRs[1].Digest...)
			p.PCRs[1].Digest = nil
		}},
	} {
		p := platformOf(quotes...)
		c.change(&p)
		expect(t, audit(t, append(line, must(json.Marshal(p)))...), c.status, c.want)
	}
}

func TestSecureBootIsAdvice(t *testing.T) {
	t.Parallel()
	log := shared(t, "go-tpm-tools/rhel8-uefi.bin")
	expect(t, audit(t, "log", log), 0, "# Secure Boot, by this log: on, with", "Red Hat", "It permits")
	expect(t, audit(t, "log", log, "--json"), 0, "Secure Boot, by this log: on")
	expect(t, audit(t, "log", shared(t, "go-tpm-tools/glinux-alex.bin")), 0, "this log: unknown, since")
}
