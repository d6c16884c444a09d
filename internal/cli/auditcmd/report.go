package auditcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/audit/report"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/verifier"
)

type reportFlags struct {
	policy                 *cmdenv.PolicyFlag
	batches, output, at    string
	receipts, publications []string
	json                   bool
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report --batches FILE",
		Short: "Check a batch log, and place saved receipts in it",
		Long: `Check, offline, every quote of a batch log against the policy, the chains of heads and
of publishers' statements, and the TPMs' counters, and find each receipt's batch.

The report goes to standard output, or to standard error if the audit fails (status 3).
With -o it is also written to a file, pass or fail: a page for .html, JSON for .json,
and text otherwise.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.policy = cmdenv.AddPolicyFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.batches, "batches", "", "the `file` that argos audit fetch wrote, or a copy of the server's own")
	flags.StringArrayVar(&f.receipts, "receipts", nil, "a `folder` of saved receipts, or one file; may repeat")
	flags.StringArrayVar(&f.publications, "publications", nil, "a publisher's own chain `file`, to compare with the server's; may repeat")
	flags.StringVar(&f.at, "at", "", "apply the policy as of this `date` (default: now)")
	flags.StringVarP(&f.output, "output", "o", "", "write the report to this `file`")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	require(cmd, "batches")
	return cmd
}

func (f *reportFlags) run(cmd *cobra.Command) error {
	policy, err := f.policy.Load()
	if err != nil {
		return err
	}
	var in report.Input
	if in.At, err = parseAt(f.at); err != nil {
		return err
	}
	if sameFile(f.output, f.batches) {
		return fmt.Errorf("-o %s would overwrite the log", f.output)
	}
	for _, path := range f.publications {
		chain, err := cmdenv.ReadFile(cmd, path, maxSmallFile)
		if err != nil {
			return err
		}
		in.Notes = append(in.Notes, publication.Split(chain)...)
	}
	for _, root := range f.receipts {
		receipts, err := f.readReceipts(root, policy, in.At)
		if err != nil {
			return err
		}
		in.Receipts = append(in.Receipts, receipts...)
	}
	log, err := cmdenv.Open(cmd, f.batches)
	if err != nil {
		return err
	}
	defer log.Close()
	in.Log = log

	r, err := report.Audit(cmd.Context(), policy, in)
	if err != nil {
		return fmt.Errorf("%s: %w", f.batches, err)
	}
	return f.write(cmd, r)
}

func (f *reportFlags) write(cmd *cobra.Command, r *report.Report) error {
	show := r.WriteText
	if f.json {
		show = r.WriteJSON
	}
	var saveErr error
	if f.output != "" && f.output != "-" {
		save := show
		switch strings.ToLower(filepath.Ext(f.output)) {
		case ".html", ".htm":
			save = r.WriteHTML
		case ".json":
			save = r.WriteJSON
		}
		saveErr = atomicfile.Write(f.output, 0o644, save)
	}
	if !r.Passed {
		return errors.Join(show(cmd.ErrOrStderr()), failed(errors.New(r.Summary())), saveErr)
	}
	if f.json {
		cmd.PrintErrln(r.Summary())
	}
	return errors.Join(show(cmd.OutOrStdout()), saveErr)
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// readReceipts verifies every file under root. A file that is no receipt fails
// the audit if it was named itself or ends in .json, and is only noted otherwise.
func (f *reportFlags) readReceipts(root string, policy *verifier.Policy, at time.Time) (receipts []report.Receipt, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readReceipt(root, true, policy, at), nil
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir() || sameFile(path, f.batches) || sameFile(path, f.output):
		default:
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				receipts = append(receipts, report.Receipt{File: path, Foreign: true})
			} else {
				receipts = append(receipts, readReceipt(path, strings.EqualFold(filepath.Ext(name), ".json"), policy, at)...)
			}
		}
		return nil
	})
	if err == nil && len(receipts) == 0 {
		receipts = []report.Receipt{{File: root, Foreign: true}}
	}
	return receipts, err
}

func readReceipt(path string, expected bool, policy *verifier.Policy, at time.Time) (receipts []report.Receipt) {
	file, err := receiptfile.Read(path)
	if err != nil {
		return []report.Receipt{{File: path, Err: err, Foreign: !expected && !errors.Is(err, verifier.ErrFailed)}}
	}
	trust, exchanges := receiptfile.Trust{Current: policy, Auditor: policy.Auditor()}, file.Exchanges()
	verified, err := file.Verify(trust, at)
	// Publications expire within days, so most receipts outlive theirs.
	var lapsed error
	if errors.Is(err, verifier.ErrExpired) && len(exchanges) > 0 && exchanges[0].Time.Before(at) {
		lapsed = err
		verified, err = file.Verify(trust, exchanges[0].Time)
	}
	if err != nil {
		return []report.Receipt{{File: path, Err: err}}
	}
	for i, x := range exchanges {
		x.Inputs, x.Outputs, x.Secret = nil, nil, nil
		receipts = append(receipts, report.Receipt{File: path, Exchange: x, Verdict: verified.Verdicts[i], Lapsed: lapsed})
	}
	return receipts
}
