// Package keycmd is "argos key", which [Commands] returns.
package keycmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/data/publisher"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	group := &cobra.Command{Use: "key", Short: "Make the signing keys of publishers and auditors"}
	group.AddCommand(create(), show())
	return []*cobra.Command{group}
}

var unusualCharacters = regexp.MustCompile(`[^\w.-]+`)

// nameFromPath keeps to plain characters, because a public key gets pasted into shells.
func nameFromPath(path string) string {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	plain := strings.Trim(unusualCharacters.ReplaceAllString(stem, "-"), "-")
	return cmp.Or(plain, "key")
}

func create() *cobra.Command {
	var output, name string
	cmd := &cobra.Command{
		Use:     "create -o FILE",
		Short:   "Write a new private key, and print its public key",
		Example: "  argos key create -o publisher.key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" || output == "-" {
				return errors.New("name the file for the private key with -o")
			}
			key, err := publisher.CreateKey(output, cmp.Or(name, nameFromPath(output)))
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), key.Public)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` for the private key")
	cmd.Flags().StringVar(&name, "name", "", "the `name` that the public key starts with (default: from the file's)")
	return cmd
}

func show() *cobra.Command {
	return &cobra.Command{
		Use:   "show FILE",
		Short: "Print the public key of a private key",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := publisher.LoadKey(args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), key.Public)
			return err
		},
	}
}
