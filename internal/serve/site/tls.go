package site

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/web/config"
)

// certificateYears is long because invitations hold the certificate itself, and would end with it.
const certificateYears = 20

// createCertificate makes the server's key and a certificate that it signs itself,
// unless the configuration is another's or the files are there.
func (u *setup) createCertificate() error {
	c := u.report.Config
	if c.TLS.Cert != u.path(tlsCert) || u.has(tlsCert) {
		return nil
	}
	if u.has(tlsKey) && u.has(ConfigFile) {
		return fmt.Errorf("%s has lost its certificate: remove the key too, to have both made anew", u.path(tlsKey))
	}
	listen, err := parseAddress(c.Listen)
	if err != nil {
		return err
	}
	hosts := []string{listen.publicHost(), "localhost", "127.0.0.1", "::1"}
	if invited, err := url.Parse(u.options.URL); err == nil && invited.Host != "" {
		hosts = append(hosts, invited.Hostname())
	}
	slices.Sort(hosts)

	certificate, key, err := selfSigned(slices.Compact(hosts))
	if err != nil {
		return err
	}
	// A crash between the two leaves a key that nobody has been told of.
	if err := atomicfile.WriteFile(u.path(tlsKey), key, 0o600); err != nil {
		return err
	}
	return atomicfile.WriteFile(u.path(tlsCert), certificate, 0o644)
}

// selfSigned returns PEM. The certificate can issue no others.
func selfSigned(hosts []string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Argos server"},
		NotBefore:             time.Now().AddDate(0, 0, -1), // for clients whose clocks are behind
		NotAfter:              time.Now().AddDate(certificateYears, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}

	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	return encodeCertificate(signed), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), nil
}

// serverCertificate returns the server's own certificate, without its chain, or "" if it has no TLS.
func serverCertificate(c config.Config) (string, error) {
	if c.TLS.Cert == "" {
		return "", nil
	}
	pair, err := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key)
	if err != nil {
		return "", fmt.Errorf("TLS: %w", err)
	}
	return string(encodeCertificate(pair.Certificate[0])), nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
