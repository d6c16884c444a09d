package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
)

// dataOnly are the flags of a file system that holds no device and no program.
const dataOnly = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func mountAll() error {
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
func loadDrivers() error {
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
				loadDriver(driver)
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
func loadDriver(driver appliance.Driver) {
	for _, file := range driver.Files {
		if err := loadModule(file); err != nil && !errors.Is(err, unix.EEXIST) {
			log.Printf("loading %s: %v", file, err)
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

// lockDown leaves no way to put other code into the kernel, and as little of
// the kernel as it can within reach of the HTTP side.
func lockDown() error {
	for name, value := range map[string]string{
		"kernel/modules_disabled":             "1",
		"kernel/kexec_load_disabled":          "1",
		"kernel/sysrq":                        "0",
		"kernel/unprivileged_bpf_disabled":    "1",
		"kernel/io_uring_disabled":            "2",
		"kernel/perf_event_paranoid":          "3",
		"kernel/dmesg_restrict":               "1",
		"kernel/kptr_restrict":                "2",
		"kernel/yama/ptrace_scope":            "3",
		"user/max_user_namespaces":            "0",
		"net/ipv4/ip_unprivileged_port_start": "0", // for port 443
	} {
		// A kernel that lacks a switch lacks the feature, or predates the switch.
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}

	// Suspend has no switch. It would hand memory back to the firmware, and can be
	// asked for only in /sys/power, which goes away here with the UEFI variables.
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return err
	}
	const readOnly = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV
	return unix.Mount("", "/", "", readOnly, "")
}
