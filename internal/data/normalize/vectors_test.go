package normalize

import (
	"flag"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers"

	"github.com/argos/argos/internal/test/vectortest"
)

var update = flag.Bool("update", false, "write docs/vectors/normalisation.json")

type ruleVector struct {
	Rule    string      `json:"rule"`
	Region  string      `json:"region"`
	Refused bool        `json:"refused,omitempty"`
	Cases   []keyVector `json:"cases,omitempty"`
}

type keyVector struct {
	Key       string `json:"key"`
	Normal    string `json:"normal,omitempty"`
	Refused   bool   `json:"refused,omitempty"`
	MayRefuse bool   `json:"may_refuse,omitempty"`
	MayAccept bool   `json:"may_accept,omitempty"`
}

// TestVectors also fails when a new Go or a new library brings other tables, which may change normal forms.
func TestVectors(t *testing.T) {
	rules := []ruleVector{
		newRuleVector("", "", plainKeys),
		newRuleVector(None, "", plainKeys),
		newRuleVector(HIBP, "", plainKeys),
		newRuleVector(Lower, "", lowerKeys),
		newRuleVector(Email, "", emailKeys),
		newRuleVector(Phone, "GB", phoneKeys),
		newRuleVector("upper", "", nil),
		newRuleVector("Lower", "", nil),
		newRuleVector(Lower, "GB", nil),
		newRuleVector(Phone, "UK", nil),
		newRuleVector(Phone, "001", nil),
	}
	for _, r := range regionalKeys {
		rules = append(rules, newRuleVector(Phone, r[0], r[1:]))
	}

	var spaces []rune
	var lowered strings.Builder
	for r := range unicode.MaxRune + 1 {
		if unicode.IsSpace(r) {
			spaces = append(spaces, r)
		}
		if utf8.ValidRune(r) {
			lowered.WriteRune(unicode.ToLower(r))
		}
	}
	vectortest.Check(t, "normalisation.json", map[string]any{
		"rules":         rules,
		"white_space":   spaces,
		"lower_case":    vectortest.Sum([]byte(lowered.String())),
		"assigned":      assignedRanges(),
		"phone_regions": phoneRegions(t),
	}, *update)
}

func newRuleVector(rule, region string, keys []string) ruleVector {
	apply, err := New(rule, region)
	v := ruleVector{Rule: rule, Region: region, Refused: err != nil}
	for _, key := range keys {
		key, marked := strings.CutPrefix(key, optional)
		normal, err := apply(key)
		v.Cases = append(v.Cases, keyVector{key, normal, err != nil, marked && err == nil, marked && err != nil})
	}
	return v
}

func assignedRanges() (ranges [][2]rune) {
	categories := []*unicode.RangeTable{
		unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Z, unicode.Cc, unicode.Cf, unicode.Co,
	}
	for r := range unicode.MaxRune + 1 {
		last := len(ranges) - 1
		switch {
		case !unicode.In(r, categories...):
		case last >= 0 && ranges[last][1] == r-1:
			ranges[last][1] = r
		default:
			ranges = append(ranges, [2]rune{r, r})
		}
	}
	return ranges
}

type phoneRegion struct {
	Region        string  `json:"region"`
	Code          int32   `json:"code"`
	Main          bool    `json:"main,omitempty"`
	International string  `json:"international,omitempty"`
	Prefix        string  `json:"prefix,omitempty"`
	Transform     string  `json:"transform,omitempty"`
	Pattern       string  `json:"pattern"`
	Lengths       []int32 `json:"lengths"`
	Local         []int32 `json:"local,omitempty"`
}

func phoneRegions(t *testing.T) (all []phoneRegion) {
	collection, err := phonenumbers.MetadataCollection()
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range collection.GetMetadata() {
		all = append(all, phoneRegion{
			Region:        m.GetId(),
			Code:          m.GetCountryCode(),
			Main:          phonenumbers.GetRegionCodeForCountryCode(int(m.GetCountryCode())) == m.GetId(),
			International: m.GetInternationalPrefix(),
			Prefix:        m.GetNationalPrefixForParsing(),
			Transform:     m.GetNationalPrefixTransformRule(),
			Pattern:       m.GetGeneralDesc().GetNationalNumberPattern(),
			Lengths:       m.GetGeneralDesc().GetPossibleLength(),
			Local:         m.GetGeneralDesc().GetPossibleLengthLocalOnly(),
		})
	}
	return all
}

// optional marks a key that a client with other tables may refuse where this one does not, or the reverse.
const optional = "\x00"

var plainKeys = []string{"", " ", "password", " Pass word\n", "e\u0301", "\u00e9", "\ufeffa", "\U0001f511", "a\x00b"}

