package datasetcmd

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
)

type signOptions struct {
	builders builders
	keyPath  string
	expires  string
}

func signCommand(all builders) *cobra.Command {
	o := &signOptions{builders: all}
	cmd := &cobra.Command{
		Use:   "sign NAME FILE --key KEY",
		Short: "Sign a dataset as the next version of a name",
		Long: `Check a dataset, sign its name, version, commitment and expiry, and print the statement.
It is saved as FILE.signed, which "argos dataset publish" sends with the dataset.
Sign the same file again to extend its life.

Versions are counted in a file beside the key. Keep the two together: clients refuse
a version number that was used before. A signature protects against the server's
operator only if the operator does not have the key.`,
		Example: "  argos dataset sign oui oui.argos --key publisher.key --expires 48h",
		Args:    cobra.ExactArgs(2),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1]) },
	}
	cmd.Flags().StringVar(&o.keyPath, "key", "", "the publisher's private key `file`")
	cmd.Flags().StringVar(&o.expires, "expires", "48h", "a `lifetime` such as 48h or 90d, or a date")
	return cmd
}

func (o *signOptions) run(cmd *cobra.Command, name, path string) error {
	if o.keyPath == "" {
		return errors.New("name the publisher's private key with --key; argos key create makes one")
	}
	if path == "-" {
		return errors.New("the signature is saved beside the dataset, so it must be a file")
	}

	key, err := publisher.LoadKey(o.keyPath)
	if err != nil {
		return err
	}
	state, _, err := o.builders.load(cmd, path)
	if err != nil {
		return err
	}
	expiry, err := dates.ParseFuture(o.expires, time.Now())
	if err != nil {
		return err
	}
	signed, chain, err := key.Publish(name, path, state.Commitment(), expiry, nil)
	if err != nil {
		return err
	}

	say(cmd, "%s: version %d of %s, valid until %s",
		publisher.ChainPath(path), signed.Version, name, signed.Expires.Format(time.RFC3339))
	notes := publication.Split(chain)
	_, err = cmd.OutOrStdout().Write(notes[len(notes)-1])
	return err
}
