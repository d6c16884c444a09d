package pir

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/internal/test/vectortest"
	"github.com/argos/argos/pir/internal/pirtest"
)

func TestListVectors(t *testing.T) {
	vectortest.Check(t, "match.json", map[string]any{
		"addresses":   pointVectors(t, match.IP, addressKeys),
		"hosts":       pointVectors(t, match.Domain, hostKeys),
		"directories": directoryVectors(t),
		"pages":       pageVectors(t),
		"exchanges":   exchangeVectors(t, "match.json", listExchanges),
	}, *update)
}

func listDetails(kind match.Kind, fences string) hexBytes {
	return slices.Concat([]byte{1, byte(kind)}, make([]byte, 8), []byte(fences))
}

// onePage returns a list without fences.
func onePage(t *testing.T, kind match.Kind, columns int, repeats bool) *match.List {
	list, err := match.Open(dataset.Header{
		Kind:    dataset.Indexed,
		Records: 1,
		Columns: make([]dataset.Column, columns),
		Repeats: repeats,
		Details: listDetails(kind, ""),
	})
	pirtest.Must(t, err)
	return list
}

type pointVector struct {
	Key       string   `json:"key"`
	Point     hexBytes `json:"point,omitempty"`
	Refused   bool     `json:"refused,omitempty"`
	MayRefuse bool     `json:"may_refuse,omitempty"`
	MayAccept bool     `json:"may_accept,omitempty"`
}

func pointVectors(t *testing.T, kind match.Kind, keys []string) (all []pointVector) {
	list := onePage(t, kind, 0, false)
	for _, key := range keys {
		key, marked := strings.CutPrefix(key, optional)
		question, err := list.Question(key)
		if err != nil {
			all = append(all, pointVector{Key: key, Refused: true, MayAccept: marked})
			continue
		}
		all = append(all, pointVector{Key: key, Point: question[8:], MayRefuse: marked})
	}
	return all
}

func directoryVectors(t *testing.T) (all []any) {
	addresses := []string{"9.255.255.255", "10.0.0.0", "10.0.0.1", "10.0.255.255", "10.1.0.0", "11.0.0.0", "::", "ff::"}
	hosts := []string{
		"a.biz", "com", "d.com", "e.com", "example.com", "www.example.com", "example-a.com", "org", "[::1]",
	}
	const fences = "\x00\x02\x04\x0a\x02\x03\x00\x00\x01\x02\x01\x01\x00\x01\x06"
	longest := "\x00\xff" + strings.Repeat("a", 255)
	for _, c := range []struct {
		name    string
		records uint64
		details hexBytes
		keys    []string
	}{
		{"one page", 1, listDetails(match.IP, ""), addresses[:1]},
		{"networks", 5, listDetails(match.IP, fences), addresses},
		{"a fence that ends in zeros", 2, listDetails(match.IP, "\x00\x07\x04\x0a\x00\x00\x00\x00\x00"), addresses[:3]},
		{"domains", 4, listDetails(match.Domain, "\x00\x05com.e\x05\x08xample.w\x00\x01o"), hosts},
		{"the longest fence", 2, listDetails(match.Domain, longest), hosts[:1]},
		{"too long a fence", 3, listDetails(match.Domain, longest+"\xff\x01a"), nil},
		{"short details", 1, listDetails(match.IP, "")[:9], nil},
		{"version 2", 1, unhex(t, "02 01 0000000000000000"), nil},
		{"kind 3", 1, listDetails(3, ""), nil},
		{"no pages", 0, listDetails(match.IP, ""), nil},
		{"a fence too few", 2, listDetails(match.IP, ""), nil},
		{"a fence too many", 1, listDetails(match.IP, "\x00\x01\x06"), nil},
		{"half a step", 2, listDetails(match.IP, "\x00"), nil},
		{"a step cut short", 2, listDetails(match.IP, "\x00\x02\x04"), nil},
		{"a step that shares too much", 2, listDetails(match.IP, "\x01\x01\x04"), nil},
		{"a step that adds nothing", 3, listDetails(match.IP, "\x00\x01\x04\x01\x00"), nil},
		{"a step down", 3, listDetails(match.IP, "\x00\x01\x06\x00\x01\x04"), nil},
		{"a step that could share more", 3, listDetails(match.IP, "\x00\x01\x04\x00\x02\x04\x01"), nil},
	} {
		v := map[string]any{"name": c.name, "records": c.records, "details": c.details}
		all = append(all, v)
		list, err := match.Open(dataset.Header{Kind: dataset.Indexed, Records: c.records, Details: c.details})
		if (err != nil) != (c.keys == nil) {
			t.Fatalf("%s: got %v", c.name, err)
		}
		if err != nil {
			v["refused"] = true
			continue
		}

		var keys []any
		for _, key := range c.keys {
			question, err := list.Question(key)
			pirtest.Must(t, err)
			keys = append(keys, map[string]any{"key": key, "page": binary.BigEndian.Uint64(question)})
		}
		v["keys"] = keys
	}
	return all
}

