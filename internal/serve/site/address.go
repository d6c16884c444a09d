package site

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"

	"github.com/argos/argos/internal/web/config"
)

// An address is where a server listens. Its host is never looked up.
type address struct {
	host, port string
}

func parseAddress(listen string) (address, error) {
	malformed := fmt.Errorf("%q is not an address such as 192.0.2.7:8443, or :8443 for every interface", listen)
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return address{}, malformed
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return address{}, malformed
	}
	if parsed, err := url.Parse("https://" + listen); err != nil || parsed.Hostname() != host {
		return address{}, malformed
	}
	return address{host: host, port: port}, nil
}

func (a address) isLoopback() bool {
	ip, _ := netip.ParseAddr(a.host) // a name gives the zero address
	return a.host == "localhost" || ip.IsLoopback()
}

func (a address) isWildcard() bool {
	ip, _ := netip.ParseAddr(a.host)
	return a.host == "" || ip.IsUnspecified()
}

// publicHost is the host that other machines would use.
func (a address) publicHost() string {
	if !a.isWildcard() {
		return a.host
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

func (a address) publicURL(c config.Config) string { return a.url(c, a.publicHost()) }

// localURL is the server's URL for commands on its own machine.
func (a address) localURL(c config.Config) string {
	if a.isWildcard() {
		return a.url(c, "127.0.0.1")
	}
	return a.url(c, a.host)
}

func (a address) url(c config.Config, host string) string {
	if c.TLS.Cert == "" {
		return "http://" + net.JoinHostPort(host, a.port)
	}
	return "https://" + net.JoinHostPort(host, a.port)
}

// LocalOnly reports whether the invitation is of no use on another machine.
func (r *Report) LocalOnly() bool {
	invited, err := url.Parse(r.Invitation.Server)
	return err == nil && address{host: invited.Hostname()}.isLoopback()
}
