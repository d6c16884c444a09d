package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

var (
	// ErrNeedsAddress means that a setting of a static network is given without an address.
	ErrNeedsAddress = errors.New("DHCP sets the gateway, the name server and the MTU")
	// ErrUnusableAddress means that the static address is, for example, a loopback or multicast one.
	ErrUnusableAddress = errors.New("is not one that a machine can have on a network")
	// ErrMixedFamilies means that one of the address and the gateway is IPv4, and the other IPv6.
	ErrMixedFamilies = errors.New("the address and the gateway are of different families")
)

// CheckNetwork refuses a static network that could not work.
func CheckNetwork(n appliance.Network) error {
	if !n.Address.IsValid() {
		if n != (appliance.Network{Card: n.Card}) {
			return ErrNeedsAddress
		}
		return nil
	}
	address := n.Address.Addr()
	if !address.IsGlobalUnicast() && !address.IsLinkLocalUnicast() {
		return fmt.Errorf("the address %s %w", n.Address, ErrUnusableAddress)
	}
	if n.Gateway.IsValid() && n.Gateway.Is4() != address.Is4() {
		return ErrMixedFamilies
	}
	return nil
}

// Check finds what would keep an appliance's HTTP side from serving.
func Check(c config.Config, read FileReader) error {
	if err := c.Check(); err != nil {
		return err
	}
	if err := checkListen(c.Listen); err != nil {
		return err
	}
	if err := checkTLS(c, read); err != nil {
		return err
	}
	if strings.Contains(c.NATS.URL, "tls://") && c.NATS.CA == "" {
		return ErrNoNATSRoots
	}
	return checkSignedPolicy(c.SignedPolicy, read)
}

func checkListen(listen string) error {
	if listen == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(listen) // an error leaves no port
	number, err := strconv.ParseUint(port, 10, 16)
	everyAddress := host == "" || net.ParseIP(host).IsUnspecified()
	if err != nil || number == 0 || !everyAddress {
		return fmt.Errorf("an appliance listens on all its addresses: write the port alone, like :443, not %q", listen)
	}
	return nil
}

func checkTLS(c config.Config, read FileReader) error {
	if c.TLS.Cert == "" {
		if (access.Tokens{Fixed: c.Tokens}).Ever(access.RoleAdmin) {
			return ErrAdminNeedsTLS
		}
		return nil
	}
	cert, err := read(c.TLS.Cert)
	if err != nil {
		return err
	}
	key, err := read(c.TLS.Key)
	if err != nil {
		return err
	}
	if _, err := tls.X509KeyPair(cert, key); err != nil {
		return fmt.Errorf("the certificate %s with the key %s: %w", c.TLS.Cert, c.TLS.Key, err)
	}
	return nil
}

func checkSignedPolicy(path string, read FileReader) error {
	if path == "" {
		return nil
	}
	policy, err := read(path)
	if err != nil {
		return err
	}
	if !policyfile.IsSigned(policy) {
		return fmt.Errorf("%s %w", path, ErrUnsignedPolicy)
	}
	_, err = policyfile.Read(policy)
	return err
}