// packed lays out rows whose one cell is their place among the keys.
func packed(t *testing.T, kind match.Kind, keys ...string) *match.Packing {
	var rows []match.Row
	for i, key := range keys {
		span, err := kind.ParseRow(key)
		pirtest.Must(t, err)
		rows = append(rows, match.Row{Span: span, Value: string(cells(fmt.Sprint("row ", i)))})
	}
	slices.SortFunc(rows, func(a, b match.Row) int { return a.Compare(b.Span) })
	packing, err := match.Pack(kind, rows)
	pirtest.Must(t, err)
	return packing
}

// firstPage keeps only a few of the page's final zeros.
func firstPage(p *match.Packing) hexBytes {
	page := slices.Collect(p.Pages())[0]
	return page[:len(bytes.TrimRight(page, "\x00"))+7]
}

type pageCase struct {
	name    string
	kind    match.Kind
	columns int
	repeats bool
	page    hexBytes
	keys    []string
}

func pageCases(t *testing.T) []pageCase {
	networks := packed(t, match.IP, "0.0.0.0/0", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "10.2.0.5-10.2.0.20",
		"255.255.255.0/24", "2001:db8::/32", "2001:db8:0:1::/64", "2001:db8:0:0:1:0:0:1", "::/80", "fe80::1-fe80::9")
	domains := packed(t, match.Domain, "example.com", "ads.example.com", "bücher.example", "test")
	const ten, tenOne = "0002040a 01010b", "0003040a01 020102" // 10.0.0.0/8 and 10.1.0.0/16
	inside := []string{"10.1.0.0", "10.2.0.0"}
	return []pageCase{
		{"networks", match.IP, 1, false, firstPage(networks), []string{
			"0.0.0.0", "10.0.0.0", "10.1.2.2", "10.1.2.3", "::ffff:10.1.2.4", "10.2.0.20", "10.2.0.21", "11.0.0.0",
			"255.255.255.255", "2001:db8::", "2001:db8:0:1::5", "2001:db8::1:0:0:1", "::1", "fe80::9", "fe80::a",
		}},
		{"domains", match.Domain, 1, false, firstPage(domains), []string{
			"example.com", "www.example.com", "a.ads.example.com", "bads.example.com", "myexample.com", "com",
			"example.com.au", "example-a.com", "BÜCHER.example", "a.test", "192.0.2.1", "[::1]",
		}},
		{"no columns", match.IP, 0, false, unhex(t, ten+"00"+tenOne+"020161"), inside},
		{"repeats", match.IP, 1, true, unhex(t, ten+"06016101610162"+tenOne+"0401620161"), inside},
		{"two rows without repeats", match.IP, 1, false, unhex(t, ten+"020161"+tenOne+"0401610162"), inside},
		{"a cell too few", match.IP, 2, false, unhex(t, ten+"03016100"+tenOne+"020161"), inside},
		{"a span twice", match.IP, 1, false, unhex(t, ten+"020161"+ten+"020162"), inside[:1]},
		{"spans of one size", match.IP, 1, false, unhex(t, "0002040a 01010c 020161 010109 01010b 020162"), inside[:1]},
		{"an entry after zeros", match.IP, 1, false, unhex(t, "0000000000"+ten+"020161"), inside[:1]},
		{"an ill-formed step", match.IP, 1, false, unhex(t, ten+"020161 0900 0000 00"+tenOne+"020162"), inside[:1]},
		{"a padded length", match.IP, 1, false, unhex(t, ten+"020161"+tenOne+"82000162"), inside[:1]},
		{"an entry cut short", match.IP, 1, false, unhex(t, ten+"020161"+tenOne+"0201"), inside[:1]},
		{"a span that runs backwards", match.IP, 1, false, unhex(t, "0002040b 01010a 020161"), inside[:1]},
		{"a first that ends in zeros", match.IP, 1, false, unhex(t, "0006040a01000000 01010b 020161"), inside},
		{"a span across families", match.IP, 1, false, unhex(t, "000104 000107 020161"), inside[:1]},
	}
}

