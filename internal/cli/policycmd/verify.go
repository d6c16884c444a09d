package policycmd

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/audit/receiptcheck"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/verifier"
)

type verifyFlags struct {
	policy   *cmdenv.PolicyFlag
	at       dateFlag
	auditor  string
	evidence string
	export   string
	json     bool
}

type verifyResult struct {
	*receiptcheck.Result
	Evidence   []evidence.Account `json:"evidence,omitempty"`
	Checkquote [][]string         `json:"tpm2_checkquote,omitempty"`

	verdicts []*verifier.Verdict
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify RECEIPT",
		Short: "Check a saved receipt, offline",
		Long: `Check a file that --receipt or --evidence saved. Your own policy is tried first. The signed
policy inside the receipt also counts if you trust its auditor, unless you name a policy and
give no --at. What your own policy revokes always fails.

Nothing proves when a receipt was made. --at is sound only for a file that you already held
on that date: a key that was broken since could forge one that looks as old.`,
		Example: `  argos verify receipt.json
  argos verify receipt.json --auditor KEY --at 2027-03-01
  argos verify receipt.json --evidence private.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.policy = cmdenv.AddPolicyFlag(cmd)
	flags := cmd.Flags()
	flags.Var(&f.at, "at", "check as of this date, such as 2027-03-01 or 2027-03-01T12:00:00Z (default: now)")
	flags.StringVar(&f.auditor, "auditor", "",
		"trust the policy in the receipt if this public `key` signed it (default: your policy's auditor)")
	flags.StringVar(&f.evidence, "evidence", "",
		"after verifying, decrypt this `file` and show what was asked and answered")
	flags.StringVar(&f.export, "export", "",
		"write the quote to this `folder`, as the files that tpm2_checkquote takes")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	cmdenv.Advise(cmd, receiptAdvice)
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && f.evidence == "" {
		return errors.New("name a receipt, as in: argos verify receipt.json")
	}
	if f.at.isNever() {
		return errors.New("--at never is no date to check on: give one such as 2027-03-01, or leave --at out")
	}
	path := f.evidence // which holds its own receipt
	if len(args) == 1 {
		path = args[0]
	}
	result, err := f.verify(cmd, path)
	if err != nil {
		return err
	}

	cmdenv.PrintVerdicts(cmd, result.verdicts)
	if f.at.set {
		notef(cmd, "Note: this holds only if you already had the receipt on that date. "+
			"Nothing attests when it was made.")
	}
	if f.json {
		return cmdenv.PrintJSON(cmd, result)
	}
	result.write(cmd.OutOrStdout())
	return nil
}

func readReceipt(cmd *cobra.Command, path string) (*receiptfile.File, error) {
	in, err := cmdenv.Open(cmd, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	file, err := receiptfile.Decode(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// trust returns the policies that count, by the rules in the command's help.
func (f *verifyFlags) trust(cmd *cobra.Command) (receiptfile.Trust, error) {
	own, err := f.policy.Load()
	missing := errors.Is(err, cmdenv.ErrNoPolicy)
	if missing && f.auditor == "" {
		return receiptfile.Trust{}, fmt.Errorf("%w, or give --auditor KEY to use the signed policy in the receipt", err)
	}
	if err != nil && !missing {
		return receiptfile.Trust{}, err
	}

	if f.auditor != "" {
		auditor, err := cmdenv.PublicKey(cmd, f.auditor)
		if err != nil {
			return receiptfile.Trust{}, err
		}
		return receiptcheck.TrustAuditor(auditor, own, cmd.Flags().Changed("policy"))
	}
	trust := receiptfile.Trust{Current: own}
	if f.at.set || f.policy.Path() == "" {
		trust.Auditor = own.Auditor()
	}
	return trust, nil
}

func (f *verifyFlags) verify(cmd *cobra.Command, path string) (*verifyResult, error) {
	file, err := readReceipt(cmd, path)
	if err != nil {
		return nil, err
	}
	trust, err := f.trust(cmd)
	if err != nil {
		return nil, err
	}
	checked, verified, err := receiptcheck.Verify(file, trust, f.at.orNow())
	if dated, ok := errors.AsType[*receiptcheck.DateError](err); ok && !f.at.set {
		return nil, fmt.Errorf("%w\nThe receipt claims to be from %v. "+
			"If you have held it since then, check it with --at %[2]v", err, dated.Claimed)
	}
	if err != nil {
		return nil, err
	}

	result := &verifyResult{Result: checked, verdicts: verified.Verdicts}
	if f.evidence != "" {
		private := file // standard input cannot be read twice
		if f.evidence != path {
			if private, err = readReceipt(cmd, f.evidence); err != nil {
				return nil, err
			}
		}
		if result.Evidence, err = verified.Open(private); err != nil {
			return nil, err
		}
	}
	if f.export != "" {
		if result.Checkquote, err = verified.Export(f.export); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (r *verifyResult) write(w io.Writer) {
	policy := "your policy"
	if r.Carried {
		policy = fmt.Sprintf("the signed policy in the receipt, serial %d,", r.PolicySerial)
	}
	fmt.Fprintf(w, "Verified under %s as of %s.\n", policy, r.At.Format(time.RFC3339))
	for _, x := range r.Exchanges {
		fmt.Fprintf(w, "Exchange %.16s: machine %s, reference %s, batch %d (size %d); "+
			"saved on %s by the client's own clock.\n",
			x.Digest, x.Machine, x.Reference, x.Batch, x.BatchSize, x.ClientTime.Format(time.RFC3339))
	}
	for _, account := range r.Evidence {
		fmt.Fprintf(w, "Asked:\n%s\nAnswered:\n%s\n", indent(account.Asked), indent(account.Answered))
	}
	for _, args := range r.Checkquote {
		fmt.Fprint(w, "Check the quote with: tpm2_checkquote")
		for _, arg := range args {
			fmt.Fprint(w, " ", safetext.Line(cmdenv.ShellWord(arg)))
		}
		fmt.Fprintln(w)
	}
}

func indent(text string) string {
	lines := safetext.Lines(strings.TrimRight(text, "\n"))
	return "  " + strings.ReplaceAll(lines, "\n", "\n  ")
}
