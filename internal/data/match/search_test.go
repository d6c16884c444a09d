package match

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
)

// A packed list is what a server would hold, with a client's view of it.
type packed struct {
	*List
	pages [][]byte
}

func parseRow(t testing.TB, kind Kind, text string) Span {
	t.Helper()
	span, err := kind.ParseRow(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return span
}

// sortedRows gives each row its text and some padding as cells, and drops repeats.
func sortedRows(t testing.TB, kind Kind, padding int, texts []string) []Row {
	rows := make([]Row, len(texts))
	for i, text := range texts {
		value := dataset.AppendCell(dataset.AppendCell(nil, text), make([]byte, padding))
		rows[i] = Row{Span: parseRow(t, kind, text), Value: string(value), Line: i + 1}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return a.Compare(b.Span) })
	return slices.CompactFunc(rows, func(a, b Row) bool { return a.Span == b.Span })
}

func pack(t testing.TB, kind Kind, padding int, texts ...string) packed {
	t.Helper()
	packing, err := Pack(kind, sortedRows(t, kind, padding, texts))
	if err != nil {
		t.Fatal(err)
	}
	h := packing.Header(dataset.Header{Key: "key", Columns: []dataset.Column{{Name: "text"}, {Name: "padding"}}})
	var p packed
	if p.List, err = Open(h); err != nil || h.Validate() != nil {
		t.Fatal(err, h.Validate())
	}
	for page := range packing.Pages() {
		p.pages = append(p.pages, bytes.Clone(page))
	}
	return p
}

// search returns the text of the row that a client finds, or "".
func (p packed) search(t testing.TB, key string) string {
	t.Helper()
	question, err := p.Question(key)
	if err != nil {
		t.Fatalf("%q: %v", key, err)
	}
	hit := p.Find(question, p.pages[binary.BigEndian.Uint64(question)])
	if hit.Rows == nil {
		return ""
	}
	if parseRow(t, p.Kind, hit.Match) != parseRow(t, p.Kind, hit.Rows[0][0]) {
		t.Fatalf("the row %q is reported as %q", hit.Rows[0][0], hit.Match)
	}
	return hit.Rows[0][0]
}

func (p packed) expect(t *testing.T, cases map[string]string) {
	t.Helper()
	for key, want := range cases {
		if got := p.search(t, key); got != want {
			t.Errorf("%q: got %q, want %q", key, got, want)
		}
	}
}

func TestEdgeNetworks(t *testing.T) {
	pack(t, IP, 0).expect(t, map[string]string{"0.0.0.0": "", "::": ""})
	pack(t, IP, 0, "::/0").expect(t, map[string]string{"::": "::/0", "192.0.2.1": "", "::ffff:192.0.2.1": ""})

	const lastIPv6 = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
	for _, padding := range []int{0, 3000, MaxValue - 100} { // the longer rows have a page each
		p := pack(t, IP, padding, "0.0.0.0/0", "0.0.0.0/32", "255.255.255.255/32",
			"10.0.0.0/8", "10.0.0.0/24", "10.0.1.0/24", "10.0.1.255/32", lastIPv6)
		p.expect(t, map[string]string{
			"0.0.0.0": "0.0.0.0/32", "0.0.0.1": "0.0.0.0/0", "9.255.255.255": "0.0.0.0/0",
			"10.0.0.0": "10.0.0.0/24", "10.0.0.255": "10.0.0.0/24", "10.0.1.0": "10.0.1.0/24",
			"10.0.1.255": "10.0.1.255/32", "10.0.2.0": "10.0.0.0/8", "11.0.0.0": "0.0.0.0/0",
			"255.255.255.254": "0.0.0.0/0", "255.255.255.255": "255.255.255.255/32",
			"::ffff:10.0.1.1": "10.0.1.0/24", "::10.0.1.1": "", "::": "", lastIPv6: lastIPv6,
		})
	}
}

func TestDomainsEndAtLabels(t *testing.T) {
	pack(t, Domain, 0, "example.com", "ads.example.com", "test").expect(t, map[string]string{
		"example.com": "example.com", "www.example.com": "example.com", "bads.example.com": "example.com",
		"ads.example.com": "ads.example.com", "a.b.ads.example.com": "ads.example.com", "a.test": "test",
		"notexample.com": "", "example-a.com": "", "example0.com": "", "exampl.com": "", "com": "",
		"example.com.example.org": "", "example.community": "", "https://example.com@example.org/": "",
	})
}

func TestEqualRangesThatOverlapMustAgree(t *testing.T) {
	rows := sortedRows(t, IP, 0, []string{"10.0.0.5-10.0.0.14", "10.0.0.0/8", "10.0.0.0-10.0.0.9"})
	_, err := Pack(IP, rows)
	if tie, _ := errors.AsType[TieError](err); tie != (TieError{Line: 3, OtherLine: 1}) {
		t.Errorf("got %v", err)
	}
	rows[2].Value = rows[0].Value
	if _, err := Pack(IP, rows); err != nil {
		t.Errorf("with the same values: %v", err)
	}
}

