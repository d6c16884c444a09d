package servecmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

var errNoState = errors.New("give the server's state folder with --state")

// stateFlags say where a server keeps its tokens.
type stateFlags struct {
	dir        string
	configFile string
}

func (f *stateFlags) tokens() (access.Tokens, error) {
	var c config.Config
	if path := cmp.Or(f.configFile, os.Getenv("ARGOS_CONFIG")); path != "" {
		if err := c.Read(path); err != nil {
			return access.Tokens{}, err
		}
	}
	dir := cmp.Or(f.dir, os.Getenv("ARGOS_STATE"), c.State)
	if dir == "" {
		return access.Tokens{}, errNoState
	}
	dir, err := config.ResolvePath("", dir)
	return access.Tokens{StateDir: dir}, err
}

func tokenCommand() *cobra.Command {
	group := &cobra.Command{Use: "token", Short: "Create, list and revoke bearer tokens"}
	state := new(stateFlags)
	group.PersistentFlags().StringVar(&state.dir, "state", "", "the server's state `folder` (default $ARGOS_STATE)")
	group.PersistentFlags().StringVar(&state.configFile, "config", "",
		"take the state folder from the server's YAML `file` (default $ARGOS_CONFIG)")
	group.AddCommand(tokenCreateCommand(state), tokenListCommand(state), tokenRevokeCommand(state))
	return group
}

func tokenCreateCommand(state *stateFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token, and store its hash",
		Long: `Print a new token, and store its hash. A running server accepts it at once.

The first client token closes the server to clients that have none. The first admin
token turns the admin routes on. The first metrics token closes /metrics alone. With
--print-hash nothing is stored, and standard error shows the entry for a configuration file.`,
		Example: "  argos token create --admin --state state > admin.token",
		Args:    cobra.NoArgs,
	}
	admin := cmd.Flags().Bool("admin", false, "let the token publish and remove datasets")
	metrics := cmd.Flags().Bool("metrics", false, "let the token read /metrics, and do nothing else")
	cmd.MarkFlagsMutuallyExclusive("admin", "metrics")
	name := cmd.Flags().String("name", "", "a `name` to list and revoke it by")
	printHash := cmd.Flags().Bool("print-hash", false, "store nothing, and show the entry for a configuration file")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		secret, token, err := access.NewToken(*name, access.Token{Admin: *admin, Metrics: *metrics}.Role())
		if err != nil {
			return err
		}
		printSecret := func() error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		}
		if *printHash {
			cmd.PrintErr(config.TokenEntry(token))
			return printSecret()
		}
		return storeToken(cmd, state, token, printSecret)
	}
	return cmd
}

func storeToken(cmd *cobra.Command, state *stateFlags, token access.Token, printSecret func() error) error {
	tokens, err := state.tokens()
	if errors.Is(err, errNoState) {
		return fmt.Errorf("%w, or use --print-hash", err)
	}
	if err != nil {
		return err
	}
	if err := tokens.Add(token, printSecret); err != nil {
		return fmt.Errorf("no token was made: %w", err)
	}
	cmd.PrintErrf("Stored the hash of %s. The token itself cannot be shown again.\n", token.Name)
	return nil
}

func tokenListCommand(state *stateFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens in a state folder",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := state.tokens()
			if err != nil {
				return err
			}
			all, err := tokens.List()
			if err != nil {
				return err
			}

			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "NAME\tADMIN\tHASH\tROLE")
			for _, t := range all {
				fmt.Fprintf(w, "%s\t%t\t%s\t%s\n", safetext.Line(t.Name), t.Admin, t.Hash, t.Role())
			}
			return w.Flush()
		},
	}
}

func tokenRevokeCommand(state *stateFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a token, at once",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			tokens, err := state.tokens()
			if err != nil {
				return err
			}
			return tokens.Revoke(args[0])
		},
	}
}
