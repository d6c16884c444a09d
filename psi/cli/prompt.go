package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
)

// promptSource asks for one password. Its item has no Text, so nothing can print it.
func promptSource(cmd *cobra.Command) (source, error) {
	password, err := cmdenv.ReadPassword(cmd)
	if err != nil {
		return nil, err
	}
	return func(options items.Options) ([]items.Item, error) {
		rule, err := normalize.New(options.Rule, options.Region)
		if err != nil {
			return nil, err
		}
		key, err := rule(password)
		if err != nil {
			return nil, fmt.Errorf("what you gave cannot be used: %w", err)
		}
		return []items.Item{{Key: key}}, nil
	}, nil
}
