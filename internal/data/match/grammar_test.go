package match

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// A spelling is some text, and its normal form or its fault.
type spelling struct {
	text, want string
	fault      error
}

var networkRows = []spelling{
	{text: "203.0.113.7", want: "203.0.113.7"},
	{text: "203.0.113.7/32", want: "203.0.113.7"},
	{text: "203.0.113.0/24", want: "203.0.113.0/24"},
	{text: "203.0.113.0 / 24", want: "203.0.113.0/24"},
	{text: "203.0.113.0-203.0.113.255", want: "203.0.113.0/24"},
	{text: "203.0.113.5 – 203.0.114.9", want: "203.0.113.5-203.0.114.9"},
	{text: "0.0.0.0/0", want: "0.0.0.0/0"},
	{text: "255.255.255.255/32", want: "255.255.255.255"},
	{text: "::ffff:203.0.113.0/120", want: "203.0.113.0/24"},
	{text: "::FFFF:CB00:7100-203.0.113.9", want: "203.0.113.0-203.0.113.9"},
	{text: "::ffff:0:0/96", want: "0.0.0.0/0"},
	{text: "2001:0DB8:0:0::/32", want: "2001:db8::/32"},
	{text: "2001:db8::1/128", want: "2001:db8::1"},
	{text: "::/0", want: "::/0"},
	{text: "::/80", want: "::/80"},
	{text: "::1-::5", want: "::1-::5"},

	{text: "", fault: errEmpty},
	{text: "example.com", fault: errNotNetwork},
	{text: "203.0.113", fault: errNotNetwork},
	{text: "203.0.113.0-255", fault: errNotNetwork},
	{text: "203.0.113.7/24", fault: errHostBits},
	{text: "203.0.113.0/33", fault: errPrefixLength},
	{text: "203.0.113.0/255.255.255.0", fault: errPrefixLength},
	{text: "203.000.113.007", fault: errLeadingZeros},
	{text: "203.0.113.*", fault: errWildcardIP},
	{text: "203.0.113.9-203.0.113.8", fault: errBackwards},
	{text: "203.0.113.9-2001:db8::", fault: errMixedRange},
	{text: "fe80::1%eth0", fault: errZone},
}

var addressKeys = []spelling{
	{text: "203.0.113.7", want: "203.0.113.7"},
	{text: "203.0.113.7/32", want: "203.0.113.7"},
	{text: "203.0.113.7:443", want: "203.0.113.7"},
	{text: "::ffff:203.0.113.7", want: "203.0.113.7"},
	{text: "0:0:0:0:0:FFFF:cb00:7107", want: "203.0.113.7"},
	{text: "2001:0DB8:0000::0001", want: "2001:db8::1"},
	{text: "[2001:db8::1]", want: "2001:db8::1"},
	{text: "[2001:db8::1]:443", want: "2001:db8::1"},
	{text: "fe80::1%eth0", want: "fe80::1"},

	{text: "203.0.113.0/24", fault: errNotOne},
	{text: "203.0.113.0-203.0.113.9", fault: errNotOne},
	{text: "203.0.113.07", fault: errLeadingZeros},
	{text: "3405803783", fault: errNotAddress},
	{text: "example.com", fault: errNotAddress},
}

// hostNames are read alike as rows and as keys.
var hostNames = []spelling{
	{text: "example.com", want: "example.com"},
	{text: "Example.COM.", want: "example.com"},
	{text: ".example.com", want: "example.com"},
	{text: "example.com:8080", want: "example.com"},
	{text: "com", want: "com"},
	{text: "_dmarc.r3---sn.example.com", want: "_dmarc.r3---sn.example.com"},
	{text: "BÜCHER.example", want: "xn--bcher-kva.example"},
	{text: "bu\u0308cher。example。", want: "xn--bcher-kva.example"},
	{text: "XN--BCHER-KVA.example", want: "xn--bcher-kva.example"},
	{text: "ｅｘａｍｐｌｅ.com", want: "example.com"},
	{text: "faß.example", want: "xn--fa-hia.example"},
	{text: "HTTPS://Example.com.:443/a?b=c#d", want: "example.com"},
	{text: "http://example.com:/", want: "example.com"},
	{text: "example.com/a/b", want: "example.com"},
	{text: "https://example.com?u=http://example.org", want: "example.com"},
	{text: "https://example.org:secret@example.com/", want: "example.com"},
	{text: `https://example.com\@example.org/`, want: "example.com"},
	{text: "https://b%C3%BCcher.ex%61mple/", want: "xn--bcher-kva.example"},

	{text: "example..com", fault: errEmptyLabel},
	{text: ".", fault: errEmptyLabel},
	{text: "*.example.com", fault: errWildcard},
	{text: "example.com,ads", fault: errNotName},
	{text: "https:///example.com", fault: errNoHost},
	{text: "https:/example.com", fault: errNoHost},
	{text: "a\u05d0.example", fault: errNotIDN},
	{text: strings.Repeat("a", 64) + ".example", fault: errLongName},
	{text: strings.Repeat("a.", 126) + "aa", fault: errLongName},
	{text: strings.Repeat("a.", 126) + "a", want: strings.Repeat("a.", 126) + "a"},
}

