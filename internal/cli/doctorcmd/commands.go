// Package doctorcmd holds the doctor command.
package doctorcmd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/doctor"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/trusted/sandbox"
)

const firmwareLog = "/sys/kernel/security/tpm0/binary_bios_measurements"

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	var (
		o                   doctor.Options
		roots, certificates []string
		asJSON              bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Examine this machine's TPM, and say which level it can reach",
		Long: `Examine this machine's TPM, firmware and sandbox support, and say which level a server on it
can reach and what to change. It changes nothing. The status is 2 if the TPM cannot serve at all.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Roots, err = cmdenv.ReadCertificates(cmd, roots); err != nil {
				return err
			}
			if o.Certificates, err = cmdenv.ReadCertificates(cmd, certificates); err != nil {
				return err
			}
			if o.TPM == softtpm.Simulator {
				var stop func()
				if o.TPM, stop, err = startSimulator(); err != nil {
					return err
				}
				defer stop()
			}
			if o.EventLog == "" && !strings.HasPrefix(o.TPM, "swtpm:") {
				o.EventLog = firmwareLog
			}
			o.SandboxLacks, o.Now = sandbox.Lacks(), time.Now()
			report := doctor.Examine(o)
			if asJSON {
				err = cmdenv.PrintJSON(cmd, report)
			} else {
				write(cmd.OutOrStdout(), report)
			}
			if report.Level == doctor.NoLevel {
				return errors.New("this TPM cannot serve: " + report.Checks[0].Detail)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.TPM, "tpm", "/dev/tpmrm0", "the TPM: a `device`, swtpm:SOCKET or simulator")
	cmd.Flags().StringVar(&o.EventLog, "event-log", "", "the firmware's event log, a `file` (default for a device: the kernel's copy)")
	cmd.Flags().StringArrayVar(&roots, "roots", nil, "check the EK certificate against this `file` of manufacturers' certificates; repeatable")
	cmd.Flags().StringArrayVar(&certificates, "ek-cert", nil, "`file` of EK certificates or intermediates that the TPM does not hold; repeatable")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return []*cobra.Command{cmd}
}

// startSimulator serves a new simulator on a socket, since the checks open the TPM twice.
func startSimulator() (spec string, stop func(), err error) {
	server, err := softtpm.Start(softtpm.Simulator, "", 0)
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "argos")
	if err != nil {
		return "", nil, errors.Join(err, server.Close())
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "tpm"))
	if err != nil {
		return "", nil, errors.Join(err, server.Close(), os.Remove(dir))
	}
	go server.Serve(listener)
	return "swtpm:" + listener.Addr().String(), func() {
		listener.Close()
		server.Close()
		os.Remove(dir)
	}, nil
}

func write(w io.Writer, report *doctor.Report) {
	for _, check := range report.Checks {
		fmt.Fprintf(w, "%-8s %-15s %s\n", check.Status, check.Name, safetext.Line(check.Detail))
		if check.Advice != "" {
			fmt.Fprintf(w, "%24s %s\n", "", check.Advice)
		}
	}
	fmt.Fprintf(w, "\nHighest level: %s. %s\n", report.Level, report.Summary)
}
