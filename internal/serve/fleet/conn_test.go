package fleet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/argos/argos/internal/web/config"
)

func writeFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	ok(t, os.WriteFile(path, data, 0o600))
	return path
}

// selfSigned returns the files of a certificate for loopback that is its own root.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		IsCA:                  true,
		BasicConstraintsValid: true,
		NotAfter:              time.Now().Add(day),
		IPAddresses:           []net.IP{{127, 0, 0, 1}},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ok(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	ok(t, err)

	cert = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	key = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	return cert, key
}

// operator returns a server's options under an operator, and a user's credentials file.
func operator(t *testing.T) (*natsserver.Options, string) {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		key, err := create()
		ok(t, err)
		public, _ := key.PublicKey()
		return key, public
	}
	root, rootName := pair(nkeys.CreateOperator)
	resolver := new(natsserver.MemAccResolver)
	account := func(storage int64) (nkeys.KeyPair, string) {
		key, name := pair(nkeys.CreateAccount)
		claims := jwt.NewAccountClaims(name)
		claims.Limits.DiskStorage = storage
		token, err := claims.Encode(root)
		ok(t, err)
		ok(t, resolver.Store(name, token))
		return key, name
	}
	_, system := account(0)
	fleet, _ := account(jwt.NoLimit)
	user, userName := pair(nkeys.CreateUser)
	token, err := jwt.NewUserClaims(userName).Encode(fleet)
	ok(t, err)
	seed, _ := user.Seed()
	credentials, err := jwt.FormatUserConfig(token, seed)
	ok(t, err)
	options := &natsserver.Options{
		JetStream:       true,
		TrustedKeys:     []string{rootName},
		SystemAccount:   system,
		AccountResolver: resolver,
	}
	return options, writeFile(t, credentials)
}

// A fault that waiting cannot mend ends the start, and no message shows a password.
func TestConnect(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	files := &natsserver.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert, Verify: true}
	mutual, err := natsserver.GenTLSConfig(files)
	ok(t, err)
	options, credentials := operator(t)
	options.TLSConfig = mutual
	options.TLSVerify = true
	options.TLSTimeout = 60
	options.AuthTimeout = 60
	secure := startNATS(t, options)
	plain := startNATS(t, &natsserver.Options{JetStream: true, Username: "argos", Password: "secret", AuthTimeout: 60})
	login := func(password string) string { return strings.Replace(plain, "//", "//argos:"+password+"@", 1) }

	for _, c := range []struct {
		settings config.NATS
		want     string
	}{
		{config.NATS{URL: secure, CA: cert, Cert: cert, Key: key, Credentials: credentials}, ""},
		{config.NATS{URL: secure, CA: cert, Cert: cert, Key: key}, "Authorization Violation"},
		{config.NATS{URL: secure, CA: stranger, Cert: cert, Key: key, Credentials: credentials}, "certificate"},
		{config.NATS{URL: secure, CA: cert + ".absent"}, "no such file"},
		{config.NATS{URL: login("secret"), Replicas: 3}, "replicas"},
		{config.NATS{URL: login("secret")}, ""},
		{config.NATS{URL: login("secret"), CA: cert}, "secure connection not available"},
		{config.NATS{URL: login("secret2")}, "Authorization Violation"},
		{config.NATS{URL: login("secret") + "x"}, "not a list of URLs"},
		{config.NATS{URL: startNATS(t, &natsserver.Options{})}, "start nats-server with -js"},
		{config.NATS{URL: startNATS(t, &natsserver.Options{JetStream: true, MaxPayload: 4096})}, "max_payload"},
	} {
		_, err := dial(t, c.settings)
		message := fmt.Sprint(err)
		if (err == nil) != (c.want == "") || !strings.Contains(message, c.want) {
			t.Errorf("%+v: got %v, want %q", c.settings, err, c.want)
		}
		if strings.Contains(message, "secret") {
			t.Errorf("the password shows in %q", message)
		}
	}
	if _, err := dial(t, config.NATS{URL: plain + "x"}); !errors.Is(err, ErrBadURL) {
		t.Errorf("a bad URL gave %v", err)
	}
}

func TestOldNATSIsRefused(t *testing.T) {
	for version, old := range map[string]bool{
		"1.4.1": true, "2.9.25": true, "2.10.0-beta.4": false, "2.10.0": false, "2.11.3": false, "3.0.0": false,
	} {
		if err := checkVersion(version); (err != nil) != old {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestAStreamInMemoryIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := newConn(t)
	inMemory := c.batches.handle.CachedInfo().Config
	inMemory.Storage = jetstream.MemoryStorage
	ok(t, c.batches.js.DeleteStream(t.Context(), inMemory.Name))
	_, err := c.batches.js.CreateStream(t.Context(), inMemory)
	ok(t, err)

	var log strings.Builder
	c.log = slog.New(slog.NewTextHandler(&log, nil))
	ok(t, c.prepare(t.Context(), 0))
	if text := log.String(); strings.Count(text, "a crash can lose") != 1 || !strings.Contains(text, inMemory.Name) {
		t.Errorf("logged %s", text)
	}
}
