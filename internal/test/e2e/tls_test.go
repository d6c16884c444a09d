//go:build linux

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

func TestTLSAndTokens(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its loopback certificate
	donor.Close()
	der, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	writePEM := func(name, kind string, der []byte) string {
		return write(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert := writePEM("cert.pem", "CERTIFICATE", donor.Certificate().Raw)
	key := writePEM("key.pem", "PRIVATE KEY", der)

	s := testenv.Start(t, testenv.Options{})
	s.Stop()
	serve := testenv.Command(t, []string{"ARGOS_TLS_KEY=" + key}, "serve", "--state", s.State,
		"--listen", strings.TrimPrefix(s.URL, "http://"), "--tls-cert", cert, "--signed-policy", dir+"/policy.signed")
	must(t, serve.Start())
	defer func() {
		_ = serve.Process.Kill()
		_ = serve.Wait()
	}()
	s.URL = strings.Replace(s.URL, "http", "https", 1)
	testenv.Eventually(t, "it serves TLS", func() bool { return s.Argos("status", "--ca", cert).Status == 0 })

	secret := s.Argos("token", "create", "--name", "ada", "--state", s.State).Must(t)
	token := write(t, dir, "token", "\ufeff"+secret+"\r\n")
	input := column(t, 0, 10)
	query := func(status int, want string, flags ...string) {
		t.Helper()
		out := s.Argos(append([]string{"fhe", "run", "--input", input, "--expr", "y=sum(x)"}, flags...)...)
		if out.Status != status || !strings.Contains(out.Stdout+out.Stderr, want) {
			t.Errorf("%q: %+v", flags, out)
		}
	}
	query(4, "--ca", "--token-file", token)
	query(4, "--token-file", "--ca", cert)
	query(0, "45", "--ca", cert, "--token-file", token)
	query(2, "cannot save", "--ca", cert, "--token-file", token, "--receipt", dir+"/absent/receipt.json")
	if list := s.Argos("token", "list", "--state", s.State).Must(t); !strings.Contains(list, "ada") {
		t.Errorf("listed %q", list)
	}

	// A connection remembers both files.
	auditor := s.Argos("key", "create", "-o", dir+"/auditor.key").Must(t)
	s.Argos("policy", "sign", "--key", dir+"/auditor.key", "--expires", "1d", "-o", dir+"/policy.signed").Must(t)
	s.Argos("connect", s.URL, "--auditor", auditor, "--ca", cert, "--token-file", token).Must(t)
	query(0, "45")

	s.Argos("token", "revoke", "ada", "--state", s.State).Must(t)
	query(4, "revoked", "--ca", cert, "--token-file", token)
}
