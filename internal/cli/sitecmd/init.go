package sitecmd

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/serve/site"
	"github.com/argos/argos/internal/serve/softtpm"
)

type initFlags struct {
	builders builders
	datasets datasetFlags
	signing  *signingFlags
	listen   string
	url      string
	tpm      string
	roots    []string
}

func initCommand(b builders) *cobra.Command {
	f := &initFlags{builders: b}
	cmd := &cobra.Command{
		Use:   "init SITE",
		Short: "Set up a server for your files, and write an invitation for its clients",
		Long: `Make the folder SITE, with all that a server needs: keys, datasets, a configuration, TLS,
and a signed policy that enrols this machine at the best level that it can reach. Clients
need only SITE/invitation.json. It holds a token if other machines can reach the server,
or the site starts with a private set.

A flag that says how to read a file, such as --normalize, belongs to the --pir or --psi before
it. A sole --key is that of every table. Run init again to add a dataset: it replaces nothing.`,
		Example: `  argos init site --pir staff=staff.csv --key name
  argos init site --psi users=users.csv --key email --normalize email --listen :8443`,
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	f.datasets.addFlag(cmd, "pir", "serve a table for private lookup, as `NAME=FILE`; repeats")
	f.datasets.addFlag(cmd, "psi", "serve a list as a private set, as `NAME=FILE`; repeats")
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "",
		"the `address` to serve on, such as :8443 for every interface (default 127.0.0.1:8080)")
	flags.StringVar(&f.url, "url", "", "the `URL` at which clients reach the server (default: from --listen)")
	flags.StringVar(&f.tpm, "tpm", "",
		"the `TPM`: simulator, swtpm:SOCKET or a device (default: $ARGOS_TPM, or /dev/tpmrm0 if it can serve)")
	flags.StringArrayVar(&f.roots, "roots", nil,
		"`file` of trusted TPM manufacturers' certificates, for level host; repeatable")
	f.signing = addSigningFlags(cmd, "90d, or with the site's policy")
	b.addFlags(cmd, f.datasets.addOption)
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	report, err := site.Init(cmd.Context(), args[0], options)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		cmd.PrintErrln("note:", safetext.Line(warning))
	}

	s := summary{cmd: cmd, dir: args[0], Report: report}
	s.printSite()
	s.printLevel()
	s.printRoles()
	s.printNextSteps()
	return nil
}

func (f *initFlags) options(cmd *cobra.Command) (o site.Options, err error) {
	o = site.Options{
		Build:     f.builders.builder(cmd),
		Listen:    f.listen,
		URL:       f.url,
		TPM:       cmp.Or(f.tpm, os.Getenv("ARGOS_TPM")),
		ServerURL: f.signing.server,
	}
	o.Datasets, err = f.datasets.resolve(f.builders)
	if err != nil {
		return o, err
	}
	o.Expires, err = f.signing.expiry()
	if err != nil {
		return o, err
	}
	o.Roots, err = cmdenv.ReadCertificates(cmd, f.roots)
	return o, err
}

// A summary tells a newcomer what they have, what it proves, and what to do next.
type summary struct {
	*site.Report
	cmd *cobra.Command
	dir string
}

// word returns the site's folder, or a file of it, for a command that the user may paste.
func (s summary) word(file string) string { return cmdenv.ShellWord(filepath.Join(s.dir, file)) }

func (s summary) printSite() {
	if s.Changed {
		say(s.cmd, "%s is ready, under a policy that expires on %v.", s.word(""), s.Policy.Expires)
	} else {
		say(s.cmd, "%s was set up already, and nothing was changed.", s.word(""))
	}
	for _, name := range s.Kept {
		say(s.cmd, "It keeps its dataset %[2]s. To replace the content: argos update %[1]s %[2]s=FILE",
			s.word(""), name)
	}
}

func (s summary) printLevel() {
	switch {
	case s.Policy.Level == policyfile.Measured:
		say(s.cmd, "\nLevel: measured.")
	case s.Policy.Level == policyfile.Host:
		say(s.cmd, "\nLevel: host. The TPM is certified, but root on this machine can forge a result.\n"+
			"Only the appliance reaches level measured, which holds against its operator.")
	case s.Config.TPM == softtpm.Simulator:
		say(s.cmd, "\nLevel: development. The TPM is simulated, so anyone on this machine can forge a result.\n"+
			"Level host takes a real TPM, and its maker's certificates as --roots FILE.")
	default:
		say(s.cmd, "\nLevel: development. Nothing vouches for the TPM, so anyone on this machine can forge a result.\n"+
			"For level host, run this again with its maker's certificates as --roots FILE.")
	}
}

func (s summary) printRoles() {
	if !s.HandedOver {
		say(s.cmd, `
You now hold every role: operator, publisher and auditor. Clients have only your word.
To hand over the auditor's role, give that person %s to check and sign:
  argos key create -o auditor.key
  argos policy sign --policy policy.yaml --key auditor.key --expires 90d
Put their policy.signed in place of yours, remove %s and the invitation,
and run "argos init %s" for an invitation that names their key.`,
			s.word(site.DraftPolicy), s.word(site.AuditorKey), s.word(""))
		return
	}

	say(s.cmd, "\nThe auditor is %s.", s.Policy.Auditor)
	if len(s.Added) > 0 {
		say(s.cmd, "Clients refuse %s until the auditor has signed what %s now has.",
			strings.Join(s.Added, " and "), s.word(site.DraftPolicy))
	}
	if s.Invitation.Auditor != s.Policy.Auditor {
		say(s.cmd, "The invitation names an earlier auditor: remove it, and run this again.")
	}
}

func (s summary) printNextSteps() {
	say(s.cmd, "\nStart the server:\n  argos serve --config %s", s.word(site.ConfigFile))
	say(s.cmd, "Give each client the invitation to %s, with which they run:\n  argos connect %s",
		s.Invitation.Server, s.word(site.InvitationFile))
	if s.Invitation.Token != "" {
		say(s.cmd, "It holds a token that admits its bearer, so send it privately.")
	}
	if s.OpenSet {
		say(s.cmd, "It holds no token, so anyone may test items against the private set. "+
			"To ask for one, remove the invitation and run this again.")
	}
	if s.LocalOnly() {
		say(s.cmd, "Only this machine can reach that address. A site made with --listen :8443 serves others too.")
	}
	if strings.HasSuffix(s.Invitation.Server, ":0") {
		say(s.cmd, "The server will pick its port, so clients must add --server with the URL that it logs.")
	}
	say(s.cmd, "When a file has changed, and before the policy expires:\n  argos update %[1]s\n  argos renew %[1]s",
		s.word(""))
}
