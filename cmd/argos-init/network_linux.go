package main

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

// keepNetwork gives one card an address, and keeps trying for as long as the
// machine runs. The HTTP side listens meanwhile.
func keepNetwork(static appliance.Network) {
	_, _ = unix.Getrandom(make([]byte, 1), 0) // DHCP's own reads give up before the pool is ready
	var current appliance.Network
	var chosen, lastFailure string
	for {
		pause, failure := time.Second, errors.New("no network card has a link")
		for _, link := range raiseCards(static.Card) {
			if chosen != "" && link.Attrs().Name != chosen {
				continue
			}
			next, renewal := static, time.Hour
			if failure = nil; !static.Address.IsValid() {
				next, renewal, failure = lease(link, current.Address.Addr())
			}
			if failure == nil {
				failure = configure(link, current, next)
			}
			if failure == nil {
				current, chosen, pause, lastFailure = next, link.Attrs().Name, renewal, ""
				break
			}
		}
		if failure != nil && failure.Error() != lastFailure {
			lastFailure = failure.Error()
			log.Print("waiting for the network")
			fmt.Fprintln(&hearsay, failure)
		}
		time.Sleep(pause)
	}
}

// raiseCards turns on every card, or the one with the given hardware address,
// and returns those that have a link.
func raiseCards(only string) (cards []netlink.Link) {
	links, _ := netlink.LinkList()
	for _, link := range links {
		a := link.Attrs()
		if a.Flags&net.FlagLoopback != 0 {
			_ = netlink.LinkSetUp(link)
		} else if (only == "" || only == a.HardwareAddr.String()) && netlink.LinkSetUp(link) == nil {
			if now, err := netlink.LinkByIndex(a.Index); err == nil && now.Attrs().RawFlags&unix.IFF_LOWER_UP != 0 {
				cards = append(cards, now)
			}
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
	wishes := []dhcpv4.Modifier{dhcpv4.WithRequestedOptions(dhcpv4.OptionInterfaceMTU)}
	if have.IsValid() {
		wishes = append(wishes, dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(have.AsSlice())))
	}
	offer, err := client.DiscoverOffer(context.Background(), wishes...)
	if err != nil {
		return n, 0, fmt.Errorf("DHCP: %w", err)
	}
	granted, err := client.RequestFromOffer(context.Background(), offer, wishes[0])
	if err != nil {
		return n, 0, fmt.Errorf("DHCP: %w", err)
	}
	ipv4 := func(ip net.IP) netip.Addr { address, _ := netip.AddrFromSlice(ip.To4()); return address }
	ack := granted.ACK
	bits, _ := ack.SubnetMask().Size()
	n.Address = netip.PrefixFrom(ipv4(ack.YourIPAddr), bits)
	if routers := ack.Router(); len(routers) > 0 {
		n.Gateway = ipv4(routers[0])
	}
	if servers := ack.DNS(); len(servers) > 0 {
		n.DNS = ipv4(servers[0])
	}
	n.MTU, _ = dhcpv4.GetUint16(dhcpv4.OptionInterfaceMTU, ack.Options)
	return n, max(ack.IPAddressLeaseTime(time.Hour)/2, 10*time.Second), nil
}

func configure(link netlink.Link, old, n appliance.Network) error {
	if n == old {
		return nil
	}
	address := func(p netip.Prefix) *netlink.Addr {
		return &netlink.Addr{IPNet: &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}}
	}
	if !n.Address.IsValid() {
		return errors.New("DHCP gave no address")
	}
	if old.Address.IsValid() && old.Address != n.Address {
		_ = netlink.AddrDel(link, address(old.Address))
	}
	if n.MTU != 0 {
		_ = netlink.LinkSetMTU(link, int(n.MTU)) // a card that refuses keeps its own
	}
	err := netlink.AddrReplace(link, address(n.Address))
	if err == nil && n.Gateway.IsValid() {
		// Clouds lease single addresses, whose gateway lies outside the prefix.
		err = netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: n.Gateway.AsSlice(), Flags: unix.RTNH_F_ONLINK})
	}
	if err == nil && n.DNS.IsValid() {
		err = os.WriteFile("/etc/resolv.conf", fmt.Appendf(nil, "nameserver %s\n", n.DNS.WithZone("")), 0o644)
	}
	if err == nil {
		log.Printf("address %s on card %s", n.Address, link.Attrs().HardwareAddr)
	}
	return err
}