var lowerKeys = []string{
	"", " \t\r\n", "Ann", " Ann  Lee ", "\v\fa\u0085", "\u00a0a\u3000", "\u1680\u2000a\u200a\u2028\u2029\u202f\u205f",
	"\ufeffA\ufeff", "\u200bA\u200b", "\u180eA", "\x1cA\x1f", "\u0085", "\ufeff",
	// Case, where a mapping with context or of several characters would differ.
	"ΟΔΟΣ", "οδος", "Σ", "ΑΣ ΑΣ.", "İSTANBUL", "I\u0307", "ISPARTA", "ı", "İ\u0301", "STRASSE", "Straße", "STRAẞE",
	"\u01c4\u01c5", "\u212a\u212b\u2126", "ſ", "\ufb01", "ＡＢＣ", "Ⅷ", "Ⓐ", "ᾈ", "\u13a0", "\u1c90", "\u10a0",
	"\U00010400", "\U0001e900", "\u023a", "\u2c2f", "\U00010570",
	// Composition, which comes after case.
	" E\u0301cole ", "ÉCOLE", "A\u030a", "a\u0323\u0307", "a\u0307\u0323", "J\u030c", "H\u0331", "\u1112\u1161\u11ab",
	"\u0958", "\u0344", "\uf900", "\U0002f800", "a\u2000b", "\u0301a", "x²", "\U0001f469\u200d\U0001f4bb",
	"x" + strings.Repeat("\u0316", 8),
	optional + "x" + strings.Repeat("\u0316", 30),
	optional + "x" + strings.Repeat("\u0316", 31),
	optional + "\u1100" + strings.Repeat("\u1161", 32),
	// Characters that are newer than Unicode 15.0.
	optional + "\u1c89", optional + "\ua7cb", optional + "\ua7dc", optional + "\U00010d50",
	optional + "\U00016ea0", optional + "\U000105d2\u0307", optional + "a\u0897\u0323",
}

var emailKeys = []string{
	"", " ", "ann", "@", "ann@", "@example.com", "ann@.", "ann@example.com", " Ann.Lee+x@Example.COM ",
	"\u0085ann@example.com\u00a0", "\ufeffann@example.com", "ann@localhost",
	// Display names and prefixes.
	"Ann <ann@example.com>", "<ann@example.com>", `"Lee, Ann" <Ann@Bücher.example>`, "a < b <ann@example.com>", "<>",
	"Ann < ann@example.com >", "Ann <ann@example.com", "Ann <ann@example.com> x", "ann@example.com>",
	"A <ann@example.com>, B <bo@example.com>", "ann@example.com; bo@example.com", "ann@example.com (Ann)",
	"MAILTO:ann@example.com", "<mailto:ann@example.com>", "mailto:mailto:ann@example.com", "mailto:@example.com",
	"mailto:ann@example.com?subject=x", "mailto:a%20b@example.com",
	// Local parts.
	"a b@example.com", "a\u2003b@example.com", "a\u0085b@example.com", "a,b@example.com", "a;b@example.com",
	"a<b@example.com", "a>b@example.com", `"a"@example.com`, ".a..b.@example.com", "a@b@example.com",
	"o'neil/x=y@example.com", "E\u0301@example.com", "ΟΔΟΣ@example.com", "İ@example.com", "用户@example.com",
	// Domains in ASCII.
	"a@example.com.", "a@example.com..", "a@.example.com", "a@example..com", "a@ex_ample.com", "a@ex ample.com",
	"a@-example.com", "a@example-.com", "a@ex--ample.com", "a@e--xample.com", "a@exa--mple.com", "a@192.0.2.1",
	"a@0x7f.1", "a@example.123", "a@[192.0.2.1]", "a@example.com:25", "a@ex%61mple.com", "a@example.com/",
	"a@exam\tple.com", "a@" + strings.Repeat("a", 64) + ".com", "a@XN--BCHER-KVA.example", "a@xn--a.example",
	optional + "a@xn--example-.com", "a@xn--0.example", "a@xn--bcher-2pa.example", optional + "a@xn--.example",
	// International domains.
	"a@bücher.example", "a@bu\u0308cher.example", "a@faß.example", "a@FAẞ.example", "a@ΟΔΟΣ.example", "a@οδος.example",
	"a@İ.example", "a@ｅｘａｍｐｌｅ。ｃｏｍ", "a@example.com。", "a@ex\u00adample.com", "a@\u00ad", "a@例え.テスト",
	"a@☃.example", "a@\U0001f4a9.example", "a@ü_.example", "a@a＿b.example", "a@a≠b.example", "a@⒈.example",
	"a@-ü.example", "a@ü-.example", "a@ü--a.example", "a@üü--a.example", "a@\u0301a.example", "a@a\u200db.example",
	"a@\u0915\u094d\u200d\u0937.example", "a@\u0646\u200c\u0647.example", "a@\u05d0\u05d1.example",
	"a@\ufffd.example",
	optional + "a@a\u05d0.example", optional + "a@\u05d0\u05d1.1a", optional + "a@\U0002ebf0.example",
}

