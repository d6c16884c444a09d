// Package pagecmd is "argos page", which [Commands] returns.
package pagecmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/page"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type pageFlags struct {
	settings page.Settings
	auditor  string
	datasets []string
}

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	var f pageFlags
	cmd := &cobra.Command{
		Use:   "page FOLDER --server URL --auditor KEY --dataset NAME",
		Short: "Write a web page from which visitors query a server",
		Long: `Write a static page for checking passwords, looking up keys and matching contacts, with the
server and the auditor's key built in, and print its digest. The same release and flags give
the same files.

Whoever hosts the page can read what visitors type, so the auditor or an integrator should
host it, and not the server's operator. The server needs --allow-origin for the page's origin
and, if it asks for tokens, --public for each dataset.`,
		Example: `  argos page public --server https://argos.example --auditor auditor.pub \
      --dataset breached --dataset 'staff=Find a colleague'`,
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.settings.Server, "server", "", "the server's `URL`, or a fleet's joined by commas")
	flags.StringVar(&f.auditor, "auditor", "", "the auditor's public `key`, or a file that holds it")
	flags.StringArrayVar(&f.datasets, "dataset", nil, "offer a dataset, as `NAME[=TITLE]`; repeats")
	flags.StringVar(&f.settings.Title, "title", "Ask privately", "the page's `heading`")
	for _, name := range []string{"server", "auditor", "dataset"} {
		_ = cmd.MarkFlagRequired(name) // the flag exists
	}
	return []*cobra.Command{cmd}
}

func (f *pageFlags) run(cmd *cobra.Command, args []string) (err error) {
	f.settings.Auditor, err = cmdenv.PublicKey(cmd, f.auditor)
	if err != nil {
		return err
	}
	for _, text := range f.datasets {
		name, title, _ := strings.Cut(text, "=")
		f.settings.Datasets = append(f.settings.Datasets, page.Dataset{Name: name, Title: title})
	}
	built, err := page.Build(f.settings)
	if err != nil {
		return err
	}
	if err := built.Write(args[0]); err != nil {
		return err
	}
	cmd.PrintErrf("Host the folder over HTTPS, and send this header with every file:\n  Content-Security-Policy: %s\n",
		built.Header())
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%x\n", built.Digest)
	return err
}
