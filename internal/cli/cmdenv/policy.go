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

const maxCertificateFile = 16 << 20

// ErrNoPolicy means that no policy was named, saved or made.
var ErrNoPolicy = errors.New(
	"no policy is set: run `argos connect URL --auditor KEY`, or give --policy or ARGOS_POLICY")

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
func (f *PolicyFlag) Load() (*verifier.Policy, error) { return f.load(nil) }

// load is Load, but first takes up any newer signed policy that the server has
// for a saved connection.
func (f *PolicyFlag) load(server *transport.Client) (*verifier.Policy, error) {
	if path := f.Path(); path != "" {
		return f.read(path)
	}
	home, err := Home()
	if err != nil {
		return nil, err
	}

	saved, err := connection.Load(home)
	if errors.Is(err, fs.ErrNotExist) {
		return f.readOwn(home)
	}
	if err != nil {
		return nil, err
	}
	if server != nil {
		if err := saved.Refresh(f.cmd.Context(), server, time.Now()); err != nil {
			return nil, err
		}
	}
	return saved.Policy, nil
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
