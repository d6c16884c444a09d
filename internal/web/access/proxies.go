package access

import (
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks of the reverse proxies whose X-Forwarded-For header is believed.
type Proxies []netip.Prefix

// Trusts reports whether a remote address and port is a proxy's.
func (p Proxies) Trusts(remote string) bool { return p.contains(parseHop(remote)) }

func (p Proxies) contains(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// Client names the sender of a request, as [Origin] does. Each proxy appends the address that
// it heard from, and a visitor can write anything before that. So the sender is the last hop
// that is no proxy.
func (p Proxies) Client(remote string, forwardedFor []string) string {
	sender := parseHop(remote)
	hops := strings.Join(forwardedFor, ",")
	for p.contains(sender) {
		comma := strings.LastIndexByte(hops, ',')
		hop := parseHop(hops[comma+1:])
		if !hop.IsValid() {
			break
		}
		sender = hop
		hops = hops[:max(comma, 0)]
	}
	return clientAt(sender)
}

// parseHop reads an address with or without a port. It returns the zero address for anything else.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	addr, err := netip.ParseAddr(text)
	if err != nil {
		addrPort, _ := netip.ParseAddrPort(text)
		addr = addrPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