var phoneKeys = []string{
	"", " ", "\u200e", "+", "12", "+44", "07700 900123", "7700900123", "447700900123", "4407700900123",
	"+44 (0)7700-900123", "+44 07700 900123", "0044 7700 900123", "00 1 202 555 0143", "000 44 7700 900123",
	"+0044 7700 900123", "+07700 900123", "+999 123 456 789", "++447700900123", "+ +447700900123", "(+44) 7700 900123",
	"44+7700900123", "'+447700900123", "''+447700900123", "[07700] 900.123", "07700_900123", "020 7946 0018",
	"7946 0018", "0800 1111", "07700 9001", "07700 9001234", "+44 7700 900123 456 789 012",
	"0" + strings.Repeat(" ", 239) + "7700900123", "0" + strings.Repeat(" ", 240) + "7700900123",
	// Other scripts and punctuation.
	"\u202a+44\u00a07700\u00a0900123\u202c", "\ufeff07700\u2011900\u2212123", "\t07700 900123\u0085", "07700\t900123",
	"＋４４（０）７７００９００１２３", "٠٧٧٠٠٩٠٠١٢٣", "۰۷۷۰۰۹۰۰۱۲۳", "०७७००९००१२३", "07700\u30fc900123",
	"07700\uff0d900123", "07700\uff0e900123", "0770090012³",
	// Extensions, pauses and lists.
	"07700 900123 ext. 12", "07700 900123 EXT12", "07700 900123, extension 5", "07700 900123x5#", "07700 900123 #5",
	"07700 900123 x", "07700 900123;", "07700 900123,5", "07700 900123p5", "07700 900123 ww*5#",
	"+390288888888pp7700900123", "+390288888888,,7700900123", "07700 900123, 07700 900124",
	"07700 900123 / 07700 900124", "0800 FLOWERS", "Tel. 07700 900123", "*67 07700 900123",
	// Spreadsheets.
	"4.41E+11", "4,41e11", "447700900123.0", "+447700900123,00", "447700900123.1", "770090.0000",
	// URIs.
	"tel:+44-7700-900123", "TEL:07700900123", "tel:%2B447700900123", "tel:+44%207700900123", "tel:+447700900123%",
	"%2B447700900123", "tel:+1-202-555-0143;ext=5", "tel:+12025550143;isub=7;a-b=", "07700900123;foo=bar",
	"tel:202-555-0143;phone-context=+1", "TEL:555-0143;ext=5;Phone-Context=%2B1-202",
	"tel:+1-202-555-0143;phone-context=+44", "tel:7700900123;phone-context=example.com",
	"tel:7700900123;phone-context=", "tel:447700900123;phone-context=+", "tel:+12025550143;phone-context=example.com",
	// Other countries.
	"+1 (202) 555-0143", "+1 1 202 555 0143", "+1 555 0143", "+1 000 000 0000", "+39 02 8888 8888", "+800 1234 5678",
	"+5215512345678", "+52 045 55 1234 5678", "+52 01 55 1234 5678", "+5225512345678", "+54 011 15 2345 6789",
	"+7 8 495 123 4567", "+7 800 123 4567", "+225 07 12 34 56 78", "+49 (0)30 1234567", "+683 4002",
}

// regionalKeys are a region and then its keys.
var regionalKeys = [][]string{
	{"", "+447700900123", "07700 900123", "00447700900123", "+00447700900123", "tel:555-0143;phone-context=+1-202"},
	{"gb", "07700 900123"},
	{"US", "(202) 555-0143", "1-202-555-0143", "202.555.0143", "555-0143", "011 44 7700 900123", "0044 7700 900123"},
	{"CA", "416 555 0143", "1 416 555 0143", "310 1234", "+1 310 1234"},
	{"AG", "460 1234", "268 460 1234", "1 460 1234"},
	{"GG", "256789", "01481 256789"},
	{"DE", "030/1234567", "301234567.0", "49301234567", "4930123456789012", "0049 30 1234567", "030 1"},
	{"FR", "06\u202f12\u200934\u201156\u221278", "33612345678", "612345678"},
	{"IT", "02 8888 8888", "39 02 8888 8888", "393 123 4567", "39 393 123 4567"},
	{"MX", "044 55 1234 5678", "55 1234 5678", "1 55 1234 5678", "01 55 1234 5678"},
	{"AR", "011 15-2345-6789", "011 2345-6789", "0343 15 555 1212", "9 11 2345 6789"},
	{"BR", "(11) 96123-4567", "0 21 11 96123 4567", "011 96123 4567", "0021 44 7700 900123", "55 96123 4567"},
	{"RU", "8 (495) 123-45-67", "8 800 123 45 67", "800 123 45 67", "7 495 123 45 67", "810 44 7700 900123"},
	{"BY", "8 029 491 1911", "8 801 123 4567"},
	{"IN", "098765 43210", "91 98765 43210", "91234 56789"},
	{"CN", "131 2345 6789", "010 1234 5678", "17951 131 2345 6789", "86 131 2345 6789"},
	{"JP", "090-1234-5678", "010 44 7700 900123"},
	{"AU", "0412 345 678", "0011 44 7700 900123", "1831 0412 345 678"},
	{"HU", "06 20 123 4567"},
	{"SM", "886377", "0549 886377"},
}
