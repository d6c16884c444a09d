package cmdenv

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/transport"
)

// ServerFlags are --server, --token-file and --ca.
type ServerFlags struct {
	// Server may be set by a command that takes the URL as an argument.
	Server string

	cmd           *cobra.Command
	tokenFile, ca string
}

// AddServerFlags adds the flags that lead to a server.
func AddServerFlags(cmd *cobra.Command) *ServerFlags {
	f := &ServerFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.Server, "server", "", "the server's `URL`, or several gateways' joined by commas (default $ARGOS_SERVER, then what argos connect saved)")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "send the bearer token in this `file` (default $ARGOS_TOKEN_FILE)")
	cmd.Flags().StringVar(&f.ca, "ca", "", "check the server's TLS certificate against this PEM `file`, not the system's roots (default $ARGOS_CA)")
	return f
}

// saved returns what `argos connect` saved, or nil.
func saved() (*connection.Connection, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	c, err := connection.Load(home)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return c, err
}

// Resolve returns the server's URL, with the files of its TLS roots and its token
// if it has any. Those that were saved go only with the saved server.
func (f *ServerFlags) Resolve() (*connection.Connection, error) {
	given := &connection.Connection{
		Server:    cmp.Or(f.Server, os.Getenv("ARGOS_SERVER")),
		CA:        cmp.Or(f.ca, os.Getenv("ARGOS_CA")),
		TokenFile: cmp.Or(f.tokenFile, os.Getenv("ARGOS_TOKEN_FILE")),
	}
	switch c, err := saved(); {
	case c != nil && (given.Server == "" || given.Server == c.Server):
		given.Server, given.CA, given.TokenFile = c.Server, cmp.Or(given.CA, c.CA), cmp.Or(given.TokenFile, c.TokenFile)
	case given.Server == "":
		return nil, cmp.Or(err, errors.New("no server is set: run `argos connect URL --auditor KEY`, or give --server or ARGOS_SERVER"))
	}
	return given, nil
}

// Transport returns a client for the server that verifies nothing.
func (f *ServerFlags) Transport() (*transport.Client, error) {
	c, err := f.Resolve()
	if err != nil {
		return nil, err
	}
	t, err := transport.New(c.Server)
	if err != nil {
		return nil, err
	}
	if c.TokenFile != "" {
		if t.Token, err = f.readToken(c.TokenFile); err != nil {
			return nil, err
		}
	}
	if c.CA != "" {
		pem, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CA)
		}
		t.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return t, nil
}

func (f *ServerFlags) readToken(path string) (string, error) {
	data, err := ReadFile(f.cmd, path, 4096)
	if err != nil {
		return "", err
	}
	token := strings.Trim(string(data), "\ufeff \t\r\n")
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one token and nothing else, in UTF-8, as `argos token create` prints it", path)
	}
	return token, nil
}
