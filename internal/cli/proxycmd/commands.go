// Package proxycmd is "argos proxy", which [Commands] returns. It listens only on loopback.
package proxycmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/proxy"
)

// shutdownTimeout is how long open requests get to finish.
const shutdownTimeout = 10 * time.Second

type options struct {
	routes    []proxy.Route
	client    *cmdenv.ClientFlags
	listen    string
	tokenFile string
}

// Commands returns this package's top-level commands, for a proxy with these routes.
func Commands(routes []proxy.Route) []*cobra.Command {
	o := &options{routes: routes}
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Offer FHE, PIR and PSI as plain JSON to programs on this machine",
		Long: `Serve plain JSON on loopback, for programs in any language. The proxy encrypts each
question, verifies the server's evidence and decrypts the answer.

` + describeRoutes(routes) + `
Each request needs "Authorization: Bearer TOKEN". The token is in a file, which is
made on first use. GET /healthz needs none, and answers 200 while the proxy runs.`,
		Example: `  argos proxy --listen 127.0.0.1:8081 --proxy-token-file proxy.token
  curl -H "Authorization: Bearer $(cat proxy.token)" -d '{"keys": ["002272"]}' http://127.0.0.1:8081/v1/pir/oui`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.client = cmdenv.AddClientFlags(cmd)
	cmd.Flags().StringVar(&o.listen, "listen", "127.0.0.1:8081", "the loopback `address` to serve on")
	cmd.Flags().StringVar(&o.tokenFile, "proxy-token-file", "",
		"the `file` of the token that programs must send (default $ARGOS_HOME/proxy.token)")
	return []*cobra.Command{cmd}
}

func describeRoutes(routes []proxy.Route) string {
	var text strings.Builder
	for _, route := range routes {
		fmt.Fprintf(&text, "  %-22s %s\n", route, route.Example)
	}
	return text.String()
}

func (o *options) run(cmd *cobra.Command) error {
	address, err := loopback(o.listen)
	if err != nil {
		return err
	}
	if err := o.checkClient(cmd); err != nil {
		return err
	}

	path, err := tokenPath(o.tokenFile)
	if err != nil {
		return err
	}
	token, err := loadToken(path)
	if err != nil {
		return err
	}
	if exposed(path) {
		cmd.PrintErrf("warning: other users can read or change %s, and so use this proxy; chmod 600 it\n",
			safetext.Line(path))
	}

	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	cmd.PrintErrf("Listening on http://%s; the bearer token is in %s\n", listener.Addr(), safetext.Line(path))
	return serve(cmd.Context(), listener, proxy.New(o.client.Client, token, o.routes))
}

// checkClient finds a mistake in the client's flags now, and not at the first request.
func (o *options) checkClient(cmd *cobra.Command) error {
	for _, name := range []string{"policy", "token-file"} {
		if cmd.Flag(name).Value.String() == "-" {
			return fmt.Errorf("the proxy reads --%s again from time to time, so it must be a file", name)
		}
	}
	_, err := o.client.Client()
	return err
}

// loopback parses an address without looking any name up.
func loopback(listen string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(strings.Replace(listen, "localhost:", "127.0.0.1:", 1))
	if err != nil || !address.Addr().IsLoopback() {
		return netip.AddrPort{}, errors.New(
			"the proxy carries plaintext, so it listens only on loopback, as in --listen 127.0.0.1:8081")
	}
	return address, nil
}

// serve runs until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return server.Close()
	}
	return nil
}
