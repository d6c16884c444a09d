package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/httpwire"
)

// Visitors are the settings for callers in browsers, without a token, or behind a proxy.
type Visitors struct {
	AllowOrigins   []string `yaml:"allow-origins"`
	Public         []string `yaml:"public"`
	TrustedProxies []string `yaml:"trusted-proxies"`
}

func (v Visitors) check() error {
	for _, origin := range v.AllowOrigins {
		if _, ok := parseOrigin(origin); !ok {
			return fmt.Errorf("%q is not an origin: want one such as https://app.example, with no path, or *", origin)
		}
	}
	for _, name := range v.Public {
		if err := httpwire.CheckName(name); err != nil {
			return fmt.Errorf("a public dataset: %w", err)
		}
	}
	for _, proxy := range v.TrustedProxies {
		if _, ok := parseNetwork(proxy); !ok {
			return fmt.Errorf("%q is not a trusted proxy: want an IP address, or a network such as 10.0.0.0/8", proxy)
		}
	}
	return nil
}

// Origins returns the allowed origins as browsers spell them.
func (v Visitors) Origins() (origins []string) {
	for _, text := range v.AllowOrigins {
		if origin, ok := parseOrigin(text); ok {
			origins = append(origins, origin)
		}
	}
	return origins
}

// Proxies returns the trusted proxies.
func (v Visitors) Proxies() (proxies access.Proxies) {
	for _, text := range v.TrustedProxies {
		if network, ok := parseNetwork(text); ok {
			proxies = append(proxies, network)
		}
	}
	return proxies
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func parseOrigin(text string) (origin string, ok bool) {
	if text == "*" {
		return text, true
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme == "" || u.Hostname() == "" || strings.Contains(u.Host, "*") {
		return "", false
	}
	if *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return "", false
	}
	host, err := idna.ToASCII(strings.ToLower(strings.TrimSuffix(u.Host, defaultPorts[u.Scheme])))
	return u.Scheme + "://" + host, err == nil
}

func parseNetwork(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	return network, err == nil
}
