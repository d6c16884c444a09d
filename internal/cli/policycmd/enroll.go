package policycmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/verifier"
)

type enrollFlags struct {
	draft  *draft
	remote *cmdenv.ServerFlags

	development  bool
	roots        []string
	certificates []string
	publicEKs    []string
	codes        []string
	eks          []string
	ekList       string
	allowEvents  []string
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

  --development       any TPM, even a simulator: level development
  --roots             the TPM has a certificate from one of these roots: level host
  --roots --confirm   and it booted a policy's image, and you read the confirmation code
                      from the machine's own screen: level measured

A machine's first enrolment may use --ek in place of --confirm, which takes its firmware on
trust. After a firmware update, enrol it again with a new code. For a cloud TPM that has no
certificate, --ek-public takes the place of --roots.`,
		Example: `  argos enroll --server http://127.0.0.1:8080 --development
  argos enroll --server https://argos.example --roots vendor-roots.pem --confirm CODE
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
	flags.StringArrayVar(&f.publicEKs, "ek-public", nil,
		"`file` with a cloud TPM's EK, which you had from the provider, in place of a certificate; repeatable")
	flags.StringArrayVar(&f.codes, "confirm", nil, "the confirmation `code` that you read at the machine; repeatable")
	flags.StringArrayVar(&f.eks, "ek", nil, "the EK `fingerprint` that you read at the machine; repeatable")
	flags.StringVar(&f.ekList, "ek-list", "",
		"`file` with a code, a fingerprint or both, and optionally a name, on each line: enrols a fleet")
	flags.StringArrayVar(&f.allowEvents, "allow-events", nil,
		"`file` with your copy of an accepted option ROM or boot program, or a list of digests, "+
			"or a folder of these; repeatable")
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
		noteEnrolled(cmd, found)
	}
	if report.Machines[0].Verdict.Level == verifier.Development {
		notef(cmd, "At this level anyone on the server can forge a result.")
	}
	return nil
}

func noteEnrolled(cmd *cobra.Command, found enroll.Found) {
	verdict := found.Verdict
	notef(cmd, "Enrolled machine %s at level %v (%s TPM, reference %s, EK %v).",
		verdict.Machine, verdict.Level, found.Machine.Kind(), verdict.Reference, found.Machine.EK)
	if found.SecureBoot != nil {
		notef(cmd, "Secure Boot: %v", found.SecureBoot)
	}
	if found.OnTrust {
		notef(cmd, "Warning: the firmware of machine %s is taken on trust, since a fingerprint says nothing of it. "+
			"Enrol it again with --confirm CODE.", verdict.Machine)
	}
	if exceptions := verdict.Exceptions(); exceptions != "" {
		notef(cmd, "Warning: the policy and every verdict of machine %s show its exceptions: %s.",
			verdict.Machine, exceptions)
	}
	if verdict.AllowedEvents > 0 {
		notef(cmd, "An allowed program has full power, and what it reads is not measured. "+
			"With a shell or a boot loader, the operator can change the image in memory.")
	}
}

// check refuses flags that do not go together, or cannot reach the policy's level.
func (f *enrollFlags) check(level string) error {
	listed := len(f.codes) > 0 || len(f.eks) > 0 || f.ekList != "" || len(f.publicEKs) > 0
	switch {
	case f.development == (len(f.roots) > 0 || len(f.publicEKs) > 0):
		return errors.New("give either --roots FILE, with the TPM manufacturers that you trust, or --development; " +
			"for a cloud TPM without a certificate, --ek-public FILE takes the place of --roots")
	case len(f.roots) == 0 && len(f.certificates) > 0:
		return errors.New("--ek-cert needs --roots")
	case f.development && level != policyfile.Development:
		return fmt.Errorf("%w: %w: it accepts only level %s, which needs --roots",
			verifier.ErrFailed, verifier.ErrLevel, level)
	case level == policyfile.Measured && !listed:
		return fmt.Errorf("%w: %w: level measured needs --ek FINGERPRINT or, better, --confirm CODE from the "+
			"machine's own screen, because a certificate does not show which machine a TPM is in",
			verifier.ErrFailed, verifier.ErrLevel)
	case f.all && (listed || f.worker != ""):
		return errors.New("--all cannot go with --confirm, --ek, --ek-list, --ek-public or --worker")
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
	if o.AllowedEvents, err = readAllowed(cmd, f.allowEvents); err != nil {
		return o, err
	}
	if o.GivenEKs, err = readPublicEKs(cmd, f.publicEKs); err != nil {
		return o, err
	}
	if o.EKs, err = f.machines(cmd); err != nil {
		return o, err
	}
	if len(o.EKs) == 0 { // a given key says which machine is meant
		for _, fingerprint := range o.GivenEKs {
			o.EKs = append(o.EKs, enroll.Listed{Digest: fingerprint})
		}
	}
	if o.Name != "" && (o.All || len(o.EKs) > 1) {
		return o, errors.New("--name is for one machine: put a fleet's names beside the fingerprints in --ek-list")
	}
	return o, nil
}

// machines joins --ek-list, --ek and --confirm. Given both, the last two pair up in order.
func (f *enrollFlags) machines(cmd *cobra.Command) ([]enroll.Listed, error) {
	if len(f.eks) > 0 && len(f.codes) > 0 && len(f.eks) != len(f.codes) {
		return nil, errors.New("give one --confirm for each --ek, in the same order, or leave --ek out")
	}
	typed := make([]enroll.Listed, max(len(f.eks), len(f.codes)))
	for i, text := range f.eks {
		fingerprint, err := enroll.ParseDigest(text)
		if err != nil {
			return nil, fmt.Errorf("--ek: %w", err)
		}
		typed[i].Digest = fingerprint
	}
	for i, text := range f.codes {
		code, err := tpmid.ParseCode(text)
		if err != nil {
			return nil, fmt.Errorf("--confirm: %w", err)
		}
		typed[i].Code = &code
	}
	list, err := readList(cmd, f.ekList)
	return append(list, typed...), err
}
