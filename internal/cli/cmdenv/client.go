package cmdenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/receipt"
	"github.com/argos/argos/verifier"
)

// ClientFlags are the [ServerFlags], --policy and --fresh-keys.
type ClientFlags struct {
	*ServerFlags
	policy    *PolicyFlag
	freshKeys bool
}

// AddClientFlags adds the flags that lead to a verifying client.
func AddClientFlags(cmd *cobra.Command) *ClientFlags {
	f := &ClientFlags{ServerFlags: AddServerFlags(cmd), policy: AddPolicyFlag(cmd)}
	cmd.Flags().BoolVar(&f.freshKeys, "fresh-keys", false,
		"use new keys, so that the server cannot link this query to earlier ones by them")
	return f
}

// Client returns a verifying client.
func (f *ClientFlags) Client(options ...client.Option) (*client.Client, error) {
	access, err := f.Access()
	if err != nil {
		return nil, err
	}
	server, err := transport.Open(access.Server, access.Token, access.Certificate)
	if err != nil {
		return nil, err
	}
	home, err := Home()
	if err != nil {
		return nil, err
	}
	policy, connected, err := f.policy.load()
	if err != nil {
		return nil, err
	}

	options = append(options,
		client.WithHTTPClient(server.HTTP),
		client.WithToken(server.Token),
		client.WithStateDir(home),
	)
	if connected {
		options = append(options, client.WithRenewal())
	}
	if f.freshKeys {
		options = append(options, client.WithFreshKeys())
	}
	return client.New(access.Server, policy, options...)
}

// QueryFlags are the [ClientFlags], --json, --receipt and --evidence.
type QueryFlags struct {
	// JSON is whether the result is wanted as JSON.
	JSON bool

	client   *ClientFlags
	receipt  string
	evidence string
}

// AddQueryFlags adds the flags of a command that asks one question of a server.
func AddQueryFlags(cmd *cobra.Command) *QueryFlags {
	f := &QueryFlags{client: AddClientFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&f.JSON, "json", false, "print the result as JSON")
	flags.StringVar(&f.receipt, "receipt", "", "save the receipt, which holds no plaintext, to this `file`")
	flags.StringVar(&f.evidence, "evidence", "",
		"privately save the receipt, the messages and this query's own key to this `file`")
	return f
}

// Query calls ask with a verifying client. If that succeeds, it prints the
// verdict line and saves the receipts. Print the result only after it returns nil.
func (f *QueryFlags) Query(ask func(*client.Client) error) error {
	if err := f.checkFolders(); err != nil {
		return err
	}
	var recorder receipt.Recorder
	options := []client.Option{client.OnVerified(recorder.Add)}
	if f.evidence != "" {
		options = append(options, client.KeepInputs())
	}
	c, err := f.client.Client(options...)
	if err != nil {
		return err
	}
	if err := ask(c); err != nil {
		return err
	}

	PrintVerdicts(f.client.cmd, recorder.Verdicts())
	return f.save(&recorder)
}

// PrintVerdicts writes each distinct verdict to standard error.
func PrintVerdicts(cmd *cobra.Command, verdicts []*verifier.Verdict) {
	shown := map[string]bool{}
	for _, verdict := range verdicts {
		if line := verdict.String(); !shown[line] {
			shown[line] = true
			cmd.PrintErrln(safetext.Line(line))
		}
	}
}

// checkFolders finds a mistyped path before the query spends any quota.
func (f *QueryFlags) checkFolders() error {
	for _, path := range []string{f.receipt, f.evidence} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot save %s: %w", path, err)
		}
	}
	return nil
}

// save tries both files, so that a failure of one does not lose the other.
func (f *QueryFlags) save(recorder *receipt.Recorder) error {
	if f.receipt == "" && f.evidence == "" {
		return nil
	}
	file, err := recorder.File()
	if err != nil {
		return err
	}

	var receiptErr, evidenceErr error
	if f.receipt != "" {
		receiptErr = file.Save(f.receipt)
	}
	if f.evidence != "" {
		evidenceErr = file.SaveEvidence(f.evidence)
	}
	return errors.Join(receiptErr, evidenceErr)
}