var domainRows = append([]spelling{
	{text: "||example.com^", want: "example.com"},
	{text: "||example.com^$third-party", fault: errAdblock},
	{text: "@@||example.com^", fault: errAdblock},
	{text: "example.com##.banner", fault: errAdblock},
	{text: "ann@example.com", fault: errEmail},
	{text: "203.0.113.7", fault: errAddress},
	{text: "203.0.113.0/24", fault: errAddress},
	{text: "http://[2001:db8::1]/", fault: errAddress},
	{text: "example.com example.org", fault: errWords},
}, hostNames...)

var hostKeys = append([]spelling{
	{text: "ann@example.com", want: "example.com"},
	{text: "https://example.com/a b", want: "example.com"},
	{text: "http://203.0.113.7/", want: "203.0.113.7"},
	{text: "http://[::1]:80/", want: "[0000:0000:0000:0000:0000:0000:0000:0001]"},
	{text: "two words", fault: errNotName},
}, hostNames...)

func TestRowsHaveOneNormalForm(t *testing.T) {
	for kind, spellings := range map[Kind][]spelling{IP: networkRows, Domain: domainRows} {
		for _, s := range spellings {
			span, err := kind.ParseRow(s.text)
			if !errors.Is(err, s.fault) || err == nil && kind.FormatRow(span) != s.want {
				t.Errorf("%v %q: got %q, %v", kind, s.text, kind.FormatRow(span), err)
			}
		}
	}
}

func TestKeysHaveOneNormalForm(t *testing.T) {
	for kind, spellings := range map[Kind][]spelling{IP: addressKeys, Domain: hostKeys} {
		list := &List{Kind: kind}
		for _, s := range spellings {
			question, err := list.Question(" " + s.text + "\t")
			if !errors.Is(err, s.fault) {
				t.Errorf("%v %q: got %v, want %v", kind, s.text, err, s.fault)
			}
			if key, _ := list.Key(question); key != s.want {
				t.Errorf("%v %q: got %q", kind, s.text, key)
			}
		}
	}
}

func TestCaveats(t *testing.T) {
	for _, c := range []struct {
		kind Kind
		text string
		want error
	}{
		{IP, "0.0.0.0/0", nil},
		{IP, "::ffff:0:0/96", errAllMapped},
		{Domain, "https://example.com/", nil},
		{Domain, "https://example.com/page", errWholeHost},
		{Domain, "host", errTopLevel},
	} {
		if got := c.kind.Caveat(c.text, parseRow(t, c.kind, c.text)); !errors.Is(got, c.want) {
			t.Errorf("%q: got %v", c.text, got)
		}
	}
}

func TestSplitLine(t *testing.T) {
	for _, c := range []struct {
		kind Kind
		line string
		want []string
	}{
		{IP, "", nil},
		{IP, "  # 203.0.113.7", nil},
		{IP, "203.0.113.0/24 ; SBL1", []string{"203.0.113.0/24"}},
		{IP, "203.0.113.7#scanner", []string{"203.0.113.7"}},
		{IP, "203.0.113.1 - 203.0.113.9", []string{"203.0.113.1 - 203.0.113.9"}},
		{Domain, "[Adblock Plus 2.0]", nil},
		{Domain, "! Title", nil},
		{Domain, "// Title", nil},
		{Domain, "\texample.com  # ads", []string{"example.com"}},
		{Domain, "example.com##.banner", []string{"example.com##.banner"}},
		{Domain, "0.0.0.0\ta.example b.example#c.example", []string{"a.example", "b.example"}},
		{Domain, "127.0.0.1 localhost", nil},
		{Domain, "fe80::1%lo0 localhost", nil},
		{Domain, "0.0.0.0 0.0.0.0", nil},
		{Domain, "a.example b.example", []string{"a.example b.example"}},
	} {
		if got := c.kind.SplitLine(c.line); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q", c.line, got)
		}
	}
}

// FuzzText checks that the normal form of a row or a key reads back as the same thing.
func FuzzText(f *testing.F) {
	for _, s := range slices.Concat(networkRows, addressKeys, domainRows, hostKeys) {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind := range grammars {
			for _, row := range append(kind.SplitLine(text), text) {
				span, err := kind.ParseRow(row)
				if err == nil && parseRow(t, kind, kind.FormatRow(span)) != span {
					t.Errorf("the row %q changes as %q", row, kind.FormatRow(span))
				}
			}
			list := &List{Kind: kind}
			if question, err := list.Question(text); err == nil {
				if _, err := list.Key(question); err != nil {
					t.Errorf("the key %q: %v", text, err)
				}
			}
		}
	})
}
