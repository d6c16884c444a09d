package auditcmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/toolquote"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type quoteFlags struct {
	platform  string
	key       string
	message   string
	signature string
	pcrs      string
	nonce     string
	log       string
	reference string
	json      bool
}

func quoteCommand() *cobra.Command {
	var f quoteFlags
	cmd := &cobra.Command{
		Use:   "quote {--ak FILE --message FILE --signature FILE --pcrs FILE | --platform FILE} --nonce HEX",
		Short: "Check a TPM quote, such as one from tpm2_quote or go-attestation",
		Long: `Check that the key signed a TPM-generated quote over the nonce and these PCR values,
and optionally that an event log leads to them and that they equal a reference.

This does not show that the key is in a genuine TPM: "argos enroll" does.`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.platform, "platform", "",
		"`file` of go-attestation's PlatformParameters in JSON, with the key, quotes, PCR values and log")
	flags.StringVar(&f.key, "ak", "", "`file` of the attestation key: PEM, TPM2B_PUBLIC or TPMT_PUBLIC")
	flags.StringVar(&f.message, "message", "", "`file` of the quoted TPMS_ATTEST")
	flags.StringVar(&f.signature, "signature", "", "`file` of the signature: TPMT_SIGNATURE or plain")
	flags.StringVar(&f.pcrs, "pcrs", "", "`file` of PCR values: tpm2-tools' binary forms, YAML or JSON")
	flags.StringVar(&f.nonce, "nonce", "", "the qualifying data, in `hex` (default: none)")
	flags.StringVar(&f.log, "event-log", "", "firmware event log `file` that must lead to the PCR values")
	flags.StringVar(&f.reference, "reference", "",
		"`file` of the values that the PCRs must have, in any form of --pcrs")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.MarkFlagsRequiredTogether("message", "signature", "pcrs")
	cmd.MarkFlagsOneRequired("message", "platform")
	cmd.MarkFlagsOneRequired("ak", "platform")
	cmd.MarkFlagsMutuallyExclusive("message", "platform")
	return cmd
}

func (f *quoteFlags) run(cmd *cobra.Command, _ []string) error {
	// A file that is damaged is the user's mistake. One that is sound and not acceptable fails the check.
	e, err := f.read(cmd)
	if errors.Is(err, quote.ErrKey) || errors.Is(err, quote.ErrNotQuote) || errors.Is(err, quote.ErrSelection) {
		return failed(err)
	}
	if err != nil {
		return err
	}

	result, err := e.Check()
	if errors.Is(err, quote.ErrMalformed) {
		return fmt.Errorf("%s: %w", cmp.Or(f.signature, f.platform), err)
	}
	if err != nil {
		return failed(err)
	}

	fmt.Fprintf(cmd.ErrOrStderr(), "verified: %s signature with %v over %d PCRs and nonce %q\n",
		result.Scheme, result.Hash, len(result.PCRs), result.Nonce)
	if result.SecureBoot != nil {
		cmd.PrintErrln("Secure Boot:", result.SecureBoot)
	}
	if f.key == "" {
		result.Caveats = append(result.Caveats,
			"the key came with the quotes, so anyone could have made both; give --ak")
	}
	for _, caveat := range result.Caveats {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", caveat)
	}
	if f.json {
		return cmdenv.PrintJSON(cmd, result)
	}
	return printRows(cmd.OutOrStdout(), result.PCRs)
}

func (f *quoteFlags) read(cmd *cobra.Command) (e toolquote.Evidence, err error) {
	nonce, err := toolquote.ParseHex(f.nonce)
	if err != nil {
		return e, fmt.Errorf("--nonce %q is not hexadecimal bytes", f.nonce)
	}
	read := f.readParts
	if cmd.Flags().Changed("platform") {
		read = f.readPlatform
	}
	e, selection, err := read(cmd)
	if err != nil {
		return e, err
	}
	e.Nonce = nonce

	// An empty path, as from an unset variable, must not skip a check that was asked for.
	if cmd.Flags().Changed("event-log") {
		if e.Log, err = loadLog(cmd, f.log); err != nil {
			return e, err
		}
	}
	if cmd.Flags().Changed("reference") {
		if e.Reference, err = loadPCRs(cmd, f.reference, selection); err != nil {
			return e, err
		}
	}
	return e, nil
}

// readParts also returns the registers that the quote claims to cover.
func (f *quoteFlags) readParts(cmd *cobra.Command) (e toolquote.Evidence, selection []quote.Register, err error) {
	if e.Key, err = load(cmd, f.key, maxSmallFile, toolquote.ParseKey); err != nil {
		return e, nil, err
	}
	message, err := cmdenv.ReadFile(cmd, f.message, maxSmallFile)
	if err != nil {
		return e, nil, err
	}
	var signed toolquote.Signed
	if signed.Attest, selection, err = toolquote.ParseQuote(message); err != nil {
		return e, nil, fmt.Errorf("%s: %w", f.message, err)
	}
	if signed.Signature, err = cmdenv.ReadFile(cmd, f.signature, maxSmallFile); err != nil {
		return e, nil, err
	}
	e.Quotes = []toolquote.Signed{signed}
	e.PCRs, err = loadPCRs(cmd, f.pcrs, selection)
	return e, selection, err
}

// readPlatform returns no selection, since several quotes give bare values no one order.
func (f *quoteFlags) readPlatform(cmd *cobra.Command) (toolquote.Evidence, []quote.Register, error) {
	e, err := load(cmd, f.platform, toolquote.MaxPlatformSize, toolquote.ParsePlatform)
	if err != nil || !cmd.Flags().Changed("ak") {
		return e, nil, err
	}
	trusted, err := load(cmd, f.key, maxSmallFile, toolquote.ParseKey)
	if err != nil {
		return e, nil, err
	}
	err = e.RequireKey(trusted)
	return e, nil, err
}

func loadPCRs(cmd *cobra.Command, path string, selection []quote.Register) ([]quote.PCR, error) {
	return load(cmd, path, maxSmallFile, func(data []byte) ([]quote.PCR, error) {
		return toolquote.ParsePCRs(data, selection)
	})
}

// printRows writes YAML that --pcrs and --reference read back.
func printRows(w io.Writer, rows []toolquote.Row) error {
	var banks []quote.Bank
	for _, row := range rows {
		if !slices.Contains(banks, row.Bank) {
			banks = append(banks, row.Bank)
		}
	}

	out := bufio.NewWriter(w)
	for _, bank := range banks {
		fmt.Fprintf(out, "%v:\n", bank)
		for _, row := range rows {
			if row.Bank == bank {
				fmt.Fprintf(out, "  %-2d: 0x%s%s\n", row.Index, row.Value, rowComment(row))
			}
		}
	}
	return out.Flush()
}

func rowComment(row toolquote.Row) string {
	var notes []string
	if row.Log != "" {
		notes = append(notes, "log: "+string(row.Log))
	}
	if row.Reference {
		notes = append(notes, "reference: matches")
	}
	if len(notes) == 0 {
		return ""
	}
	return "  # " + strings.Join(notes, "; ")
}
