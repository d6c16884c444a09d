// Package benchcmd is `argos bench`. It hosts a software TPM if one is asked for,
// and leaves the measuring to argos-bench.
package benchcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/bench/plan"
	"github.com/argos/argos/internal/lattice/simd"
	"github.com/argos/argos/internal/serve/softtpm"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure Argos on this machine and its TPM",
		Long: `Measure Argos on this machine and its TPM: the Argos paper's tables against the
same code with no monitor, what a query costs a running server, what the machine
can serve, and growth with the dataset.

A full run takes some minutes and about 7 GiB of memory. Run it on an idle machine.
It resets PCR 23, so give it no TPM that a running server uses.`,
		Example: `  argos bench --quick
  argos bench --only live-pir,live-psi --kernels avx2
  argos bench --tpm-delay 196ms --only pir,clients --plots plots --json`,
		Args: cobra.NoArgs,
	}
	p := plan.Default(false)
	f := cmd.Flags()
	f.BoolVar(&p.Quick, "quick", false, "take under a minute, with 2^16 records and few rounds")
	f.StringSliceVar(&p.Sections, "only", p.Sections, "the `sections` to run")
	f.IntVar(&p.LogRecords, "log-records", p.LogRecords, "give the PIR and PSI datasets 2^`N` records")
	f.IntSliceVar(&p.Growth, "growth", p.Growth, "the growth section's sizes, as `exponents` of two")
	f.IntSliceVar(&p.Live, "live", p.Live, "the live-pir section's sizes, as `exponents` of two")
	f.StringSliceVar(&p.Schemes, "schemes", p.Schemes, "the live-pir section's `schemes`")
	f.StringVar(&p.Kernels, "kernels", "",
		"hold the vector kernels to one `family`: generic, avx2 or ifma (default the processor's best)")
	f.IntVar(&p.Clients, "clients", p.Clients, "fit batches of up to `N` clients of the echo enclave")
	f.DurationVar(&p.Budget, "budget", p.Budget,
		"repeat a measurement for this long; four times as long halves its interval")
	f.StringVar(&p.TPM, "tpm", softtpm.Simulator,
		"the `TPM`: simulator, swtpm:SOCKET, or a device such as /dev/tpmrm0")
	f.DurationVar(&p.TPMDelay, "tpm-delay", 0,
		"make a software TPM take this long over each quote; a chip takes about 196ms")
	f.BoolVar(&p.JSON, "json", false, "give the figures as JSON")
	f.StringVar(&p.Plots, "plots", "", "write SVG plots into this `folder`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		applyDefaults(&p, f.Changed)
		if err := check(p); err != nil {
			return err
		}
		return run(cmd, p)
	}
	return []*cobra.Command{cmd}
}

// applyDefaults gives the flags that were left out the values that suit --quick, or its absence.
func applyDefaults(p *plan.Plan, given func(flag string) bool) {
	defaults := plan.Default(p.Quick)
	if !given("log-records") {
		p.LogRecords = defaults.LogRecords
	}
	if !given("growth") {
		p.Growth = defaults.Growth
	}
	if !given("clients") {
		p.Clients = defaults.Clients
	}
	if !given("budget") {
		p.Budget = defaults.Budget
	}
	if !given("live") {
		p.Live = defaults.Live
	}
}

// check reports the first flag that cannot work.
func check(p plan.Plan) error {
	for _, section := range p.Sections {
		if !slices.Contains(plan.Sections, section) {
			return fmt.Errorf("--only: there is no section %q; choose among %s",
				section, strings.Join(plan.Sections, ", "))
		}
	}
	for _, log := range slices.Concat([]int{p.LogRecords}, p.Growth, p.Live) {
		if log < plan.MinLogRecords || log > plan.MaxLogRecords {
			return fmt.Errorf(
				"--log-records, --growth and --live take exponents from %d to %d, not %d: 20 means 2^20 records",
				plan.MinLogRecords, plan.MaxLogRecords, log)
		}
	}
	for _, scheme := range p.Schemes {
		if !slices.Contains(plan.Schemes, scheme) {
			return fmt.Errorf("--schemes: there is no scheme %q; choose among %s",
				scheme, strings.Join(plan.Schemes, ", "))
		}
	}
	if _, err := simd.Parse(p.Kernels); err != nil && p.Kernels != "" {
		return fmt.Errorf("--kernels: %w", err)
	}
	switch {
	case len(p.Schemes) == 0:
		return errors.New("--schemes names no scheme")
	case len(p.Sections) == 0:
		return errors.New("--only names no section")
	case p.Clients < plan.MinClients || p.Clients > plan.MaxClients:
		return fmt.Errorf("--clients is from %d to %d, not %d", plan.MinClients, plan.MaxClients, p.Clients)
	case p.TPMDelay < 0, p.Budget < 0:
		return errors.New("--tpm-delay and --budget cannot be negative")
	}
	return nil
}

func run(cmd *cobra.Command, p plan.Plan) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark runs enclaves, which need Linux")
	}
	program, err := programs.Find(plan.Program)
	if err != nil {
		return err
	}
	if p.Dir, err = os.MkdirTemp("", "argos-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.Dir)

	p.Reach = p.TPM
	if p.TPM == softtpm.Simulator || p.TPMDelay > 0 {
		socket := filepath.Join(p.Dir, "tpm")
		stop, err := hostTPM(p, socket)
		if err != nil {
			return err
		}
		defer stop()
		p.Reach = "swtpm:" + socket
	}
	if p.Plots != "" {
		if err := os.MkdirAll(p.Plots, 0o755); err != nil {
			return fmt.Errorf("--plots: %w", err)
		}
	}

	encoded, err := json.Marshal(p)
	if err != nil {
		return err
	}
	child := exec.CommandContext(cmd.Context(), program, "run", string(encoded))
	child.Stdout, child.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	child.Cancel = func() error { return child.Process.Signal(os.Interrupt) }
	child.WaitDelay = 10 * time.Second
	if err := child.Run(); err != nil {
		return fmt.Errorf("the benchmark did not finish: %w", err)
	}
	return nil
}

// hostTPM offers the plan's software TPM, with its delay, on a socket.
func hostTPM(p plan.Plan, socket string) (stop func(), err error) {
	if p.TPM != softtpm.Simulator && !strings.HasPrefix(p.TPM, "swtpm:") {
		return nil, errors.New("--tpm-delay slows only a software TPM")
	}
	software, err := softtpm.Start(p.TPM, "", p.TPMDelay)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		software.Close()
		return nil, fmt.Errorf("%w; try a shorter TMPDIR", err)
	}
	go software.Serve(listener)
	return func() {
		listener.Close()
		software.Close()
	}, nil
}
