package normalize

import (
	"errors"
	"strings"
	"testing"
)

var cases = []struct{ rule, region, key, want, fault string }{
	{None, "", " 002272", " 002272", ""},
	{"", "", "", "", "empty"},
	{Lower, "", " E\u0301cole ", "\u00e9cole", ""},
	{Lower, "", " ", "", "empty"},
	{Email, "", " Ann.Lee+x@Example.COM ", "ann.lee+x@example.com", ""},
	{Email, "", `"Lee, Ann" <Ann@Bücher.example>`, "ann@xn--bcher-kva.example", ""},
	{Email, "", "mailto:ann@example.com", "ann@example.com", ""},
	{Email, "", "ann@example.com; bo@example.com", "", "not one email"},
	{Email, "", "A <ann@example.com>, B <bo@example.com>", "", "not one email"},
	{Email, "", "ann", "", "not one email"},
	{Phone, "GB", "07700 900123", "+447700900123", ""},
	{Phone, "gb", "+44 (0)7700-900123", "+447700900123", ""},
	{Phone, "GB", "0044 7700 900123", "+447700900123", ""},
	{Phone, "GB", "447700900123", "+447700900123", ""},
	{Phone, "GB", "7700900123", "+447700900123", ""},
	{Phone, "GB", "'+447700900123", "+447700900123", ""},
	{Phone, "GB", "\u202a+44\u00a07700\u00a0900123\u202c", "+447700900123", ""},
	{Phone, "US", "(202) 555-0143 ext. 12", "+12025550143", ""},
	{Phone, "", "tel:+1-202-555-0143;ext=5", "+12025550143", ""},
	{Phone, "US", "202.555.0143", "+12025550143", ""},
	{Phone, "DE", "030/1234567", "+49301234567", ""},
	{Phone, "GB", "tel:202-555-0143;phone-context=+1", "+12025550143", ""},
	{Phone, "", "TEL:555-0143;ext=5;Phone-Context=%2B1-202", "+12025550143", ""},
	{Phone, "GB", "tel:+1-202-555-0143;phone-context=+44", "+12025550143", ""},
	{Phone, "GB", "tel:7700900123;phone-context=example.com", "", "phone-context"},
	{Phone, "GB", "+5215512345678", "+525512345678", ""},
	{Phone, "MX", "044 55 1234 5678", "+525512345678", ""},
	{Phone, "GB", "+5225512345678", "", "digits"},
	{Phone, "FR", "06\u202f12\u200934\u201156\u221278", "+33612345678", ""},
	{Phone, "GB", "+390288888888pp7700900123", "+390288888888", ""},
	{Phone, "GB", "+390288888888,,7700900123", "", "not one phone"},
	{Phone, "GB", "4.41E+11", "", "spreadsheet"},
	{Phone, "GB", "4,41E+11", "", "spreadsheet"},
	{Phone, "DE", "301234567.0", "", "spreadsheet"},
	{Phone, "GB", "07700 900123, 07700 900124", "", "not one phone"},
	{Phone, "GB", "07700 900123 / 07700 900124", "", "not a phone"},
	{Phone, "US", "555-0143", "", "digits"},
	{Phone, "", "07700 900123", "", "no known country code"},
	{HIBP, "", "password", "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8", ""},
}

func TestRules(t *testing.T) {
	for _, c := range cases {
		f, err := New(c.rule, c.region)
		if err != nil {
			t.Fatal(err)
		}
		got, err := f(c.key)
		rightFault := (err == nil) == (c.fault == "") && (err == nil || strings.Contains(err.Error(), c.fault))
		if got != c.want || !rightFault {
			t.Errorf("%s(%q) = %q, %v; want %q, %q", c.rule, c.key, got, err, c.want, c.fault)
		}
	}
}

func TestANationalNumberNeedsARegion(t *testing.T) {
	if _, err := phone("07700 900123", ""); !errors.Is(err, ErrNoCountry) {
		t.Errorf("got %v", err)
	}
}

func TestUnknownRules(t *testing.T) {
	for _, c := range [][2]string{{"upper", ""}, {Phone, "UK"}, {Lower, "GB"}} {
		if _, err := New(c[0], c[1]); err == nil {
			t.Errorf("New(%q, %q) succeeded", c[0], c[1])
		}
	}
}

func FuzzRules(f *testing.F) {
	for _, c := range cases {
		f.Add(c.key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		for rule, region := range map[string]string{Lower: "", Email: "", Phone: "GB"} {
			apply, _ := New(rule, region)
			if got, err := apply(key); (got == "") == (err == nil) {
				t.Errorf("%s(%q) = %q, %v", rule, key, got, err)
			}
		}
	})
}
