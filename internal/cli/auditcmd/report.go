package auditcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/audit/report"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/verifier"
)

type reportFlags struct {
	policy       *cmdenv.PolicyFlag
	batches      string
	receipts     []string
	publications []string
	at           string
	output       string
	json         bool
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
		RunE: f.run,
	}
	f.policy = cmdenv.AddPolicyFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.batches, "batches", "", "the `file` that argos audit fetch wrote, or a copy of the server's own")
	flags.StringArrayVar(&f.receipts, "receipts", nil, "a `folder` of saved receipts, or one file; may repeat")
	flags.StringArrayVar(&f.publications, "publications", nil,
		"a publisher's own chain `file`, to compare with the server's; may repeat")
	flags.StringVar(&f.at, "at", "", "apply the policy as of this `date` (default: now)")
	flags.StringVarP(&f.output, "output", "o", "", "write the report to this `file`")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	require(cmd, "batches")
	return cmd
}

func (f *reportFlags) run(cmd *cobra.Command, _ []string) error {
	policy, err := f.policy.Load()
	if err != nil {
		return err
	}
	at, err := parseAt(f.at)
	if err != nil {
		return err
	}
	notes, err := f.readNotes(cmd)
	if err != nil {
		return err
	}
	receipts, err := f.readReceipts(policy, at)
	if err != nil {
		return err
	}
	log, err := f.openLog(cmd)
	if err != nil {
		return err
	}
	defer log.Close()

	r, err := report.Audit(cmd.Context(), policy, report.Input{At: at, Log: log, Receipts: receipts, Notes: notes})
	if err != nil {
		return fmt.Errorf("%s: %w", f.batches, err)
	}
	adviseFindings(r)

	// A file that cannot be written must not hide the verdict.
	saveErr := f.save(r)
	showErr := f.show(cmd, r)
	return errors.Join(showErr, saveErr)
}

func (f *reportFlags) openLog(cmd *cobra.Command) (io.ReadCloser, error) {
	if f.batches == "-" {
		return cmdenv.Open(cmd, f.batches)
	}
	return batchlog.OpenWhole(f.batches)
}

func (f *reportFlags) readNotes(cmd *cobra.Command) ([][]byte, error) {
	var notes [][]byte
	for _, path := range f.publications {
		chain, err := cmdenv.ReadFile(cmd, path, maxSmallFile)
		if err != nil {
			return nil, err
		}
		notes = append(notes, publication.Split(chain)...)
	}
	return notes, nil
}

func (f *reportFlags) readReceipts(policy *verifier.Policy, at time.Time) ([]report.Receipt, error) {
	isLogOrReport := func(path string) bool { return sameFile(path, f.batches) || sameFile(path, f.output) }
	var all []report.Receipt
	for _, root := range f.receipts {
		receipts, err := report.ReadReceipts(root, policy, at, isLogOrReport)
		if err != nil {
			return nil, err
		}
		all = append(all, receipts...)
	}
	return all, nil
}

// writer returns what writes the report in the form that the flags ask for.
func (f *reportFlags) writer(r *report.Report) func(io.Writer) error {
	if f.json {
		return r.WriteJSON
	}
	return r.WriteText
}

func (f *reportFlags) save(r *report.Report) error {
	if f.output == "" || f.output == "-" {
		return nil
	}
	write := f.writer(r)
	switch strings.ToLower(filepath.Ext(f.output)) {
	case ".html", ".htm":
		write = r.WriteHTML
	case ".json":
		write = r.WriteJSON
	}
	return atomicfile.Write(f.output, 0o644, write)
}

// show prints the report, and returns an error if the audit failed.
func (f *reportFlags) show(cmd *cobra.Command, r *report.Report) error {
	write := f.writer(r)
	if !r.Passed {
		writeErr := write(cmd.ErrOrStderr())
		return errors.Join(writeErr, failed(errors.New(r.Summary())))
	}
	if f.json {
		cmd.PrintErrln(r.Summary())
	}
	return write(cmd.OutOrStdout())
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