// A network is a row for a plain search.
type network struct {
	text        string
	first, last netip.Addr
	size        *big.Int
}

func number(a netip.Addr) *big.Int { return new(big.Int).SetBytes(a.AsSlice()) }

// randomAddress has few values in most bytes, so that networks nest, touch and reach both ends.
func randomAddress(r *rand.Rand, length int) netip.Addr {
	octets := make([]byte, length)
	filler := []byte{0, 0xff}[r.IntN(2)]
	for i := range octets {
		octets[i] = filler
		if i >= length-4 || r.IntN(16) == 0 {
			octets[i] = []byte{0, 0, 1, 0xfe, 0xff, 0xff, byte(r.Uint32())}[r.IntN(7)]
		}
	}
	address, _ := netip.AddrFromSlice(octets)
	return address
}

func randomNetwork(r *rand.Rand) network {
	length := []int{4, 4, 16}[r.IntN(3)]
	n := network{first: randomAddress(r, length), last: randomAddress(r, length)}
	if n.last.Less(n.first) {
		n.first, n.last = n.last, n.first
	}
	n.text = fmt.Sprint(n.first, "-", n.last)
	if r.IntN(4) > 0 {
		hostBits := r.IntN(1 + r.IntN(8*length+1))
		prefix := netip.PrefixFrom(n.first, 8*length-hostBits).Masked()
		last := new(big.Int).Lsh(big.NewInt(1), uint(hostBits))
		last.Add(last, number(prefix.Addr())).Sub(last, big.NewInt(1))
		n.text = prefix.String()
		n.first = prefix.Addr()
		n.last, _ = netip.AddrFromSlice(last.FillBytes(make([]byte, length)))
	}
	n.size = new(big.Int).Sub(number(n.last), number(n.first))
	return n
}

// randomNetworks leaves out those that would tie with another, or be read as IPv4.
func randomNetworks(r *rand.Rand, count int) (all []network) {
	for range count {
		n := randomNetwork(r)
		ties := func(o network) bool {
			return o.size.Cmp(n.size) == 0 && !o.last.Less(n.first) && !n.last.Less(o.first)
		}
		if !n.first.Is4In6() && !n.last.Is4In6() && !slices.ContainsFunc(all, ties) {
			all = append(all, n)
		}
	}
	return all
}

func smallestNetwork(all []network, a netip.Addr) string {
	var best network
	for _, n := range all {
		if !a.Less(n.first) && !n.last.Less(a) && (best.size == nil || n.size.Cmp(best.size) < 0) {
			best = n
		}
	}
	return best.text
}

var paddings = []int{0, 100, 1500}

func TestNetworksAgreeWithAPlainSearch(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		all := randomNetworks(r, 1<<(seed%10))
		var texts []string
		var keys []netip.Addr
		for _, n := range all {
			texts = append(texts, n.text)
			keys = append(keys, n.first.Prev(), n.first, n.last, n.last.Next(), randomAddress(r, 4))
		}
		p := pack(t, IP, paddings[seed/10], texts...)
		for _, fence := range p.points() {
			keys = append(keys, addressAt(fence), addressAt(fence).Prev())
		}

		for _, key := range slices.DeleteFunc(keys, func(a netip.Addr) bool { return !a.IsValid() }) {
			if got, want := p.search(t, key.String()), smallestNetwork(all, key.Unmap()); got != want {
				t.Fatalf("seed %d, %v: got %q, want %q", seed, key, got, want)
			}
		}
	}
}

// points returns the fences.
func (l *List) points() (points []string) {
	var point string
	for _, fence := range l.fences {
		point = point[:fence.shared] + string(fence.suffix)
		points = append(points, point)
	}
	return points
}

// randomName has labels that start or end one another, and the characters on both sides of the dot.
func randomName(r *rand.Rand) string {
	labels := []string{"example", "notexample", "example-", "example0", "e", "a", "aa", "_"}
	name := []string{"com", "co", "com-"}[r.IntN(3)]
	for range r.IntN(6) {
		name = labels[r.IntN(len(labels))] + "." + name
	}
	return name
}

func longestDomain(all []string, name string) (best string) {
	for _, domain := range all {
		if (name == domain || strings.HasSuffix(name, "."+domain)) && len(domain) > len(best) {
			best = domain
		}
	}
	return best
}

func TestDomainsAgreeWithAPlainSearch(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		var all, keys []string
		for range 1 << (seed % 10) {
			name := randomName(r)
			all = append(all, name)
			keys = append(keys, name, "-."+name, "z."+name, "not"+name, randomName(r))
		}
		p := pack(t, Domain, paddings[seed/10], all...)
		for _, key := range keys {
			if got, want := p.search(t, key), longestDomain(all, key); got != want {
				t.Fatalf("seed %d, %q: got %q, want %q", seed, key, got, want)
			}
		}
	}
}
