package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe/custom"
	"github.com/argos/argos/internal/cli/cmdenv"
)

func commitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "commit FILE",
		Short: "Print the commitment of a dataset for a lattigo program of your own",
		Long: `Print the commitment that a policy pins for a file which your own enclave loads with
custom.ServeDataset. It covers the file's bytes, whatever they mean. A dataset from
"argos dataset build" has another commitment, which that command prints.`,
		Example: `  argos policy pin weights "$(argos fhe commit weights.txt)"`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return printCommitment(cmd, args[0]) },
	}
}

func printCommitment(cmd *cobra.Command, path string) error {
	file, err := cmdenv.Open(cmd, path)
	if err != nil {
		return err
	}
	defer file.Close()
	commitment, err := custom.Commit(file)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), commitment)
	return err
}
