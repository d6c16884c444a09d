package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/transcript"
)

// checkKernel spares an honest operator a machine that no client will accept.
// What stops a dishonest one is that the command line is in PCRs 9 and 12.
func (m machine) checkKernel() error {
	switch strings.Join(strings.Fields(m.text("proc/cmdline")), " ") {
	case appliance.CommandLine:
	case appliance.EarlyDMACommandLine:
		m.console.say("this image allows early DMA")
	default:
		return errors.New("the kernel command line was replaced; give the boot entry no arguments")
	}
	if !strings.Contains(m.text("sys/kernel/security/lockdown"), "[confidentiality]") {
		return errors.New("this kernel has no lockdown")
	}
	return nil
}

func (m machine) checkIOMMU() error {
	if units, _ := os.ReadDir(m.path("sys/class/iommu")); len(units) > 0 {
		m.console.say("the IOMMU is on")
		return nil
	}
	// A hypervisor can write to memory anyway. Its devices are no further threat.
	if strings.Contains(m.text("proc/cpuinfo"), " hypervisor") {
		m.console.say("this virtual machine has no IOMMU")
		return nil
	}
	return errors.New("there is no IOMMU, so any device could write to memory; turn on VT-d or AMD-Vi in the firmware")
}

func (m machine) checkMeasurements() error {
	if _, err := os.Stat(m.path(tpmDevice)); err != nil {
		return errors.New("there is no TPM 2.0; turn it on in the firmware")
	}
	for _, pcr := range m.readPCRs(0, 4, 9, 11) {
		if !slices.ContainsFunc(pcr.Value, func(b byte) bool { return b != 0 }) {
			return fmt.Errorf("there are no SHA-256 measurements in PCR %d; "+
				"turn on the TPM's SHA-256 bank in the firmware", pcr.Index)
		}
	}
	return nil
}

// readPCRs reads the SHA-256 bank. A PCR that cannot be read has no value.
func (m machine) readPCRs(indexes ...uint8) (pcrs []transcript.PCR) {
	for _, index := range indexes {
		text := m.text(fmt.Sprint("sys/class/tpm/tpm0/pcr-sha256/", index))
		value, _ := hex.DecodeString(strings.TrimSpace(text))
		pcrs = append(pcrs, transcript.PCR{Index: index, Value: value})
	}
	return pcrs
}
