package policyfile_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
)

func TestParseRefuses(t *testing.T) {
	w := New()
	good := string(Must(w.Doc.Marshal()))
	pcr0 := fmt.Sprintf("%x", w.PCRs[0])
	for _, c := range []struct{ old, new, says string }{
		{good, "", "empty"},
		{good, "just text", "does not belong"},
		{good, good + "---\nlevel: development\n", "one YAML document"},
		{good, good + strings.Repeat("#", policyfile.MaxSize), "at most"},
		{"version: 1", "version: 3\nnovelty: true", "version 3"},
		{"datasets:\n", "datasets:\n" + strings.Repeat("  a: {}\n", 5000), "more than 4096"},
		{"version: 1\n", "", "version: 1"},
		{"level: host", "level: high", "must be one of"},
		{"level: host", "level: host\nlevel: development", "already defined"},
		{"    tpm: chip", "    tpm: chip\n    revokd: true", `unknown field "revokd"`},
		{"    tpm: chip", "    tpm: chip\n    revoked:", "revoked has no value"},
		{"    tpm: chip", "    tpm: chip\n    expires: 01/02/2027", "not a date"},
		{"    tpm: chip", "    tpm: chip\n    not-before: 2028-01-01\n    expires: 2027-01-01", "before it begins"},
		{"    tpm: chip", "    tpm: chip\n    references: [v9]", `no reference "v9"`},
		{"name: m", "name: v1", "used twice"},
		{"name: m", `name: "\e[2J"`, "a name is"},
		{pcr0, strings.Repeat("0", 64), "initial value"},
		{pcr0, strings.Repeat("0", 63) + "3", "initial value"},
		{pcr0, pcr0[:62], "31 bytes"},
		{" 7: ", " 8: ", "exactly [0 2 7]"},
		{"commitment: ", "publisher: ", "not a public key"},
		{"    monitor: ", "    #", "either monitor or image"},
	} {
		if !strings.Contains(good, c.old) {
			t.Fatalf("the policy lacks %q", c.old)
		}
		_, err := policyfile.Parse([]byte(strings.Replace(good, c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60q gave %v, want %q", c.new, err, c.says)
		}
	}
}

func TestParseAsUsersSave(t *testing.T) {
	w := New()
	w.Doc.Machines[0].Expires = Must(policyfile.ParseDate("2027-03-01"))
	good := string(Must(w.Doc.Marshal()))
	const date = `"2027-03-01T00:00:00Z"`
	pcr0 := fmt.Sprintf("%x", w.PCRs[0])
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(good)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for i, text := range []string{
		"\ufeff" + good,
		strings.ReplaceAll(good, "\n", "\r\n"),
		string(wide),
		"---\n" + good,
		strings.Replace(good, date, "2027-03-01", 1),
		strings.Replace(good, date, "2027-03-01 01:00:00+01:00", 1),
		strings.Replace(good, pcr0, "0x"+strings.ToUpper(pcr0), 1),
	} {
		if doc, err := policyfile.Parse([]byte(text)); err != nil || text == good || !reflect.DeepEqual(doc, w.Doc) {
			t.Errorf("variant %d: %v", i, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	w := New()
	f.Add(Must(w.Doc.Marshal()))
	f.Add(w.Sign(NewKey(), 1, Must(policyfile.ParseDate("2027-03-01"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := policyfile.Read(data)
		if err != nil {
			return
		}
		for i := range doc.Machines {
			doc.States(&doc.Machines[i])
		}
		text := Must(doc.Marshal())
		if again := Must(Must(policyfile.Parse(text)).Marshal()); !bytes.Equal(text, again) {
			t.Errorf("%s became %s", text, again)
		}
	})
}
