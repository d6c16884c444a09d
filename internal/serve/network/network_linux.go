package network

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
)

// Keep gives one card an address, and keeps trying for as long as the machine
// runs. It never returns.
func Keep(static appliance.Network, logger *log.Logger) error {
	_, _ = unix.Getrandom(make([]byte, 1), 0) // DHCP's own reads give up before the pool is ready

	k := keeper{static: static, log: logger}
	lastFailure := ""
	for {
		renewal, err := k.connect()
		if err == nil {
			lastFailure = ""
			time.Sleep(renewal)
			continue
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			logger.Printf("waiting for the network: %v", err)
		}
		time.Sleep(time.Second)
	}
}

// A keeper stays with the first card that it could configure.
type keeper struct {
	static  appliance.Network // from the settings
	current appliance.Network
	card    string // empty until one has worked
	log     *log.Logger
}

// connect configures a card, and says when to do so again. If none works, the
// error is the last one's.
func (k *keeper) connect() (renewal time.Duration, err error) {
	err = errors.New("no network card has a link")
	for _, link := range raiseCards(k.static.Card) {
		if k.card != "" && link.Attrs().Name != k.card {
			continue
		}
		renewal, err = k.connectCard(link)
		if err == nil {
			return renewal, nil
		}
	}
	return 0, err
}

func (k *keeper) connectCard(link netlink.Link) (renewal time.Duration, err error) {
	next := k.static
	renewal = time.Hour
	if !k.static.Address.IsValid() {
		next, renewal, err = lease(link, k.current.Address.Addr())
		if err != nil {
			return 0, err
		}
	}
	if err := configure(link, k.current, next); err != nil {
		return 0, err
	}
	if next != k.current {
		k.log.Printf("address %s on card %s", next.Address, link.Attrs().HardwareAddr)
	}
	k.current = next
	k.card = link.Attrs().Name
	return renewal, nil
}

// raiseCards turns on every card, or the one with the given hardware address,
// and returns those that have a link.
func raiseCards(only string) (cards []netlink.Link) {
	links, _ := netlink.LinkList()
	for _, link := range links {
		attrs := link.Attrs()
		if attrs.Flags&net.FlagLoopback != 0 {
			_ = netlink.LinkSetUp(link)
			continue
		}
		if only != "" && only != attrs.HardwareAddr.String() {
			continue
		}
		if err := netlink.LinkSetUp(link); err != nil {
			continue
		}
		raised, err := netlink.LinkByIndex(attrs.Index)
		if err == nil && raised.Attrs().RawFlags&unix.IFF_LOWER_UP != 0 {
			cards = append(cards, raised)
		}
	}
	return cards
}

// lease asks DHCP for an address, if possible the one that we have, and says
// when to ask again.
func lease(link netlink.Link, have netip.Addr) (n appliance.Network, renewal time.Duration, err error) {
	client, err := nclient4.New(link.Attrs().Name, nclient4.WithTimeout(2*time.Second))
	if err != nil {
		return n, 0, err
	}
	defer client.Close()

	askMTU := dhcpv4.WithRequestedOptions(dhcpv4.OptionInterfaceMTU)
	options := []dhcpv4.Modifier{askMTU}
	if have.IsValid() {
		options = append(options, dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(have.AsSlice())))
	}
	offer, err := client.DiscoverOffer(context.Background(), options...)
	if err != nil {
		return n, 0, fmt.Errorf("DHCP: %w", err)
	}
	granted, err := client.RequestFromOffer(context.Background(), offer, askMTU)
	if err != nil {
		return n, 0, fmt.Errorf("DHCP: %w", err)
	}

	renewal = max(granted.ACK.IPAddressLeaseTime(time.Hour)/2, 10*time.Second)
	return leasedNetwork(granted.ACK), renewal, nil
}

func leasedNetwork(ack *dhcpv4.DHCPv4) appliance.Network {
	var n appliance.Network
	bits, _ := ack.SubnetMask().Size()
	n.Address = netip.PrefixFrom(ipv4(ack.YourIPAddr), bits)
	if routers := ack.Router(); len(routers) > 0 {
		n.Gateway = ipv4(routers[0])
	}
	if servers := ack.DNS(); len(servers) > 0 {
		n.DNS = ipv4(servers[0])
	}
	n.MTU, _ = dhcpv4.GetUint16(dhcpv4.OptionInterfaceMTU, ack.Options)
	return n
}

// ipv4 gives the zero Addr for anything but an IPv4 address.
func ipv4(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip.To4())
	return address
}

// configure moves a card from the old configuration to n.
func configure(link netlink.Link, old, n appliance.Network) error {
	if n == old {
		return nil
	}
	if !n.Address.IsValid() {
		return errors.New("DHCP gave no address")
	}

	if old.Address.IsValid() && old.Address != n.Address {
		_ = netlink.AddrDel(link, linkAddress(old.Address))
	}
	if n.MTU != 0 {
		_ = netlink.LinkSetMTU(link, int(n.MTU)) // a card that refuses keeps its own
	}
	if err := netlink.AddrReplace(link, linkAddress(n.Address)); err != nil {
		return err
	}
	if n.Gateway.IsValid() {
		// Clouds lease single addresses, whose gateway lies outside the prefix.
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: n.Gateway.AsSlice(), Flags: unix.RTNH_F_ONLINK}
		if err := netlink.RouteReplace(route); err != nil {
			return err
		}
	}
	if n.DNS.IsValid() {
		line := fmt.Appendf(nil, "nameserver %s\n", n.DNS.WithZone(""))
		if err := os.WriteFile(appliance.ResolverPath, line, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func linkAddress(p netip.Prefix) *netlink.Addr {
	mask := net.CIDRMask(p.Bits(), p.Addr().BitLen())
	return &netlink.Addr{IPNet: &net.IPNet{IP: p.Addr().AsSlice(), Mask: mask}}
}
