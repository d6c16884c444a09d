package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/tpmid"
)

// A machine is all that a boot touches.
type machine struct {
	root    string // the folder that holds /dev, /proc and /sys
	system  system
	console *console
}

// A system takes the steps of a boot that need more than files. Only tests have
// another than [linux].
type system interface {
	mountAll() error
	openTerminals() (screen, serial io.Writer)
	tpmIdentity() (*tpmid.Identity, error)
	loadDrivers(failures io.Writer) error
	readSettings() ([]byte, error)
	forbid(calls []string) error
	sealFiles() error
	serve(c *console, settings *appliance.Settings, eventLog []byte) error
}

// boot returns only when the machine can no longer serve.
func (m machine) boot() error {
	if err := m.system.mountAll(); err != nil {
		return err
	}
	if err := m.takeConsole(); err != nil {
		return err
	}
	if err := m.checkKernel(); err != nil {
		return err
	}
	if err := m.checkIOMMU(); err != nil {
		return err
	}
	if err := m.checkMeasurements(); err != nil {
		return err
	}
	if err := m.showIdentity(); err != nil {
		return err
	}
	if err := m.system.loadDrivers(m.console); err != nil {
		return err
	}
	eventLog, err := os.ReadFile(m.path("sys/kernel/security/tpm0/binary_bios_measurements"))
	if err != nil {
		return fmt.Errorf("the firmware left no event log, which enrolment needs: %w", err)
	}

	// The settings are the operator's, and so hostile. They are read while /sys
	// is still there, and decoded only once the kernel is locked down.
	blob, readErr := m.system.readSettings()
	if err := m.lockDown(); err != nil {
		return err
	}
	return m.system.serve(m.console, decodeSettings(m.console, blob, readErr), eventLog)
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

// text returns a file's content, or nothing if it cannot be read.
func (m machine) text(name string) string {
	content, _ := os.ReadFile(m.path(name))
	return string(content)
}

// takeConsole clears the console, once nobody else can write to it.
func (m machine) takeConsole() error {
	m.console.screen, m.console.serial = m.system.openTerminals()
	// The kernel's lesser messages can quote a device or a packet.
	const onlyEmergencies = "1"
	if err := m.setSwitch("kernel/printk", onlyEmergencies); err != nil {
		return err
	}
	m.console.clear()
	return nil
}

// showIdentity shows the EKs' fingerprints, and then the confirmation code.
func (m machine) showIdentity() error {
	identity, err := m.system.tpmIdentity()
	if err != nil {
		return err
	}
	for _, ek := range identity.EKs {
		fingerprint, err := ek.Fingerprint()
		if err != nil {
			return err
		}
		line := "EK fingerprint " + fingerprint.String()
		if len(ek.Certificate) == 0 {
			line += " (no certificate in the TPM)"
		}
		m.console.say(line)
	}

	code, err := identity.Code(m.readPCRs(tpmid.CodePCRs...))
	if err != nil {
		return err
	}
	m.console.showCode(code)
	return nil
}

// decodeSettings takes the results of readSettings, and falls back to no settings.
func decodeSettings(c *console, blob []byte, readErr error) *appliance.Settings {
	if readErr != nil {
		return withoutSettings(c, readErr)
	}
	settings, err := appliance.ParseSettings(blob)
	if err != nil {
		return withoutSettings(c, err)
	}
	return settings
}

func withoutSettings(c *console, reason error) *appliance.Settings {
	c.say("the settings are missing or damaged: admin routes are off, and there is no TLS")
	fmt.Fprintln(c, reason)
	return &appliance.Settings{}
}
