package policycmd

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

type verifyFlags struct {
	policy                    *cmdenv.PolicyFlag
	at                        dateFlag
	auditor, evidence, export string
	json                      bool
}

type verifyResult struct {
	Verified     bool               `json:"verified"`
	At           time.Time          `json:"at"`
	PolicySerial uint64             `json:"policy_serial,omitempty"`
	Carried      bool               `json:"policy_from_receipt"`
	Exchanges    []verifiedExchange `json:"exchanges"`
	Evidence     []evidence.Account `json:"evidence,omitempty"`
	Checkquote   [][]string         `json:"tpm2_checkquote,omitempty"`
}

type verifiedExchange struct {
	*verifier.Verdict
	Digest     transcript.Digest `json:"digest"`
	Calls      int               `json:"calls"`
	Batch      uint64            `json:"batch"`
	BatchSize  uint64            `json:"batch_size"`
	ClientTime time.Time         `json:"client_time"`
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
	}
	f.policy = cmdenv.AddPolicyFlag(cmd)
	cmd.Flags().Var(&f.at, "at", "check as of this date, such as 2027-03-01 or 2027-03-01T12:00:00Z (default: now)")
	cmd.Flags().StringVar(&f.auditor, "auditor", "", "trust the policy in the receipt if this public `key` signed it (default: your policy's auditor)")
	cmd.Flags().StringVar(&f.evidence, "evidence", "", "after verifying, decrypt this `file` and show what was asked and answered")
	cmd.Flags().StringVar(&f.export, "export", "", "write the quote to this `folder`, as the files that tpm2_checkquote takes")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && f.evidence == "" {
			return errors.New("name a receipt, as in: argos verify receipt.json")
		}
		result, err := f.verify(cmd, append(args, f.evidence)[0])
		if err != nil {
			return err
		}
		var verdicts []string
		for _, x := range result.Exchanges {
			if line := x.String(); !slices.Contains(verdicts, line) {
				verdicts = append(verdicts, line)
				notef(cmd, "%s", line)
			}
		}
		if f.at.set {
			notef(cmd, "Note: this holds only if you already had the receipt on that date. Nothing attests when it was made.")
		}
		if f.json {
			return cmdenv.PrintJSON(cmd, result)
		}
		result.write(cmd.OutOrStdout())
		return nil
	}
	return cmd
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

func (f *verifyFlags) trust(cmd *cobra.Command) (trust receiptfile.Trust, err error) {
	trust.Current, err = f.policy.Load()
	if f.auditor == "" {
		if errors.Is(err, cmdenv.ErrNoPolicy) {
			return trust, fmt.Errorf("%w, or give --auditor KEY to use the signed policy in the receipt", err)
		}
		if err == nil && (f.at.set || f.policy.Path() == "") {
			trust.Auditor = trust.Current.Auditor()
		}
		return trust, err
	}
	if err != nil && !errors.Is(err, cmdenv.ErrNoPolicy) {
		return trust, err
	}
	if trust.Auditor, err = publicKey(cmd, f.auditor); err != nil || trust.Current == nil || trust.Current.Auditor() == trust.Auditor {
		return trust, err
	}
	if !cmd.Flags().Changed("policy") { // a default from another auditor has no say
		trust.Current = nil
	} else if policyfile.IsSigned(trust.Current.Bytes()) {
		_, err = verifier.OpenPolicy(trust.Current.Bytes(), trust.Auditor)
	}
	return trust, err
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
	result := &verifyResult{Verified: true, At: f.at.orNow().UTC().Truncate(time.Second)}
	verified, err := file.Verify(trust, result.At)
	if err != nil {
		saved := policyfile.At(file.Runs[0][0].Time)
		if trust.Current != nil && trust.Auditor == "" {
			trust.Auditor = trust.Current.Auditor()
		}
		if _, thenErr := file.Verify(trust, saved.Time()); thenErr == nil && !f.at.set {
			err = fmt.Errorf("%w\nThe receipt claims to be from %v. If you have held it since then, check it with --at %[2]v", err, saved)
		}
		return nil, err
	}
	result.PolicySerial, result.Carried = verified.Policy.Serial(), verified.Carried
	for i, x := range file.Exchanges() {
		head := x.Receipt.Batch.Head
		result.Exchanges = append(result.Exchanges, verifiedExchange{verified.Verdicts[i], x.Receipt.Leaf(), len(x.Receipt.Calls), head.Sequence, head.Size, x.Time})
	}
	if f.evidence != "" {
		private := file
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
		result.Checkquote, err = verified.Export(f.export)
	}
	return result, err
}

func (r *verifyResult) write(w io.Writer) {
	policy := "your policy"
	if r.Carried {
		policy = fmt.Sprintf("the signed policy in the receipt, serial %d,", r.PolicySerial)
	}
	fmt.Fprintf(w, "Verified under %s as of %s.\n", policy, r.At.Format(time.RFC3339))
	for _, x := range r.Exchanges {
		fmt.Fprintf(w, "Exchange %.16s: machine %s, reference %s, batch %d (size %d); saved on %s by the client's own clock.\n",
			x.Digest, x.Machine, x.Reference, x.Batch, x.BatchSize, x.ClientTime.Format(time.RFC3339))
	}
	indent := func(text string) string {
		return "  " + strings.ReplaceAll(safetext.Lines(strings.TrimRight(text, "\n")), "\n", "\n  ")
	}
	for _, account := range r.Evidence {
		fmt.Fprintf(w, "Asked:\n%s\nAnswered:\n%s\n", indent(account.Asked), indent(account.Answered))
	}
	for _, args := range r.Checkquote {
		fmt.Fprint(w, "Check the quote with: tpm2_checkquote")
		for _, arg := range args {
			fmt.Fprint(w, " ", safetext.Line(shellWord(arg)))
		}
		fmt.Fprintln(w)
	}
}

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