func pageVectors(t *testing.T) (all []any) {
	for _, c := range pageCases(t) {
		list := onePage(t, c.kind, c.columns, c.repeats)
		var keys []any
		for _, key := range c.keys {
			question, err := list.Question(key)
			pirtest.Must(t, err)
			hit := list.Find(question, c.page)
			answer := answerVector{Found: hit.Rows != nil, Rows: hit.Rows, Match: hit.Match}
			keys = append(keys, map[string]any{"key": key, "answer": answer})
		}
		all = append(all, map[string]any{
			"name": c.name, "kind": c.kind, "columns": c.columns, "repeats": c.repeats, "page": c.page, "keys": keys,
		})
	}
	return all
}

func listExchanges(t *testing.T) []exchangeVector {
	var networks []string
	for i := range 2000 {
		networks = append(networks, fmt.Sprintf("10.%d.%d.0/24", i/100, i%100))
	}
	packing := packed(t, match.IP, networks...)
	h := packing.Header(dataset.Header{Key: "Network", Columns: []dataset.Column{{Name: "reason"}}})
	var pages []dataset.Record
	for page := range packing.Pages() {
		pages = append(pages, dataset.Record{Value: bytes.Clone(page)})
	}
	domains := packed(t, match.Domain, "example.com").Header(dataset.Header{})
	return []exchangeVector{
		exchangeVector{Name: "networks", Keys: []string{"10.17.42.7:443"}}.servedFrom(t, 1, h, pages),
		exchangeVector{Name: "domains, with an invalid key", Keys: []string{"https://Example.com/", "a b"}}.
			sentTo(scanned(domains, 1, 1)),
	}
}

// optional marks a key that a client with other tables may refuse where this one does not, or the reverse.
const optional = "\x00"

var addressKeys = []string{
	"", " ", "192.0.2.1", " 192.0.2.1\n", "\u0085192.0.2.1\u3000", "\ufeff192.0.2.1", "0.0.0.0", "255.255.255.255",
	"256.0.0.1", "192.0.2", "192.0.2.1.", ".192.0.2.1", "192.0.2.1.5", "192..2.1", "192.0.02.1", "192.0.2.00",
	"0xc0.0.2.1", "3221225985", "192.0.2.*", "192.0.2.+1", "192. 0.2.1", "１９２.0.2.1", "192.0.2.1%eth0", "example.com",
	"http://192.0.2.1/",
	// IPv6.
	"::", "::1", "1::", "2001:DB8::1", "2001:0db8:0000:0000:0000:0000:0000:0001", "1:2:3:4:5:6:7::", "::2:3:4:5:6:7:8",
	"1:2:3:4::5:6:7:8", "1:2:3:4:5:6:7", "1:2:3:4:5:6:7:8:9", "1::2::3", ":::", ":1::", "::1:", "00001::", "::g",
	"::ffff:192.0.2.1", "::FFFF:c000:201", "0:0:0:0:0:ffff:192.0.2.1", "::192.0.2.1", "64:ff9b::192.0.2.1",
	"::ffff:0:192.0.2.1", "::ffff:192.0.02.1", "::ffff:192.0.2", "1:2:3:4:5:6:7:192.0.2.1", "1:2:3:4:5:192.0.2.1",
	"192.0.2.1::", "::192.0.2.1:80", "2001:db8::1:443",
	// Ports, brackets and zones.
	"192.0.2.1:443", "192.0.2.1:0", "192.0.2.1:65535", "192.0.2.1:65536", "192.0.2.1:0000080", "192.0.2.1:",
	"192.0.2.1:+80", "192.0.2.1:http", "[2001:db8::1]", "[2001:db8::1]:443", "[2001:db8::1]:", "[2001:db8::1",
	"[[::1]]", "[ ::1 ]", "[]", "[192.0.2.1]", "[192.0.2.1]:443", "[::ffff:192.0.2.1]:443", "fe80::1%eth0", "fe80::1%",
	"fe80::1%a b%c", "[fe80::1%25eth0]:80", "::ffff:192.0.2.1%eth0", "fe80::1%br-lan", "fe80::1%eth0/64",
	// Networks and ranges.
	"192.0.2.1/32", "192.0.2.1/032", "192.0.2.1/+32", "192.0.2.1 /32", "192.0.2.0/24", "192.0.2.1/128", "192.0.2.1/",
	"2001:db8::1/128", "2001:db8::/32", "::ffff:192.0.2.1/128", "::ffff:192.0.2.1/32", "[::1]/128", "[::1/128]",
	"192.0.2.1-192.0.2.1", "192.0.2.1 \u2013 192.0.2.9", "fe80::1%a-fe80::2", "fe80::1%a \u2013 192.0.2.1",
}

