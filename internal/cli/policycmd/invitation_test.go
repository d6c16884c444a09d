package policycmd_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/client"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/testenv"
)

// behindTLS puts a server behind a new certificate, which does not name the address that it returns.
func behindTLS(t *testing.T, server string, authority bool) (address, certificate string) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		DNSNames:              []string{"argos.invalid"},
		NotAfter:              time.Now().Add(time.Hour),
		BasicConstraintsValid: true,
		IsCA:                  authority,
	}
	der := Must(x509.CreateCertificate(rand.Reader, template, template, public, private))

	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(Must(url.Parse(server))))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestConnectByInvitation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	save := func(name string, invitation client.Invitation) string {
		write(t, path(name), Must(invitation.MarshalJSON()))
		return path(name)
	}
	write(t, path("x.csv"), []byte("x\n40\n2\n"))
	query := []string{"fhe", "run", "--input", path("x.csv"), "--expr", "y=sum(x)"}

	s := testenv.Start(t, testenv.Options{Args: []string{"--signed-policy", path("policy.signed")}})
	auditor := s.Argos("key", "create", "-o", path("auditor.key")).Must(t)
	s.Argos("policy", "sign", "--key", path("auditor.key"), "--expires", "1d", "-o", path("policy.signed")).Must(t)
	token := s.Argos("token", "create", "--name", "ada", "--state", s.State).Must(t)
	address, certificate := behindTLS(t, s.URL, false)
	good := client.Invitation{Server: address, Auditor: auditor, Certificate: certificate, Token: token}
	invitation := save("invitation.json", good)

	u := newUser(t)
	u.run(2, "no file .* not a server URL", "connect", path("absent.json"))
	u.run(2, "x.csv: not an invitation", "connect", path("x.csv"))
	u.run(2, "names the auditor", "connect", invitation, "--auditor", NewKey().Public)
	u.run(0, "Connected to "+address, "connect", invitation, "--auditor", auditor)
	u.run(2, "an invitation", append(query, "--receipt", invitation)...)

	// None of these may disturb the connection.
	impostor, _ := behindTLS(t, s.URL, false)
	u.run(4, "certificate is not trusted", "connect", invitation, "--server", impostor)
	other := good
	other.Server, other.Certificate = behindTLS(t, s.URL, true)
	u.run(4, "certificate is not trusted", "connect", save("authority.json", other))
	other = good
	other.Auditor = NewKey().Public
	u.run(3, "not signed by", "connect", save("auditor.json", other))
	other = good
	other.Token = "argos_" + strings.Repeat("A", 26)
	u.run(4, "token", "connect", save("token.json", other))

	if err := os.Remove(invitation); err != nil {
		t.Fatal(err)
	}
	u.run(0, "42", query...)
	u.run(0, "Connected to "+address, "connect")
	u.run(4, "token", append(query, "--server", s.URL)...) // the token goes only to the saved address

	// Variables that were set for another server do not amend an invitation.
	write(t, path("other.token"), []byte("argos_"+strings.Repeat("A", 26)))
	stale := []string{"ARGOS_SERVER=" + impostor, "ARGOS_TOKEN_FILE=" + path("other.token")}
	connected := testenv.Run(t, stale, "connect", save("again.json", good))
	if connected.Status != 0 || !strings.Contains(connected.Stderr, "ARGOS_TOKEN_FILE is set") {
		t.Errorf("status %d: %s", connected.Status, connected.Stderr)
	}

	other = good
	other.Server = impostor
	moved := newUser(t)
	moved.run(0, "Connected to "+address, "connect", save("moved.json", other), "--server", address)
	moved.run(0, "42", query...)
}
