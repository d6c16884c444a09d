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
	enroll.Options
	roots, certificates, eks    []string
	ekList, allowEvents, worker string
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
	}
	d, remote, flags := addDraftFlag(cmd), cmdenv.AddServerFlags(cmd), cmd.Flags()
	flags.BoolVar(&f.Development, "development", false, "accept a TPM without a certificate")
	flags.StringArrayVar(&f.roots, "roots", nil, "`file` of trusted TPM manufacturers' certificates; repeatable")
	flags.StringArrayVar(&f.certificates, "ek-cert", nil, "`file` of EK certificates or intermediates that the TPM does not hold; repeatable")
	flags.StringArrayVar(&f.eks, "ek", nil, "the EK `fingerprint` that you read at the machine; repeatable")
	flags.StringVar(&f.ekList, "ek-list", "", "`file` with a fingerprint, and optionally a name, on each line: enrols a fleet")
	flags.StringVar(&f.allowEvents, "allow-events", "", "`file` with the digest of an accepted option ROM or boot program on each line")
	flags.StringVar(&f.worker, "worker", "", "the `ID` of one machine of a fleet")
	flags.BoolVar(&f.All, "all", false, "enrol every machine of a fleet, without fingerprints")
	flags.StringVar(&f.Name, "name", "", "the machine's `name` in the policy")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		doc, err := d.read(cmd)
		if err != nil {
			return err
		}
		if err := f.load(cmd, doc.Level); err != nil {
			return err
		}
		server, err := remote.Transport()
		if err != nil {
			return err
		}
		report, err := enroll.Examine(cmd.Context(), server.ForWorker(f.worker), doc, f.Options)
		for _, warning := range report.Warnings {
			notef(cmd, "Warning: %s", warning)
		}
		if err != nil {
			return err
		}
		if err := d.edit(cmd, report.AddTo); err != nil {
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
	return cmd
}

// load checks the flags, and reads the files that they name.
func (f *enrollFlags) load(cmd *cobra.Command, level string) (err error) {
	listed := len(f.eks) > 0 || f.ekList != ""
	switch {
	case f.Development == (len(f.roots) > 0):
		return errors.New("give either --roots FILE, with the TPM manufacturers that you trust, or --development")
	case f.Development && len(f.certificates) > 0:
		return errors.New("--ek-cert needs --roots")
	case f.Development && level != policyfile.Development:
		return fmt.Errorf("%w: %w: it accepts only level %s, which needs --roots", verifier.ErrFailed, verifier.ErrLevel, level)
	case level == policyfile.Measured && !listed:
		return fmt.Errorf("%w: %w: level measured needs --ek FINGERPRINT from the machine's own console, because a certificate does not show which machine a TPM is in",
			verifier.ErrFailed, verifier.ErrLevel)
	case f.All && (listed || f.worker != ""):
		return errors.New("--all cannot go with --ek, --ek-list or --worker")
	}
	f.Now = time.Now()
	if f.Roots, err = cmdenv.ReadCertificates(cmd, f.roots); err != nil {
		return err
	}
	if f.Certificates, err = cmdenv.ReadCertificates(cmd, f.certificates); err != nil {
		return err
	}
	if f.AllowedEvents, err = readList(cmd, f.allowEvents, false); err != nil {
		return err
	}
	if f.EKs, err = readList(cmd, f.ekList, true); err != nil {
		return err
	}
	for _, text := range f.eks {
		fingerprint, err := enroll.ParseDigest(text)
		if err != nil {
			return fmt.Errorf("--ek: %w", err)
		}
		f.EKs = append(f.EKs, enroll.Listed{Digest: fingerprint})
	}
	if f.Name != "" && (f.All || len(f.EKs) > 1) {
		return errors.New("--name is for one machine: put a fleet's names beside the fingerprints in --ek-list")
	}
	return nil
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