var hostKeys = []string{
	"", " ", "example.com", " WWW.Example.COM\n", "\u0085example.com", "\ufeffexample.com", "localhost", "example.com.",
	".example.com", ".example.com.", "..example.com", "example.com..", "example..com", ".", "..", "_dmarc.example.com",
	"-a-.example", "r3---sn.example", "*.example.com", "a b.example", "exam\tple.com", "a+b.example", "||example.com^",
	strings.Repeat("a", 63) + ".example", strings.Repeat("a", 64) + ".example",
	strings.Repeat("abcdefghi.", 25) + "com.", strings.Repeat("abcdefghi.", 25) + "info",
	// URLs.
	"https://example.com", "HTTPS://Example.com:8443/a?b#c", "git+ssh://example.com/", "1a://example.com",
	"://example.com", "//example.com", "https:/example.com", "https:example.com", `https:\\example.com`,
	"https:///example.com", "https://", "http://localhost/a", "localhost/a", "localhost:80", "example.com/a",
	"example.com?a", "example.com#a", `example.com\a`, `https://good.example\@bad.example/`,
	"https://good.example@bad.example/", "https://a:b@c@example.com:1/", "https://example.com/@a.example",
	"https://example.com#@a.example", "ann@example.com", "ann@localhost", "mailto:ann@example.com", "ann@",
	"example.com:", "example.com:99999", "example.com:http", "example.com:1:2", ":80", "example。com/a", "example．com/a",
	"https://https://example.com",
	// Addresses.
	"192.0.2.1", "http://192.0.2.1:80/", "0x7f.1", "192.0.02.1", "3221225985", "example.123", "[192.0.2.1]", "::1",
	"[::1]", "[[::1", "http://[2001:DB8::1]:443/", "[::1]:", "2001:db8::1:443", "[::ffff:192.0.2.1]",
	"http://[fe80::1%25eth0]/", "[::g]", "2001:db8::/32", "ü.1", "１９２.０.２.１", "０x7f.1",
	// Escapes.
	"ex%41mple.com", "example%2Ecom", "b%C3%BCcher.example", "b%FCcher.example", "example%.com", "example%2.com",
	"ex%2541mple.com", "ü%2541.example", "example.com%2Fa", "ü.example%2Fa", "example.com%00", "%EF%BB%BFexample.com",
	// International names.
	"bücher.example", "BÜCHER.example", "bu\u0308cher.example", "XN--BCHER-KVA.example", "xn--0.example",
	"xn--.example", "xn--bcher-kva.ü", "xn--0.ü", optional + "xn--example-.ü", "faß.example",
	"FAẞ.example", "ΟΔΟΣ.example", "οδος.example",
	"İ.example", "ı.example", "\u212a.example", "ｅｘａｍｐｌｅ。ｃｏｍ。", "example｡com", "ex\u00adample.com", "\u00ad",
	"例え.テスト", "☃.example", "\U0001f4a9.example", "❤\ufe0f.example", "_ü.example", "a＿b.example", "-ü-.example",
	"ab--ü.example", "a≠b.example", "a／b.example", "ü\t.example", "ü .example", "℡.example", "⒈.example",
	"\u0301a.example", "a\u200db.example", "a\u200cb.example", "\u0915\u094d\u200d\u0937.example",
	"\u0646\u200c\u0647.example", "\u05d0\u05d1.example", "\ufffd.example",
	optional + "a\u05d0.example", optional + "\u05d0\u05d1.1a", optional + "\u05d0\u05d1._a.example",
	optional + "\U0002ebf0.example", optional + "a\u2135b.example", optional + "\U00031350.example",
	strings.Repeat("ü", 57) + ".example", strings.Repeat("ü", 58) + ".example",
}
