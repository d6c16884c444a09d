package cmdenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/audit/collect"
	"github.com/argos/argos/internal/base/safetext"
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
	c, _, err := f.clientAndPolicy(options)
	return c, err
}

func (f *ClientFlags) clientAndPolicy(options []client.Option) (*client.Client, *verifier.Policy, error) {
	target, err := f.Resolve()
	if err != nil {
		return nil, nil, err
	}
	server, err := f.transportTo(target)
	if err != nil {
		return nil, nil, err
	}
	home, err := Home()
	if err != nil {
		return nil, nil, err
	}
	policy, err := f.policy.load(server)
	if err != nil {
		return nil, nil, err
	}

	options = append(options,
		client.WithHTTPClient(server.HTTP),
		client.WithToken(server.Token),
		client.WithStateDir(home),
	)
	if f.freshKeys {
		options = append(options, client.WithFreshKeys())
	}
	c, err := client.New(target.Server, policy, options...)
	return c, policy, err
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
	receipts := &collect.Receipts{Evidence: f.evidence != ""}
	c, policy, err := f.client.clientAndPolicy(receipts.Options())
	if err != nil {
		return err
	}
	if err := ask(c); err != nil {
		return err
	}

	for _, verdict := range receipts.Verdicts() {
		f.client.cmd.PrintErrln(safetext.Line(verdict))
	}
	return f.save(receipts.File(policy))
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
func (f *QueryFlags) save(file *receiptfile.File) error {
	var receiptErr, evidenceErr error
	if f.receipt != "" {
		receiptErr = file.Save(f.receipt)
	}
	if f.evidence != "" {
		evidenceErr = file.SaveEvidence(f.evidence)
	}
	return errors.Join(receiptErr, evidenceErr)
}
