// Command argos-monitor is the Argos security monitor. `argos serve` or the
// appliance starts it, with a socket to the HTTP side as descriptor 3.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/monitor"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

func main() {
	sandbox.Init()
	relaxTimers()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "argos-monitor:", err)
		os.Exit(1)
	}
}

func run() error {
	config := monitor.Config{Programs: map[string]string{}}
	spec := flag.String("tpm", "/dev/tpmrm0", "the TPM: a device, swtpm:SOCKET or fd:N")
	flag.BoolVar(&config.Strict, "strict", false, "launch no enclave with less than the full sandbox")
	flag.Uint64Var(&config.EnclaveMemory, "enclave-memory", 0, "limit each enclave to this many `bytes`")
	flag.Func("program", "an enclave program that may be launched, as `NAME=PATH`", func(s string) error {
		name, path, ok := strings.Cut(s, "=")
		if !ok {
			return errors.New("want NAME=PATH")
		}
		config.Programs[name] = path
		return nil
	})
	flag.Parse()
	if len(config.Programs) == 0 {
		return errors.New("no --program was given; to start a server, run `argos serve`")
	}

	const httpSideFD = 3
	conn := link.Inherit(httpSideFD)

	self, err := hashSelf()
	if err != nil {
		return err
	}
	device, err := tpm.Open(*spec)
	if err != nil {
		return err
	}
	defer device.Close()
	if err := device.MeasureSelf(self); err != nil {
		return err
	}
	config.TPM = device
	return monitor.Serve(conn, config)
}

// hashSelf reads the running program, whatever has since happened to its path.
func hashSelf() (transcript.Digest, error) {
	f, err := os.Open("/proc/self/exe")
	if err != nil {
		return transcript.Digest{}, err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return transcript.Digest{}, err
	}
	return transcript.Digest(h.Sum(nil)), nil
}
