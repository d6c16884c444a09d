package passwords

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
)

// The hashes are OpenSSL's.
func TestHashes(t *testing.T) {
	for _, c := range []struct {
		algorithm      Algorithm
		password, hash string
	}{
		{SHA1, "password", "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8"},
		{SHA1, "", "DA39A3EE5E6B4B0D3255BFEF95601890AFD80709"},
		{SHA1, " caf\xe9", "47C955831DE53A7E9F4414DB21C173DF82B2E689"},
		{NTLM, "password", "8846F7EAEE8FB117AD06BDD830B7586C"},
		{NTLM, "", "31D6CFE0D16AE931B73C59D7E0C089C0"},
		{NTLM, "Zoë 🔑", "B82A7F3E6E978D94BAAF60381F608437"},
	} {
		got, err := c.algorithm.Hash(c.password)
		if err != nil || fmt.Sprintf("%X", got) != c.hash {
			t.Errorf("%v of %q: got %X, %v", c.algorithm, c.password, got, err)
		}
		if parsed, err := c.algorithm.ParseHash(strings.ToLower(c.hash)); err != nil || !bytes.Equal(parsed, got) {
			t.Errorf("%s parses as %X, %v", c.hash, parsed, err)
		}
	}
	if _, err := NTLM.Hash("caf\xe9"); err == nil {
		t.Error("bytes that are not text have an NTLM hash")
	}
}

func TestParseHashRefusesWithoutQuoting(t *testing.T) {
	for _, text := range []string{"hunter2", "8846F7EAEE8FB117AD06BDD830B7586C", strings.Repeat("g", 40)} {
		if _, err := SHA1.ParseHash(text); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func withDetails(details []byte) dataset.Header {
	return dataset.Header{Kind: dataset.Hashes, Scheme: dataset.Scan, Details: details}
}

func TestDetails(t *testing.T) {
	const count = "\x00\x00\x00\x00\x00\x00\x01\x02"
	got, err := ParseDetails(withDetails([]byte("\x01\x02\x01" + count)))
	if err != nil || got != (Details{Algorithm: NTLM, MinCount: 258, Gaps: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, details := range map[string]string{
		"none":              "",
		"a later version":   "\x02\x01\x00" + count,
		"another algorithm": "\x01\x03\x00" + count,
		"another flag":      "\x01\x01\x02" + count,
		"a count of zero":   "\x01\x01\x00" + strings.Repeat("\x00", 8),
		"short":             "\x01\x01\x00" + count[1:],
		"long":              "\x01\x01\x00" + count + "\x00",
	} {
		if _, err := ParseDetails(withDetails([]byte(details))); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseDetails(f *testing.F) {
	f.Add(Details{Algorithm: SHA1, MinCount: 1}.marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := ParseDetails(withDetails(data)); err == nil && !bytes.Equal(d.Header().Details, data) {
			t.Errorf("%x has another encoding", data)
		}
	})
}
