package cmdenv

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/tokenfile"
	"github.com/argos/argos/internal/web/transport"
)

// ServerFlags are --server, --token-file and --ca.
type ServerFlags struct {
	// Server may be set by a command that takes the URL as an argument.
	Server string

	cmd       *cobra.Command
	tokenFile string
	ca        string
}

// AddServerFlags adds the flags that lead to a server.
func AddServerFlags(cmd *cobra.Command) *ServerFlags {
	f := &ServerFlags{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&f.Server, "server", "", "the server's `URL`, or several gateways' joined by commas "+
		"(default $ARGOS_SERVER, then what argos connect saved)")
	flags.StringVar(&f.tokenFile, "token-file", "", "send the bearer token in this `file` (default $ARGOS_TOKEN_FILE)")
	flags.StringVar(&f.ca, "ca", "",
		"check the server's TLS certificate against this PEM `file`, not the system's roots (default $ARGOS_CA)")
	return f
}

// Resolve returns the server's URL, with the files of its TLS roots and its token
// if it has any. Those that were saved go only with the saved server.
func (f *ServerFlags) Resolve() (*connection.Connection, error) {
	given := connection.Connection{
		Server:    cmp.Or(f.Server, os.Getenv("ARGOS_SERVER")),
		CA:        cmp.Or(f.ca, os.Getenv("ARGOS_CA")),
		TokenFile: cmp.Or(f.tokenFile, os.Getenv("ARGOS_TOKEN_FILE")),
	}
	home, err := Home()
	if err != nil && given.Server != "" {
		return &given, nil // nothing can have been saved, and nothing more is needed
	}
	if err != nil {
		return nil, err
	}

	target, err := connection.Resolve(home, given)
	if errors.Is(err, connection.ErrNoServer) {
		return nil, fmt.Errorf("%w: run `argos connect URL --auditor KEY` or `argos connect INVITATION`, "+
			"or give --server or ARGOS_SERVER", err)
	}
	return target, err
}

// Given returns what the flags themselves say, without variables or a saved connection.
func (f *ServerFlags) Given() *connection.Connection {
	return &connection.Connection{Server: f.Server, CA: f.ca, TokenFile: f.tokenFile}
}

// Transport returns a client for the server that verifies nothing.
func (f *ServerFlags) Transport() (*transport.Client, error) {
	access, err := f.Access()
	if err != nil {
		return nil, err
	}
	return transport.Open(access.Server, access.Token, access.Certificate)
}

// Access returns the server's URL, certificate and token, as an invitation without an auditor.
func (f *ServerFlags) Access() (client.Invitation, error) {
	target, err := f.Resolve()
	if err != nil {
		return client.Invitation{}, err
	}
	return f.Read(target)
}

// Read is [ServerFlags.Access] for the files that target names.
func (f *ServerFlags) Read(target *connection.Connection) (access client.Invitation, err error) {
	access.Server = target.Server
	if target.TokenFile != "" {
		if access.Token, err = f.readToken(target.TokenFile); err != nil {
			return client.Invitation{}, err
		}
	}
	if target.CA != "" {
		if access.Certificate, err = readRoots(target.CA); err != nil {
			return client.Invitation{}, err
		}
	}
	return access, nil
}

func readRoots(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := textfile.Decode(data)
	if !x509.NewCertPool().AppendCertsFromPEM(text) {
		return "", fmt.Errorf("%s holds no PEM certificate", path)
	}
	return string(text), nil
}

func (f *ServerFlags) readToken(path string) (string, error) {
	file, err := Open(f.cmd, path)
	if err != nil {
		return "", err
	}
	defer file.Close()

	token, err := tokenfile.Read(file)
	if errors.Is(err, tokenfile.ErrMalformed) {
		return "", fmt.Errorf(
			"%s must hold one token and nothing else, in UTF-8, as `argos token create` prints it", path)
	}
	return token, err
}
