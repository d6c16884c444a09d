// Package sitecmd is "argos init", "argos update" and "argos renew", which [Commands] returns.
package sitecmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/serve/site"
)

// Commands returns this package's top-level commands. They build datasets through
// "argos dataset build", to which the builders belong.
func Commands(builders map[string]*datasetcmd.Builder) []*cobra.Command {
	commands := []*cobra.Command{initCommand(builders), updateCommand(builders), renewCommand()}
	for _, cmd := range commands {
		cmdenv.Advise(cmd, advice)
	}
	return commands
}

func advice(err error) string {
	switch {
	case errors.Is(err, site.ErrNoSite):
		return "`argos init` makes one"
	case errors.Is(err, site.ErrElsewhere):
		return "if it was started on another address, give that with --server"
	case errors.Is(err, site.ErrNotServed):
		return "`argos update` publishes it"
	case errors.Is(err, site.ErrEmptied):
		return "if that is meant, give --allow-empty"
	case errors.Is(err, enroll.ErrNoCertificate):
		return "leave --roots out to serve at level development"
	}
	return ""
}

// signingFlags are those of every command that signs and publishes.
type signingFlags struct {
	expires string
	server  string
}

func addSigningFlags(cmd *cobra.Command, byDefault string) *signingFlags {
	f := new(signingFlags)
	cmd.Flags().StringVar(&f.expires, "expires", "",
		"`when` the signatures expire: a span such as 30d, or a date (default: "+byDefault+")")
	cmd.Flags().StringVar(&f.server, "server", "",
		"the `URL` of the site's running server (default: the address in its configuration)")
	return f
}

// expiry is zero if none was given.
func (f *signingFlags) expiry() (time.Time, error) {
	if f.expires == "" {
		return time.Time{}, nil
	}
	expiry, err := dates.ParseFuture(f.expires, time.Now())
	if err != nil {
		return time.Time{}, fmt.Errorf("--expires: %w", err)
	}
	return expiry, nil
}

func (f *signingFlags) open(dir string) (*site.Site, error) {
	s, err := site.Open(dir)
	if err != nil {
		return nil, err
	}
	s.ServerURL = f.server
	return s, nil
}

// say writes lines for the user to standard output.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), safetext.Lines(fmt.Sprintf(format, args...)))
}
