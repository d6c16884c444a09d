package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/tpm"
)

const tpmDevice = "/dev/tpmrm0"

// linux is the real system.
type linux struct{}

// dataOnly are the flags of a file system that holds no device and no program.
const dataOnly = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func (linux) mountAll() error {
	if err := changeRoot(); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	for _, m := range []struct {
		kind, folder string
		flags        uintptr
		options      string
	}{
		{"devtmpfs", "/dev", unix.MS_NOSUID | unix.MS_NOEXEC, ""}, // the TPM's nodes are root's alone
		{"proc", "/proc", dataOnly, "hidepid=invisible"},
		{"sysfs", "/sys", dataOnly, ""},
		{"securityfs", "/sys/kernel/security", dataOnly, ""},
		{"tmpfs", "/etc", dataOnly, "mode=0755"},
		{"tmpfs", "/run", dataOnly, "mode=0755"},
		{"tmpfs", "/tmp", dataOnly, "mode=1777"},
	} {
		if err := unix.Mount(m.kind, m.folder, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.folder, err)
		}
	}
	return nil
}

// changeRoot mounts the kernel's first file system over itself and moves in,
// because the sandbox's pivot_root refuses that file system.
func changeRoot() error {
	if err := unix.Mount("/", "/run", "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := unix.Chdir("/run"); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	if err := unix.Chroot("."); err != nil {
		return err
	}
	return unix.Chdir("/")
}

// loadDrivers loads those of the image's drivers whose devices are present. A
// driver may uncover more devices, as virtio_pci does, so it looks again.
func (linux) loadDrivers(failures io.Writer) error {
	manifest, err := os.ReadFile(appliance.DriversPath)
	if err != nil {
		return err
	}
	var waiting []appliance.Driver
	if err := json.Unmarshal(manifest, &waiting); err != nil {
		return err
	}

	for {
		devices := presentDevices()
		var unused []appliance.Driver
		for _, driver := range waiting {
			if servesAny(driver, devices) {
				loadDriver(driver, failures)
			} else {
				unused = append(unused, driver)
			}
		}
		if len(unused) == len(waiting) {
			return nil
		}
		waiting = unused
	}
}

// loadDriver only logs a failure, since another card may still work.
func loadDriver(driver appliance.Driver, failures io.Writer) {
	for _, file := range driver.Files {
		if err := loadModule(file); err != nil && !errors.Is(err, unix.EEXIST) {
			fmt.Fprintf(failures, "loading %s: %v\n", file, err)
		}
	}
}

func presentDevices() (aliases []string) {
	files, _ := filepath.Glob("/sys/bus/*/devices/*/modalias")
	for _, file := range files {
		if alias, err := os.ReadFile(file); err == nil {
			aliases = append(aliases, strings.TrimSpace(string(alias)))
		}
	}
	return aliases
}

func servesAny(driver appliance.Driver, devices []string) bool {
	for _, pattern := range driver.Aliases {
		for _, device := range devices {
			if match, _ := path.Match(pattern, device); match {
				return true
			}
		}
	}
	return len(driver.Aliases) == 0
}

func loadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.FinitModule(int(file.Fd()), "", 0)
}

func (linux) openTerminals() (screen, serial io.Writer) {
	return openTerminal("/dev/tty0", seizeScreen, ignoreInput), openTerminal("/dev/ttyS0", ignoreInput)
}

func (linux) tpmIdentity() (*tpmid.Identity, error) {
	device, err := tpm.Open(tpmDevice)
	if err != nil {
		return nil, err
	}
	defer device.Close()
	encoded, err := device.Identity()
	if err != nil {
		return nil, err
	}
	return tpmid.Parse(encoded)
}

func (linux) readSettings() ([]byte, error) {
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

func (linux) forbid(calls []string) error { return sandbox.Forbid(calls) }

// sealFiles takes /sys away, and makes the root read-only.
func (linux) sealFiles() error {
	// Suspend has no switch. It would hand memory back to the firmware, and can be
	// asked for only in /sys/power, which goes away here with the UEFI variables.
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return err
	}
	const readOnly = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV
	return unix.Mount("", "/", "", readOnly, "")
}
