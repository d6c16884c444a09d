package cmdenv

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

// ErrNoPolicy means that no policy was named, saved or made.
var ErrNoPolicy = errors.New("no policy is set: run `argos connect URL --auditor KEY`, or give --policy or ARGOS_POLICY")

// A PolicyFlag is --policy, for a command that applies a policy.
type PolicyFlag struct {
	cmd  *cobra.Command
	path string
}

// AddPolicyFlag adds --policy.
func AddPolicyFlag(cmd *cobra.Command) *PolicyFlag {
	f := &PolicyFlag{cmd: cmd}
	cmd.Flags().StringVar(&f.path, "policy", "", "the policy `file` (default $ARGOS_POLICY, then what argos connect saved, then what argos policy init made)")
	return f
}

// Path returns the file that the user named, or "".
func (f *PolicyFlag) Path() string { return cmp.Or(f.path, os.Getenv("ARGOS_POLICY")) }

// Load returns the policy, and uses no network.
func (f *PolicyFlag) Load() (*verifier.Policy, error) { return f.load(nil) }

// load is Load, but first takes up any newer signed policy that the server has
// for a saved connection.
func (f *PolicyFlag) load(server *transport.Client) (*verifier.Policy, error) {
	path := f.Path()
	if path == "" {
		c, err := saved()
		if err != nil {
			return nil, err
		}
		if c != nil {
			if server != nil {
				err = c.Refresh(f.cmd.Context(), server, time.Now())
			}
			return c.Policy, err
		}
		home, err := Home()
		if err != nil {
			return nil, err
		}
		path = connection.OwnPolicy(home)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, ErrNoPolicy
		}
	}
	text, err := ReadFile(f.cmd, path, policyfile.MaxSize)
	if err != nil {
		return nil, err
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return policy, nil
}

// ReadCertificates reads files of TPM certificates, or of their issuers.
func ReadCertificates(cmd *cobra.Command, paths []string) ([]*ekcert.Certificate, error) {
	var all []*ekcert.Certificate
	for _, path := range paths {
		data, err := ReadFile(cmd, path, 16<<20)
		if err != nil {
			return nil, err
		}
		bundle, err := ekcert.ParseBundle(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, bundle...)
	}
	return all, nil
}
