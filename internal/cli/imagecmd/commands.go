// Package imagecmd holds the commands that build the appliance's image, predict
// its measurements and write a site's settings.
package imagecmd

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/transcript"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	group := &cobra.Command{Use: "image", Short: "Build and measure the appliance's boot image"}
	group.AddCommand(buildCommand(), measureCommand(), settingsCommand(), checkConfigCommand(), keepNetworkCommand())
	cmdenv.Advise(group, advice)
	return []*cobra.Command{group}
}

type buildFlags struct {
	inputs image.Inputs
	output string
	// custom and customDatasets hold NAME=FILE.
	custom, customDatasets []string
}

// A programFlag names one of the programs in an image.
type programFlag struct {
	path      *string
	flag      string
	installed string // the name of the program that it defaults to
}

func (f *buildFlags) programs() []programFlag {
	return []programFlag{
		{&f.inputs.Init, "init", "argos-init"},
		{&f.inputs.Monitor, "monitor", programs.Monitor},
		{&f.inputs.Enclave, "enclave", programs.Enclave},
		{&f.inputs.Server, "argos", "argos-static"},
	}
}

func buildCommand() *cobra.Command {
	var f buildFlags
	cmd := &cobra.Command{
		Use:   "build --kernel FILE --modules DIR --stub FILE -o FILE",
		Short: "Make one UEFI program of a kernel and Argos's programs",
		Long: `Make one UEFI program of a kernel, systemd's stub and Argos's programs, and print
its SHA-256. The same inputs give the same bytes on any machine. The image holds
no secret and no site's settings: see "argos image settings".`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.inputs.Kernel, "kernel", "", "the kernel `FILE` (vmlinuz), Linux 6.1 or later")
	flags.StringVar(&f.inputs.Modules, "modules", "", "the kernel's modules `DIR` (lib/modules/RELEASE)")
	flags.StringVar(&f.inputs.Stub, "stub", "", "systemd's stub `FILE` (linuxx64.efi.stub), version 252 to 257")
	flags.StringSliceVar(&f.inputs.Drivers, "driver", nil, "a `MODULE` to carry besides the usual network drivers")
	flags.BoolVar(&f.inputs.EarlyDMA, "allow-early-dma", false,
		"for boards that hang at boot: let PCI devices write to memory until the kernel's IOMMU is on")
	flags.StringArrayVar(&f.custom, "program", nil,
		"serve a static enclave program of your own, as `NAME=FILE`, where NAME is its application; repeats")
	flags.StringArrayVar(&f.customDatasets, "program-dataset", nil,
		"put the dataset that such a program loads in the image too, as `NAME=FILE`; repeats")
	flags.StringVarP(&f.output, "output", "o", "argos.efi", "the image `FILE` to write")
	for _, p := range f.programs() {
		flags.StringVar(p.path, p.flag, "",
			"the static program `FILE` to use instead of this installation's "+p.installed)
	}
	for _, name := range []string{"kernel", "modules", "stub"} {
		_ = cmd.MarkFlagRequired(name)
	}
	return cmd
}

// findInputs completes the inputs from the other flags, and from this installation.
func (f *buildFlags) findInputs() (err error) {
	for _, p := range f.programs() {
		if *p.path != "" {
			continue
		}
		path, err := programs.Find(p.installed)
		if err != nil {
			return fmt.Errorf("%w, or give --%s", err, p.flag)
		}
		*p.path = path
	}
	if f.inputs.Custom, err = cmdenv.NamedFiles("program", f.custom); err != nil {
		return err
	}
	f.inputs.CustomDatasets, err = cmdenv.NamedFiles("program-dataset", f.customDatasets)
	return err
}

func (f *buildFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.findInputs(); err != nil {
		return err
	}
	data, err := image.Build(f.inputs)
	if err != nil {
		return err
	}
	if err := atomicfile.WriteFile(f.output, data, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s (%s)\n", f.output, humanize.Bytes(uint64(len(data))))
	if f.inputs.EarlyDMA {
		warnOfEarlyDMA(cmd)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%x\n", sha256.Sum256(data))
	return err
}

func warnOfEarlyDMA(cmd *cobra.Command) {
	fmt.Fprintln(cmd.ErrOrStderr(), "Warning: this image allows early DMA: "+
		"a PCI device can rewrite the kernel before its IOMMU is on, and no PCR would show it.")
}

func measureCommand() *cobra.Command {
	var asJSON, secureBoot bool
	cmd := &cobra.Command{
		Use:   "measure IMAGE",
		Short: "Predict the PCRs of a machine that boots an image",
		Long: `Predict PCRs 4, 9, 11, 12 and 13 of a machine that boots an image. The text is
the YAML that tpm2_pcrread prints and "argos audit quote --reference" reads.
Signing an image does not change its measurements.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := cmdenv.ReadFile(cmd, args[0], image.MaxSize)
			if err != nil {
				return err
			}
			m, err := image.Measure(data)
			if err != nil {
				return fmt.Errorf("%s is not an Argos image: %w", args[0], err)
			}
			if m.EarlyDMA {
				warnOfEarlyDMA(cmd)
			}
			if secureBoot {
				m.PCRs[4] = m.SecureBootPCR4
			}
			if asJSON {
				return cmdenv.PrintJSON(cmd, map[string]map[uint8]transcript.Digest{"sha256": m.PCRs})
			}
			text := "sha256:\n"
			for _, index := range slices.Sorted(maps.Keys(m.PCRs)) {
				text += fmt.Sprintf("  %-2d: 0x%s\n", index, m.PCRs[index])
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().BoolVar(&secureBoot, "secure-boot", false, "predict PCR 4 for a machine with Secure Boot on")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}
