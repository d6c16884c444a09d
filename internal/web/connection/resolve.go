package connection

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"

	"github.com/argos/argos/internal/web/transport"
)

// ErrNoServer means that no server was given, and none is saved.
var ErrNoServer = errors.New("no server is set")

// Resolve fills in the Server, CA and TokenFile that given lacks, from the
// connection saved in home. The saved files go only with the saved server, so
// that no other server is sent its token.
func Resolve(home string, given Connection) (*Connection, error) {
	// A connection whose policy is damaged or gone still names its server.
	saved, err := Load(home)
	if saved != nil && (given.Server == "" || given.Server == saved.Server) {
		given.Server = saved.Server
		given.CA = cmp.Or(given.CA, saved.CA)
		given.TokenFile = cmp.Or(given.TokenFile, saved.TokenFile)
		return &given, nil
	}

	switch {
	case given.Server != "":
		return &given, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNoServer
	}
	return nil, err
}

// UseRoots makes server check TLS certificates against those in a PEM file, in
// place of the system's roots.
func UseRoots(server *transport.Client, path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	server.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return nil
}
