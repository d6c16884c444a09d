package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"slices"
)

// TrustOnly checks TLS certificates against those in PEM text, in place of the
// system's roots. It leaves the HTTP client that c had unchanged.
func (c *Client) TrustOnly(certificates []byte) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(certificates) {
		return errors.New("it holds no PEM certificate")
	}
	base, ok := cmp.Or(c.HTTP.Transport, http.DefaultTransport).(*http.Transport)
	if !ok {
		return errors.New("it cannot be added to an HTTP client whose transport is not an *http.Transport")
	}

	transport := base.Clone()
	transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, new(tls.Config))
	transport.TLSClientConfig.RootCAs = roots
	if leaf := soleLeaf(certificates); leaf != nil && !c.namedBy(leaf) {
		transport.TLSClientConfig.ServerName = firstName(leaf)
	}
	trusting := *c.HTTP
	trusting.Transport = transport
	c.HTTP = &trusting
	return nil
}

// soleLeaf returns the text's only certificate if that can issue no others. Only the
// holder of its key can then pass, so the address at which it answers is of no account.
func soleLeaf(text []byte) *x509.Certificate {
	block, rest := pem.Decode(text)
	if next, _ := pem.Decode(rest); next != nil {
		return nil
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil || certificate.IsCA {
		return nil
	}
	return certificate
}

func (c *Client) namedBy(leaf *x509.Certificate) bool {
	return !slices.ContainsFunc(c.servers, func(u *url.URL) bool { return leaf.VerifyHostname(u.Hostname()) != nil })
}

func firstName(leaf *x509.Certificate) string {
	switch {
	case len(leaf.DNSNames) > 0:
		return leaf.DNSNames[0]
	case len(leaf.IPAddresses) > 0:
		return leaf.IPAddresses[0].String()
	}
	return ""
}
