package cmdenv

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/verifier"
)

const maxCertificateFile = 16 << 20

// ErrNoPolicy means that no policy was named, saved or made.
var ErrNoPolicy = errors.New(
	"no policy is set: run `argos connect URL --auditor KEY` or `argos connect INVITATION`, " +
		"or give --policy or ARGOS_POLICY")

// A PolicyFlag is --policy, for a command that applies a policy.
type PolicyFlag struct {
	cmd  *cobra.Command
	path string
}

// AddPolicyFlag adds --policy.
func AddPolicyFlag(cmd *cobra.Command) *PolicyFlag {
	f := &PolicyFlag{cmd: cmd}
	cmd.Flags().StringVar(&f.path, "policy", "",
		"the policy `file` (default $ARGOS_POLICY, then what argos connect saved, then what argos policy init made)")
	return f
}

// Path returns the file that the user named, or "".
func (f *PolicyFlag) Path() string { return cmp.Or(f.path, os.Getenv("ARGOS_POLICY")) }

// Load returns the policy, and uses no network.
func (f *PolicyFlag) Load() (*verifier.Policy, error) {
	policy, _, err := f.load()
	return policy, err
}

// load also reports whether the policy is that of a saved connection, which queries renew.
func (f *PolicyFlag) load() (policy *verifier.Policy, connected bool, err error) {
	if path := f.Path(); path != "" {
		policy, err = f.read(path)
		return policy, false, err
	}
	home, err := Home()
	if err != nil {
		return nil, false, err
	}

	saved, err := connection.Load(home)
	if errors.Is(err, fs.ErrNotExist) {
		policy, err = f.readOwn(home)
		return policy, false, err
	}
	if err != nil {
		return nil, false, err
	}
	return saved.Policy, true, nil
}

// readOwn reads the policy that "argos policy init" made.
func (f *PolicyFlag) readOwn(home string) (*verifier.Policy, error) {
	path := connection.OwnPolicy(home)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoPolicy
	}
	return f.read(path)
}

func (f *PolicyFlag) read(path string) (*verifier.Policy, error) {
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
		data, err := ReadFile(cmd, path, maxCertificateFile)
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
