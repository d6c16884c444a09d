// Command argos-init is the first process of the Argos appliance. It locks the
// kernel down, starts the monitor and the unprivileged HTTP side, and reboots
// when anything essential fails. It offers no shell and mounts no disk.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/tpm"
)

const (
	tpmDevice   = "/dev/tpmrm0"
	rebootDelay = 15 * time.Second // time to read the console
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("argos-init: ")
	if os.Getpid() != 1 {
		log.Fatal("this is the first process of the appliance; `argos image build` puts it into an image")
	}

	err := boot()
	log.Printf("fatal: %s; serving nothing, and rebooting in %v", err, rebootDelay)
	_ = unix.Kill(-1, unix.SIGKILL)
	time.Sleep(rebootDelay)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) // failing that, our exit makes the kernel panic and reboot
}

// boot returns only when the machine can no longer serve.
func boot() error {
	if err := mountAll(); err != nil {
		return err
	}
	log.SetOutput(openConsoles("/dev/tty0", "/dev/ttyS0"))
	foreignLog.to = openConsoles("/dev/ttyS0")

	if err := checkKernel(); err != nil {
		return err
	}
	if err := checkIOMMU(); err != nil {
		return err
	}
	if err := checkMeasurements(); err != nil {
		return err
	}
	if err := showFingerprints(); err != nil {
		return err
	}
	if err := loadDrivers(); err != nil {
		return err
	}
	eventLog, err := os.ReadFile("/sys/kernel/security/tpm0/binary_bios_measurements")
	if err != nil {
		return fmt.Errorf("the firmware left no event log, which enrolment needs: %w", err)
	}

	// The settings are the operator's, and so hostile. They are read while /sys
	// is still there, and decoded only once the kernel is locked down.
	blob, readErr := readSettings()
	if err := lockDown(); err != nil {
		return err
	}
	settings := decodeSettings(blob, readErr)

	go keepNetwork(settings.Network)
	return serve(settings.Server, eventLog)
}

// decodeSettings takes the results of readSettings, and falls back to no settings.
func decodeSettings(blob []byte, readErr error) *appliance.Settings {
	if readErr != nil {
		return withoutSettings(readErr)
	}
	settings, err := appliance.ParseSettings(blob)
	if err != nil {
		return withoutSettings(err)
	}
	return settings
}

func withoutSettings(reason error) *appliance.Settings {
	log.Print("the settings are missing or damaged: admin routes are off, and there is no TLS")
	fmt.Fprintln(&foreignLog, reason)
	return &appliance.Settings{}
}

// checkKernel spares an honest operator a machine that no client will accept.
// What stops a dishonest one is that the command line is in PCRs 9 and 12.
func checkKernel() error {
	line, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return err
	}
	if strings.Join(strings.Fields(string(line)), " ") != appliance.CommandLine {
		return errors.New("the kernel command line was replaced; give the boot entry no arguments")
	}
	mode, _ := os.ReadFile("/sys/kernel/security/lockdown")
	if !strings.Contains(string(mode), "[confidentiality]") {
		return errors.New("this kernel has no lockdown")
	}
	return nil
}

func checkIOMMU() error {
	if units, _ := os.ReadDir("/sys/class/iommu"); len(units) > 0 {
		log.Print("the IOMMU is on")
		return nil
	}
	// A hypervisor can write to memory anyway. Its devices are no further threat.
	if cpus, _ := os.ReadFile("/proc/cpuinfo"); strings.Contains(string(cpus), " hypervisor") {
		log.Print("this virtual machine has no IOMMU")
		return nil
	}
	return errors.New("there is no IOMMU, so any device could write to memory; turn on VT-d or AMD-Vi in the firmware")
}

func checkMeasurements() error {
	if _, err := os.Stat(tpmDevice); err != nil {
		return errors.New("there is no TPM 2.0; turn it on in the firmware")
	}
	for _, index := range []string{"0", "4", "9", "11"} {
		value, _ := os.ReadFile("/sys/class/tpm/tpm0/pcr-sha256/" + index)
		if strings.Trim(string(value), "0\n") == "" {
			return fmt.Errorf("there are no SHA-256 measurements in PCR %s; "+
				"turn on the TPM's SHA-256 bank in the firmware", index)
		}
	}
	return nil
}

func showFingerprints() error {
	device, err := tpm.Open(tpmDevice)
	if err != nil {
		return err
	}
	defer device.Close()
	encoded, err := device.Identity()
	if err != nil {
		return err
	}
	identity, err := tpmid.Parse(encoded)
	if err != nil {
		return err
	}

	for _, ek := range identity.EKs {
		fingerprint, err := ek.Fingerprint()
		if err != nil {
			return err
		}
		if len(ek.Certificate) > 0 {
			log.Printf("EK fingerprint %s", fingerprint)
		} else {
			log.Printf("EK fingerprint %s (no certificate in the TPM)", fingerprint)
		}
	}
	return nil
}

func readSettings() ([]byte, error) {
	const folder = "/sys/firmware/efi/efivars"
	if err := unix.Mount("efivarfs", folder, "efivarfs", unix.MS_RDONLY|dataOnly, ""); err != nil {
		return nil, fmt.Errorf("reading UEFI variables: %w", err)
	}
	blob, err := os.ReadFile(folder + "/" + appliance.SettingsName + "-" + appliance.SettingsGUID)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("the UEFI variable %s is missing", appliance.SettingsName)
	}
	return blob, err
}
