package tpmid

import (
	"bytes"
	"strings"
	"testing"

	"github.com/argos/argos/transcript"
)

func sampleBoot() (*Identity, []transcript.PCR) {
	id := &Identity{AK: []byte("ak"), EKs: []EK{{Public: []byte("rsa")}, {Public: []byte("ecc")}}}
	var pcrs []transcript.PCR
	for _, index := range []uint8{0, 2, 4, 7, 9, 11, 12, 13} {
		pcrs = append(pcrs, transcript.PCR{Index: index, Value: bytes.Repeat([]byte{index}, 32)})
	}
	return id, pcrs
}

// sampleCode was computed from the specification, by another program.
const sampleCode = "825A-8BMM-1DSQ-7C4B-A2K7-96AA-RJNM-NSEP"

func TestCodeCoversKeysAndBoot(t *testing.T) {
	id, pcrs := sampleBoot()
	code, err := id.Code(append(pcrs, transcript.PCR{Index: 23, Value: []byte("not covered")}))
	if err != nil || code.String() != sampleCode {
		t.Fatalf("got %v, %v", code, err)
	}
	for i := range pcrs {
		id, changed := sampleBoot()
		changed[i].Value[31]++
		if other, _ := id.Code(changed); other == code {
			t.Errorf("PCR %d is not covered", pcrs[i].Index)
		}
		changed[i].Value = changed[i].Value[:20]
		if _, err := id.Code(changed); err == nil {
			t.Errorf("PCR %d may be of the SHA-1 bank", pcrs[i].Index)
		}
	}
	for name, change := range map[string]func(*Identity){
		"AK":       func(id *Identity) { id.AK[0]++ },
		"last EK":  func(id *Identity) { id.EKs[1].Public[0]++ },
		"added EK": func(id *Identity) { id.EKs = append(id.EKs, EK{}) },
		"boundary": func(id *Identity) { id.EKs = []EK{{Public: []byte("rs")}, {Public: []byte("aecc")}} },
	} {
		id, _ := sampleBoot()
		change(id)
		if other, _ := id.Code(pcrs); other == code {
			t.Errorf("the %s is not covered", name)
		}
	}
}

func TestParseCode(t *testing.T) {
	const want = "0123-4567-89AB-CDEF-GHJK-MNPQ-RSTV-WXY1"
	for _, text := range []string{
		want, strings.ToLower(want), strings.ReplaceAll(want, "-", ""), strings.ReplaceAll(want, "-", " \u2013\u00a0"),
		" Ol23 4567 89ab cdef\r\nghjk mnpq rstv wxyI\n",
	} {
		if code, err := ParseCode(text); err != nil || code.String() != want {
			t.Errorf("%q gave %v, %v", text, code, err)
		}
	}
	for _, text := range []string{"", want[1:], want + "0", "U" + want[1:], want[:38] + "=", want + want} {
		if code, err := ParseCode(text); err == nil {
			t.Errorf("%q gave %v", text, code)
		}
	}
}

func FuzzParseCode(f *testing.F) {
	f.Add(sampleCode)
	f.Fuzz(func(t *testing.T, text string) {
		code, err := ParseCode(text)
		if err == nil && strings.Map(codeCharacter, code.String()) != strings.Map(codeCharacter, text) {
			t.Errorf("%q became %v", text, code)
		}
	})
}
