package cmdenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/verifier"
)

// ClientFlags are the [ServerFlags], --policy and --fresh-keys.
type ClientFlags struct {
	*ServerFlags
	policy *PolicyFlag
	fresh  bool
}

// AddClientFlags adds the flags that lead to a verifying client.
func AddClientFlags(cmd *cobra.Command) *ClientFlags {
	f := &ClientFlags{ServerFlags: AddServerFlags(cmd), policy: AddPolicyFlag(cmd)}
	cmd.Flags().BoolVar(&f.fresh, "fresh-keys", false, "use new keys, so that the server cannot link this query to earlier ones by them")
	return f
}

// Client returns a verifying client.
func (f *ClientFlags) Client(options ...client.Option) (*client.Client, error) {
	c, _, err := f.client(options...)
	return c, err
}

func (f *ClientFlags) client(options ...client.Option) (*client.Client, *verifier.Policy, error) {
	target, err := f.Resolve()
	if err != nil {
		return nil, nil, err
	}
	t, err := f.Transport()
	if err != nil {
		return nil, nil, err
	}
	home, err := Home()
	if err != nil {
		return nil, nil, err
	}
	policy, err := f.policy.load(t)
	if err != nil {
		return nil, nil, err
	}
	options = append(options, client.WithHTTPClient(t.HTTP), client.WithToken(t.Token), client.WithStateDir(home))
	if f.fresh {
		options = append(options, client.WithFreshKeys())
	}
	c, err := client.New(target.Server, policy, options...)
	return c, policy, err
}

// QueryFlags are the [ClientFlags], --json, --receipt and --evidence.
type QueryFlags struct {
	// JSON is whether the result is wanted as JSON.
	JSON bool

	flags             *ClientFlags
	receipt, evidence string
}

// AddQueryFlags adds the flags of a command that asks one question of a server.
func AddQueryFlags(cmd *cobra.Command) *QueryFlags {
	f := &QueryFlags{flags: AddClientFlags(cmd)}
	cmd.Flags().BoolVar(&f.JSON, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&f.receipt, "receipt", "", "save the receipt, which holds no plaintext, to this `file`")
	cmd.Flags().StringVar(&f.evidence, "evidence", "", "privately save the receipt, the messages and this query's own key to this `file`")
	return f
}

// Query calls ask with a verifying client. If that succeeds, it prints the
// verdict line and saves the receipts. Print the result only after it returns nil.
func (f *QueryFlags) Query(ask func(*client.Client) error) error {
	for _, path := range []string{f.receipt, f.evidence} { // before the query spends any quota
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot save %s: %w", path, err)
		}
	}
	var mu sync.Mutex
	var runs [][]receiptfile.Exchange
	var verdicts []string
	options := []client.Option{client.OnVerified(func(results []*client.Result) {
		mu.Lock()
		defer mu.Unlock()
		var run []receiptfile.Exchange
		for _, r := range results {
			x := receiptfile.Exchange{Receipt: r.Receipt, Dataset: r.Dataset, Time: r.Time}
			if f.evidence != "" {
				x.Inputs, x.Outputs, x.Secret = r.Inputs, r.Outputs, r.Secret
			}
			if run = append(run, x); !slices.Contains(verdicts, r.Verdict.String()) {
				verdicts = append(verdicts, r.Verdict.String())
			}
		}
		runs = append(runs, run)
	})}
	if f.evidence != "" { // with fresh keys, the file opens this query alone
		options = append(options, client.KeepInputs(), client.WithFreshKeys())
	}
	c, policy, err := f.flags.client(options...)
	if err != nil {
		return err
	}
	if err := ask(c); err != nil {
		return err
	}

	for _, verdict := range verdicts {
		f.flags.cmd.PrintErrln(safetext.Line(verdict))
	}
	file := receiptfile.New(policy)
	file.Runs = runs
	if f.receipt != "" {
		err = file.Save(f.receipt)
	}
	if f.evidence != "" {
		err = errors.Join(err, file.SaveEvidence(f.evidence))
	}
	return err
}
