// Package proxycmd is argos proxy.
package proxycmd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/proxy"
)

const minToken = 16

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	var listen, tokenPath string
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Offer FHE, PIR and PSI as plain JSON to programs on this machine",
		Long: `Serve plain JSON on loopback, for programs in any language. The proxy encrypts each
question, verifies the server's evidence and decrypts the answer.

  POST /v1/pir/DATASET   {"keys": ["002272"]} or {"indexes": [5]}
  POST /v1/psi/DATASET   {"items": ["password", "letmein"]}
  POST /v1/fhe           {"expr": ["total=sum(x)"], "inputs": {"x": [1, 2.5]}}

Each request needs "Authorization: Bearer TOKEN". The token is in a file, which is
made on first use.`,
		Example: `  argos proxy --listen 127.0.0.1:8081 --proxy-token-file proxy.token
  curl -H "Authorization: Bearer $(cat proxy.token)" -d '{"keys": ["002272"]}' http://127.0.0.1:8081/v1/pir/oui`,
		Args: cobra.NoArgs,
	}
	flags := cmdenv.AddClientFlags(cmd)
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8081", "the loopback `address` to serve on")
	cmd.Flags().StringVar(&tokenPath, "proxy-token-file", "", "the `file` of the token that programs must send (default $ARGOS_HOME/proxy.token)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		address, err := loopback(listen)
		if err != nil {
			return err
		}
		for _, name := range []string{"policy", "token-file"} {
			if cmd.Flag(name).Value.String() == "-" {
				return fmt.Errorf("the proxy reads --%s again from time to time, so it must be a file", name)
			}
		}
		if _, err := flags.Client(); err != nil {
			return err
		}
		token, path, err := loadToken(tokenPath)
		if err != nil {
			return err
		}
		if exposed(path) {
			cmd.PrintErrf("warning: other users can read or change %s, and so use this proxy; chmod 600 it\n", safetext.Line(path))
		}
		listener, err := net.Listen("tcp", address.String())
		if err != nil {
			return err
		}
		cmd.PrintErrf("Listening on http://%s; the bearer token is in %s\n", listener.Addr(), safetext.Line(path))
		return serve(cmd.Context(), listener, proxy.New(flags.Client, token))
	}
	return []*cobra.Command{cmd}
}

// loopback parses an address without looking any name up.
func loopback(listen string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(strings.Replace(listen, "localhost:", "127.0.0.1:", 1))
	if err != nil || !address.Addr().IsLoopback() {
		return address, errors.New("the proxy carries plaintext, so it listens only on loopback, as in --listen 127.0.0.1:8081")
	}
	return address, nil
}

// loadToken reads the token, or makes one if its file is absent.
func loadToken(chosen string) (token, path string, err error) {
	if path = chosen; path == "" {
		home, err := cmdenv.Home()
		if err != nil {
			return "", "", err
		}
		if err := os.MkdirAll(home, 0o700); err != nil {
			return "", "", err
		}
		path = filepath.Join(home, "proxy.token")
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token = rand.Text()
		return token, path, atomicfile.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	token = strings.Trim(string(data), "\uFEFF \t\r\n")
	if err == nil && (len(token) < minToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = fmt.Errorf("%s must hold one token of at least %d visible ASCII characters; delete it to get a new one", path, minToken)
	}
	return token, path, err
}

// exposed reports whether a file's mode lets other users in. Windows has no such modes.
func exposed(path string) bool {
	info, err := os.Stat(path)
	return err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o066 != 0
}

// serve gives open requests a little time to finish once ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
