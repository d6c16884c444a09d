package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/connection"
)

// A draft is the policy file that a command writes.
type draft struct {
	flag string
}

func addDraftFlag(cmd *cobra.Command) *draft {
	d := new(draft)
	cmd.Flags().StringVar(&d.flag, "policy", "",
		"policy `file` (default: $ARGOS_POLICY, then policy.yaml in $ARGOS_HOME)")
	return d
}

// named returns the path that the user gave, or "" for the one in the client's folder.
func (d *draft) named() string { return cmp.Or(d.flag, os.Getenv("ARGOS_POLICY")) }

func (d *draft) path() (string, error) {
	if path := d.named(); path != "" {
		return path, nil
	}
	home, err := cmdenv.Home()
	if err != nil {
		return "", err
	}
	return connection.OwnPolicy(home), nil
}

func (d *draft) read(cmd *cobra.Command) (*policyfile.Document, error) {
	path, err := d.path()
	if err != nil {
		return nil, err
	}
	text, err := cmdenv.ReadFile(cmd, path, policyfile.MaxSize)
	if err != nil {
		return nil, explain(path, err)
	}
	if policyfile.IsSigned(text) {
		return nil, explain(path, policyedit.ErrSigned)
	}
	doc, err := policyfile.Parse(text)
	if err != nil {
		return nil, explain(path, err)
	}
	return doc, nil
}

// create writes a new policy to path, which is [draft.path].
func (d *draft) create(path string, text []byte) error {
	if d.named() != "" {
		return atomicfile.WriteFile(path, text, 0o644)
	}
	// All of the client's folder is private.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteFile(path, text, 0o600)
}

func (d *draft) edit(cmd *cobra.Command, change policyedit.Change) error {
	path, err := d.path()
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return explain(path, err)
	}
	if err := policyedit.File(path, change); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if d.named() == "" {
		noteConnection(cmd, path)
	}
	return nil
}

// noteConnection tells the user if a saved connection hides the policy at path from queries.
func noteConnection(cmd *cobra.Command, path string) {
	home, err := cmdenv.Home()
	if err != nil {
		return
	}
	saved, err := connection.Load(home)
	if err != nil {
		return
	}
	notef(cmd, "Note: queries from here use the signed policy of %s, unless you give --policy %s.", saved.Server, path)
}

func explain(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no policy at %s: make one with `argos policy init`", path)
	}
	return fmt.Errorf("%s: %w", path, err)
}
