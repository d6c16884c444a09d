package policycmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/verifier"
)

const maxListSize = 16 << 20

type enrollFlags struct {
	draft  *draft
	remote *cmdenv.ServerFlags

	development  bool
	roots        []string
	certificates []string
	eks          []string
	ekList       string
	allowEvents  string
	worker       string
	all          bool
	name         string
}

func enrollCommand() *cobra.Command {
	var f enrollFlags
	cmd := &cobra.Command{
		Use:   "enroll",
		Short: "Add a server's machine to the policy",
		Long: `Prove that a server's attestation key lives in a genuine TPM, check that the machine runs
one of the policy's references, and add it to the policy.

  --development    any TPM, even a simulator: level development
  --roots          the TPM has a certificate from one of these roots: level host
  --roots --ek     and it booted a policy's image, and you read the fingerprint from
                   the machine's own console: level measured

Enrol a machine again after a firmware update.`,
		Example: `  argos enroll --server http://127.0.0.1:8080 --development
  argos enroll --server https://argos.example --roots vendor-roots.pem --ek FINGERPRINT
  argos enroll --server https://argos.example --roots vendor-roots.pem --ek-list fleet.txt`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.draft = addDraftFlag(cmd)
	f.remote = cmdenv.AddServerFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.development, "development", false, "accept a TPM without a certificate")
	flags.StringArrayVar(&f.roots, "roots", nil, "`file` of trusted TPM manufacturers' certificates; repeatable")
	flags.StringArrayVar(&f.certificates, "ek-cert", nil,
		"`file` of EK certificates or intermediates that the TPM does not hold; repeatable")
	flags.StringArrayVar(&f.eks, "ek", nil, "the EK `fingerprint` that you read at the machine; repeatable")
	flags.StringVar(&f.ekList, "ek-list", "",
		"`file` with a fingerprint, and optionally a name, on each line: enrols a fleet")
	flags.StringVar(&f.allowEvents, "allow-events", "",
		"`file` with the digest of an accepted option ROM or boot program on each line")
	flags.StringVar(&f.worker, "worker", "", "the `ID` of one machine of a fleet")
	flags.BoolVar(&f.all, "all", false, "enrol every machine of a fleet, without fingerprints")
	flags.StringVar(&f.name, "name", "", "the machine's `name` in the policy")
	return cmd
}

func (f *enrollFlags) run(cmd *cobra.Command, _ []string) error {
	doc, err := f.draft.read(cmd)
	if err != nil {
		return err
	}
	if err := f.check(doc.Level); err != nil {
		return err
	}
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	server, err := f.remote.Transport()
	if err != nil {
		return err
	}

	report, err := enroll.Examine(cmd.Context(), server.ForWorker(f.worker), doc, options)
	for _, warning := range report.Warnings {
		notef(cmd, "Warning: %s", warning)
	}
	if err != nil {
		return err
	}
	if err := f.draft.edit(cmd, report.AddTo); err != nil {
		return err
	}

	for _, found := range report.Machines {
		notef(cmd, "Enrolled machine %s at level %v (%s TPM, reference %s, EK %v).",
			found.Verdict.Machine, found.Verdict.Level, found.Machine.TPM, found.Verdict.Reference, found.Machine.EK)
	}
	if report.Machines[0].Verdict.Level == verifier.Development {
		notef(cmd, "At this level anyone on the server can forge a result.")
	}
	return nil
}

// check refuses flags that do not go together, or cannot reach the policy's level.
func (f *enrollFlags) check(level string) error {
	listed := len(f.eks) > 0 || f.ekList != ""
	switch {
	case f.development == (len(f.roots) > 0):
		return errors.New("give either --roots FILE, with the TPM manufacturers that you trust, or --development")
	case f.development && len(f.certificates) > 0:
		return errors.New("--ek-cert needs --roots")
	case f.development && level != policyfile.Development:
		return fmt.Errorf("%w: %w: it accepts only level %s, which needs --roots",
			verifier.ErrFailed, verifier.ErrLevel, level)
	case level == policyfile.Measured && !listed:
		return fmt.Errorf("%w: %w: level measured needs --ek FINGERPRINT from the machine's own console, "+
			"because a certificate does not show which machine a TPM is in", verifier.ErrFailed, verifier.ErrLevel)
	case f.all && (listed || f.worker != ""):
		return errors.New("--all cannot go with --ek, --ek-list or --worker")
	}
	return nil
}

// options reads the files that the flags name.
func (f *enrollFlags) options(cmd *cobra.Command) (o enroll.Options, err error) {
	o = enroll.Options{Development: f.development, All: f.all, Name: f.name, Now: time.Now()}
	if o.Roots, err = cmdenv.ReadCertificates(cmd, f.roots); err != nil {
		return o, err
	}
	if o.Certificates, err = cmdenv.ReadCertificates(cmd, f.certificates); err != nil {
		return o, err
	}
	if o.AllowedEvents, err = readList(cmd, f.allowEvents, false); err != nil {
		return o, err
	}
	if o.EKs, err = readList(cmd, f.ekList, true); err != nil {
		return o, err
	}
	for _, text := range f.eks {
		fingerprint, err := enroll.ParseDigest(text)
		if err != nil {
			return o, fmt.Errorf("--ek: %w", err)
		}
		o.EKs = append(o.EKs, enroll.Listed{Digest: fingerprint})
	}
	if o.Name != "" && (o.All || len(o.EKs) > 1) {
		return o, errors.New("--name is for one machine: put a fleet's names beside the fingerprints in --ek-list")
	}
	return o, nil
}

func readList(cmd *cobra.Command, path string, named bool) ([]enroll.Listed, error) {
	if path == "" {
		return nil, nil
	}
	data, err := cmdenv.ReadFile(cmd, path, maxListSize)
	if err != nil {
		return nil, err
	}
	list, err := enroll.ParseList(data, named)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}
