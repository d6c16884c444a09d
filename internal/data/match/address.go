package match

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"
)

// The point of an address is its family and then its bytes. So no IPv6 network covers an IPv4 address.
const (
	familyIPv4 = "\x04"
	familyIPv6 = "\x06"
)

var (
	errNotAddress   = errors.New("it is not an IPv4 or IPv6 address")
	errNotOne       = errors.New("it is a network or a range: look up one address")
	errNotNetwork   = errors.New("it is not an address, a network such as 192.0.2.0/24 or a range first-last")
	errLeadingZeros = errors.New("a number has a leading zero, which some programs read as octal: remove it")
	errZone         = errors.New("it has a zone after %, which means something on one machine only: remove it")
	errWildcardIP   = errors.New("it has a wildcard: write 192.0.2.* as 192.0.2.0/24")
	errPrefixLength = errors.New("what follows the / is not a length from 0 to 32, or to 128 for IPv6")
	errHostBits     = errors.New("it has bits set beyond its length, so it may mean one address or its " +
		"whole network: remove the length, or start at the network's first address")
	errMixedRange = errors.New("one end of the range is IPv4 and the other IPv6")
	errBackwards  = errors.New("the range ends before it starts")
	errAllMapped  = errors.New("is the IPv4-mapped form of 0.0.0.0/0, so it covers every IPv4 address")

	leadingZero = regexp.MustCompile(`(^|[.:])0\d+\.|\.0\d+$`)
	// Word processors turn the hyphen of a range into an en dash.
	dashes = strings.NewReplacer("–", "-")
)

// parseAddressKey takes an address as logs and tools write it: with a port, brackets, a zone or its
// family's whole length.
func parseAddressKey(text string) (string, error) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return addressPoint(withPort.Addr()), nil
	}
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix.IsSingleIP() {
		return addressPoint(prefix.Addr()), nil
	}
	if LooksLikeNetwork(text) {
		return "", errNotOne
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return "", addressFault(text, errNotAddress)
	}
	return addressPoint(address), nil
}

// addressFault says why text is no address, if the cause is a common one.
func addressFault(text string, otherwise error) error {
	switch {
	case strings.Contains(text, "*"):
		return errWildcardIP
	case leadingZero.MatchString(text):
		return errLeadingZeros
	}
	return otherwise
}

func addressPoint(address netip.Addr) string {
	address = address.Unmap()
	if address.Is4() {
		return familyIPv4 + string(address.AsSlice())
	}
	return familyIPv6 + string(address.AsSlice())
}

// addressAt undoes [addressPoint]. It returns some address for any point.
func addressAt(point string) netip.Addr {
	var padded [17]byte
	copy(padded[:], point)
	if strings.HasPrefix(point, familyIPv4) {
		return netip.AddrFrom4([4]byte(padded[1:]))
	}
	return netip.AddrFrom16([16]byte(padded[1:]))
}

// LooksLikeNetwork reports whether text is written as a network or a range of addresses.
func LooksLikeNetwork(text string) bool {
	if !strings.ContainsAny(text, "/-–") {
		return false
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return true
	}
	first, last, _ := strings.Cut(dashes.Replace(text), "-")
	return isAddress(strings.TrimSpace(first)) && isAddress(strings.TrimSpace(last))
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func parseNetwork(text string) (Span, error) {
	if strings.Contains(text, "%") {
		return Span{}, errZone
	}
	if strings.Contains(text, "/") {
		return parsePrefix(text)
	}
	firstText, lastText, isRange := strings.Cut(dashes.Replace(text), "-")
	if !isRange {
		lastText = firstText
	}
	first, err := parseBound(firstText)
	if err != nil {
		return Span{}, err
	}
	last, err := parseBound(lastText)
	if err != nil {
		return Span{}, err
	}
	return addressRange(first, last)
}

func parseBound(text string) (netip.Addr, error) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		return netip.Addr{}, addressFault(text, errNotNetwork)
	}
	return address, nil
}

func addressRange(first, last netip.Addr) (Span, error) {
	first, last = first.Unmap(), last.Unmap()
	switch {
	case first.Is4() != last.Is4():
		return Span{}, errMixedRange
	case last.Less(first):
		return Span{}, errBackwards
	}
	return spanThrough(addressPoint(first), addressPoint(last)), nil
}

func parsePrefix(text string) (Span, error) {
	start, length, _ := strings.Cut(text, "/")
	first, err := parseBound(start)
	if err != nil {
		return Span{}, err
	}
	prefix, err := netip.ParsePrefix(first.String() + "/" + strings.TrimSpace(length))
	switch {
	case err != nil:
		return Span{}, errPrefixLength
	case prefix != prefix.Masked():
		return Span{}, errHostBits
	case first.Is4In6():
		return addressRange(first, lastOf(prefix))
	}
	// The last address of an IPv6 network such as ::/80 only looks like a mapped one.
	start = addressPoint(first)
	return spanThrough(start, start[:1]+string(lastOf(prefix).AsSlice())), nil
}

func lastOf(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().AsSlice()
	for i := range bytes {
		bytes[i] |= 0xff >> max(prefix.Bits()-8*i, 0)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}

// formatNetwork writes a span as an address or a network if it can, and otherwise as a range.
func formatNetwork(s Span) string {
	first := addressAt(s.First)
	one := strings.Repeat("\x00", first.BitLen()/8) + "\x01"
	last := addressAt(subtract(s.End, one))
	if first == last {
		return first.String()
	}
	for bits := range first.BitLen() {
		prefix := netip.PrefixFrom(first, bits)
		if prefix == prefix.Masked() && lastOf(prefix) == last {
			return prefix.String()
		}
	}
	return first.String() + "-" + last.String()
}

// networkCaveat is for lists of reserved networks, which name the mapped range to keep it off the wire.
func networkCaveat(text string, s Span) error {
	if s == spanThrough(familyIPv4, familyIPv4) && strings.Contains(text, ":") {
		return errAllMapped
	}
	return nil
}
