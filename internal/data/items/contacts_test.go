package items

import (
	"strings"
	"testing"
)

func vCard(lines ...string) string {
	return "BEGIN:VCARD\r\nVERSION:3.0\r\n" + strings.Join(lines, "\r\n") + "\r\nEND:VCARD\r\n"
}

// check wants the items exactly, and the messages to hold some words, or to be absent.
func check(t *testing.T, name, text string, o Options, wantItems, wantMessage string) {
	t.Helper()
	got := describe(name, text, o)
	items, message := got, ""
	if i := strings.Index(got, "note: "); i >= 0 {
		items, message = strings.TrimSpace(got[:i]), got[i:]
	}
	if strings.HasPrefix(got, "error: ") {
		items, message = "", got
	}
	if items != wantItems || !strings.Contains(message, wantMessage) || (message == "") != (wantMessage == "") {
		t.Errorf("%q:\n got %s\nwant %s and %q", text, got, wantItems, wantMessage)
	}
}

func TestATelIsOneNumber(t *testing.T) {
	skipping := Options{Rule: "phone", Region: "GB", SkipInvalid: true}
	for tel, want := range map[string]string{
		`TEL:+390288888888\,\,7700900123`:                    "+390288888888",
		`TEL:+390288888888,7700900123`:                       "+390288888888",
		`TEL:+390288888888\;7700900123`:                      "+390288888888",
		`TEL:+390288888888;7700900123#`:                      "+390288888888",
		`TEL:+390288888888p7700900123`:                       "+390288888888",
		`TEL:+39 02 8888 8888 W 7700 900123`:                 "+390288888888",
		`TEL;VALUE=uri:tel:7700900456;phone-context=+91`:     "+917700900456",
		`TEL;VALUE=uri:tel:7700900456,,12;phone-context=+91`: "+917700900456",
		`TEL;phone-context=+91:7700900456`:                   "+917700900456",
	} {
		check(t, "a.vcf", vCard(tel), skipping, "3:"+want+"[]", "")
	}
	check(t, "a.vcf", vCard("TEL:tel:7700900456;phone-context=example.com"), skipping, "", "phone-context is no")
	check(t, "a.vcf", vCard("TEL:+447700900123, +447700900124"), skipping, "", "not one phone number")
}

func TestACellIsSplitUnlessItMayHoldAPause(t *testing.T) {
	const both = "2:+447700900123[] 2:+447700900124[]"
	for _, c := range []struct{ cell, items, message string }{
		{"07700 900123;07700 900124", both, ""},
		{"07700900123, 07700900124", both, ""},
		{"+447700900123,+447700900124", both, ""},
		{"07700900123;ext=5 / 07700900124;", both, ""},
		{"07700900123,07700900124", both, "not as one with a dialling pause"},
		{"07700900123,,42# ::: 07700900124", both, "dialled after a pause"},
		{"+390288888888p7700900123", "2:+390288888888[]", ""},
		{"+390288888888,,7700900123", "", "dialled after a pause"},
		{"+390288888888,, 7700 900123", "", "dialled after a pause"},
		{"+390288888888;7700900123", "", "dialled after a pause"},
		{"02079460018,,07700900123", "", "dialled after a pause"},
		{"tel:7700900456;phone-context=+91", "2:+917700900456[]", ""},
		{"tel:7700900456;phone-context=example.com", "", "phone-context is no"},
	} {
		o := Options{Rule: "phone", Region: "GB", SkipInvalid: true}
		check(t, "a.csv", "name,phone\nAnn,\""+c.cell+"\"\n", o, c.items, c.message)
		check(t, "a.txt", "\n"+c.cell+" \n", o, c.items, c.message)
	}
}

func TestCardsAsTheyAreWritten(t *testing.T) {
	const tel = "TEL:07700 900123"
	named := Options{Rule: "phone", Region: "GB", Labels: []string{"name"}}
	for _, c := range []struct{ text, items string }{
		{
			strings.TrimSpace(vCard("FN:A", tel)) + "\uFEFF" + vCard("FN:B", tel),
			"4:+447700900123[A] 8:+447700900123[B]",
		},
		{vCard("AGENT:", vCard("FN:B", "TEL:07700 900124")+"FN:A", tel), "10:+447700900123[A]"},
		{vCard("AGENT:"+vCard("FN:B", "TEL:07700 900124")+"FN:A", tel), "9:+447700900123[A]"},
		{vCard("FN:A", "NOTE:met", "in May", "End: 5pm", "Tel: 07700 900124", tel), "8:+447700900123[A]"},
		{vCard("FN:Zo\xc3", " \xab", tel), "5:+447700900123[Zoë]"},
		{vCard("FN:A", "NOTE:\xff", "X-A;ENCODING=QUOTED-PRINTABLE:=FF=", "", tel), "7:+447700900123[A]"},
		{vCard("FN;CHARSET=ISO-8859-1;QUOTED-PRINTABLE:Zo=EB", tel), "4:+447700900123[Zoë]"},
		{vCard("FN:A", tel, "NOTE;QUOTED-PRINTABLE:a="), "4:+447700900123[A]"},
	} {
		check(t, "a.vcf", c.text, named, c.items, "")
	}
}

func TestABrokenCardCostsOnlyItself(t *testing.T) {
	good := vCard("FN:B", "TEL:07700 900124")
	for broken, message := range map[string]string{
		"BEGIN:VCARD\nVERSION:3.0\nFN:A\nTEL:07700 900123\nNOTE:\n": "line 1: .*no END",
		"BEGIN:VCARD\nVERSION:3.0\nFN:A\nNOTE:\nNOTE:\nTEL:0770":    "line 1: .*no END",
		vCard("FN:\xff", "TEL:07700 900123"):                        "line 3: .*not UTF-8",
		vCard("ORG:A", "TEL 07700 900123"):                          "line 4: .*want a vCard property",
		vCard("TEL:020 7946 001", "8"):                              "line 4: .*want a vCard property",
		"a\nb\nc\nTEL:07700 900123\nEND:VCARD\n":                    "line 1: .*want BEGIN",
	} {
		line, cause, _ := strings.Cut(message, ".*")
		o := Options{Rule: "phone", Region: "GB", Labels: []string{"name"}}
		check(t, "a.vcf", broken+good, o, "", "error: a.vcf, "+line)
		o.SkipInvalid = true
		check(t, "a.vcf", broken+good, o, "9:+447700900124[B]", cause)
	}
}
