// Package doctorcmd holds the doctor command.
package doctorcmd

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/doctor"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/trusted/sandbox"
)

const firmwareLog = "/sys/kernel/security/tpm0/binary_bios_measurements"

type doctorFlags struct {
	tpm          string
	eventLog     string
	roots        []string
	certificates []string
	json         bool
}

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Examine this machine's TPM, and say which level it can reach",
		Long: `Examine this machine's TPM, firmware and sandbox support, and say which level a server on it
can reach and what to change. It changes nothing. The status is 2 if the TPM cannot serve at all.`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.tpm, "tpm", "/dev/tpmrm0", "the TPM: a `device`, swtpm:SOCKET or simulator")
	flags.StringVar(&f.eventLog, "event-log", "",
		"the firmware's event log, a `file` (default for a device: the kernel's copy)")
	flags.StringArrayVar(&f.roots, "roots", nil,
		"check the EK certificate against this `file` of manufacturers' certificates; repeatable")
	flags.StringArrayVar(&f.certificates, "ek-cert", nil,
		"`file` of EK certificates or intermediates that the TPM does not hold; repeatable")
	flags.BoolVar(&f.json, "json", false, "print the findings as JSON")
	return []*cobra.Command{cmd}
}

func (f *doctorFlags) run(cmd *cobra.Command, _ []string) (err error) {
	o := doctor.Options{TPM: f.tpm, EventLog: f.eventLog}
	if o.Roots, err = cmdenv.ReadCertificates(cmd, f.roots); err != nil {
		return err
	}
	if o.Certificates, err = cmdenv.ReadCertificates(cmd, f.certificates); err != nil {
		return err
	}
	if o.TPM == softtpm.Simulator {
		spec, stop, err := startSimulator()
		if err != nil {
			return err
		}
		defer stop()
		o.TPM = spec
	}
	if o.EventLog == "" && !strings.HasPrefix(o.TPM, "swtpm:") {
		o.EventLog = firmwareLog
	}
	o.SandboxLacks = sandbox.Lacks()
	o.Now = time.Now()

	report := withAdvice(doctor.Examine(o))
	if f.json {
		err = cmdenv.PrintJSON(cmd, report)
	} else {
		report.write(cmd.OutOrStdout())
	}
	if report.Level == doctor.NoLevel {
		return errors.New("this TPM cannot serve: " + report.Checks[0].Detail)
	}
	return err
}

// startSimulator serves a new simulator on a socket, since the checks open the TPM twice.
func startSimulator() (spec string, stop func(), err error) {
	server, err := softtpm.Start(softtpm.Simulator, "", 0)
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "argos")
	if err != nil {
		server.Close()
		return "", nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "tpm"))
	if err != nil {
		server.Close()
		os.Remove(dir)
		return "", nil, err
	}

	go server.Serve(listener)
	stop = func() {
		listener.Close()
		server.Close()
		os.Remove(dir)
	}
	return "swtpm:" + listener.Addr().String(), stop, nil
}
