package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func mountAll() error {
	// The sandbox's pivot_root refuses the kernel's first file system, so mount
	// that over itself and move in.
	err := errors.Join(unix.Mount("/", "/run", "", unix.MS_BIND, ""), unix.Chdir("/run"),
		unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/"))
	if err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	for _, m := range []struct {
		kind, folder string
		flags        uintptr
		options      string
	}{
		{"devtmpfs", "/dev", unix.MS_NOSUID | unix.MS_NOEXEC, ""}, // the TPM's nodes are root's alone
		{"proc", "/proc", inert, "hidepid=invisible"},
		{"sysfs", "/sys", inert, ""},
		{"securityfs", "/sys/kernel/security", inert, ""},
		{"tmpfs", "/etc", inert, "mode=0755"},
		{"tmpfs", "/run", inert, "mode=0755"},
		{"tmpfs", "/tmp", inert, "mode=1777"},
	} {
		if err := unix.Mount(m.kind, m.folder, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.folder, err)
		}
	}
	return nil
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
	for before := -1; len(waiting) != before; {
		before = len(waiting)
		devices := presentDevices()
		waiting = slices.DeleteFunc(waiting, func(driver appliance.Driver) bool {
			if !servesAny(driver, devices) {
				return false
			}
			for _, file := range driver.Files {
				if err := loadModule(file); err != nil && !errors.Is(err, unix.EEXIST) {
					log.Printf("loading %s: %v", file, err) // another card may still work
				}
			}
			return true
		})
	}
	return nil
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
	return errors.Join(unix.Unmount("/sys", unix.MNT_DETACH),
		unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""))
}
