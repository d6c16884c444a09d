package auditcmd

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/audit/secureboot"
	"github.com/argos/argos/internal/audit/toolquote"
	"github.com/argos/argos/internal/cli/cmdenv"
)

const secureBootLabel = "Secure Boot, by this log:"

func logCommand() *cobra.Command {
	var (
		pcrs   string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "log FILE",
		Short: "Replay a firmware event log",
		Long: `Replay a firmware event log, such as /sys/kernel/security/tpm0/binary_bios_measurements,
and print the value of each PCR that has events, with those events and the Secure Boot state.

A log alone proves nothing. "argos audit quote --event-log" ties it to a TPM.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := loadLog(cmd, args[0])
			if err != nil {
				return err
			}
			values := slices.Concat(log.Replay(quote.SHA256), log.Replay(quote.SHA1))
			if cmd.Flags().Changed("pcrs") {
				if values, err = compareLog(cmd, log, pcrs); err != nil {
					return err
				}
			}
			state := secureboot.Read(log, values)
			if asJSON {
				cmd.PrintErrln(secureBootLabel, state)
				return cmdenv.PrintJSON(cmd, replayed(log))
			}
			return printLog(cmd.OutOrStdout(), log, state)
		},
	}
	cmd.Flags().StringVar(&pcrs, "pcrs", "", "`file` of PCR values that the log must lead to")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print only the replayed values, as JSON")
	return cmd
}

func loadLog(cmd *cobra.Command, path string) (*eventlog.Log, error) {
	return load(cmd, path, eventlog.MaxSize, toolquote.ParseLog)
}

// compareLog returns the values in a file, if the log leads to them.
func compareLog(cmd *cobra.Command, log *eventlog.Log, path string) ([]quote.PCR, error) {
	pcrs, err := loadPCRs(cmd, path, nil)
	if err != nil {
		return nil, err
	}
	rows, err := toolquote.Compare(pcrs, log, nil)
	if err != nil {
		return nil, failed(err)
	}

	matches := 0
	for _, row := range rows {
		if row.Log == eventlog.Matches || row.Log == eventlog.MatchesAfterExit {
			matches++
		}
		if row.Log == eventlog.MatchesAfterExit || row.Log == eventlog.Unlogged {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: %v PCR %d: %s\n", row.Bank, row.Index, row.Log)
		}
	}
	cmd.PrintErrf("the log leads to the given value of every PCR that it has events for (%d)\n", matches)
	return pcrs, nil
}

func replayed(log *eventlog.Log) map[quote.Bank]map[uint8]string {
	banks := map[quote.Bank]map[uint8]string{}
	for _, bank := range log.Banks {
		banks[bank] = map[uint8]string{}
		for _, pcr := range log.Replay(bank) {
			banks[bank][pcr.Index] = fmt.Sprintf("%x", pcr.Value)
		}
	}
	return banks
}

// printLog writes YAML, with the events of one bank as comments.
func printLog(w io.Writer, log *eventlog.Log, state secureboot.State) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "# %d events. A text is the machine's own claim, unless = marks that the digest is its hash.\n",
		len(log.Events))
	if log.Locality != 0 {
		fmt.Fprintf(out, "# PCR 0 starts from locality %d.\n", log.Locality)
	}

	fmt.Fprintln(out, "#", secureBootLabel, state)
	for _, certificate := range state.Permitted {
		fmt.Fprintf(out, "#   It permits programs signed under %v.\n", certificate)
	}

	// The events are shown under SHA-256 if that bank has any, and else under the first.
	shown := 0
	if i := slices.Index(log.Banks, quote.SHA256); i >= 0 && log.Replay(quote.SHA256) != nil {
		shown = i
	}
	for i, bank := range log.Banks {
		fmt.Fprintf(out, "%v:\n", bank)
		for _, pcr := range log.Replay(bank) {
			fmt.Fprintf(out, "  %-2d: 0x%x\n", pcr.Index, pcr.Value)
			if i == shown {
				printEvents(out, log.EventsOf(pcr.Register()), bank)
			}
		}
	}
	return out.Flush()
}

func printEvents(w io.Writer, events []eventlog.Event, bank quote.Bank) {
	for _, event := range events {
		mark := ' '
		if event.DataHashed(bank) {
			mark = '='
		}
		fmt.Fprintf(w, "    # %x %c %v\n", event.Digest(bank), mark, event)
	}
}
