package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/link"
)

const (
	serverID     = 1000 // the HTTP side's user and group
	configFolder = "/run"
	configPath   = configFolder + "/" + appliance.ConfigFile
)

// serve runs the monitor as root and the HTTP side as a user who cannot open
// the TPM, until either ends. Nothing from the settings is on a command line.
func serve(settings appliance.Server, eventLog []byte) error {
	if err := writeConfig(settings, eventLog); err != nil {
		return err
	}
	// Certificates and limits are decoded only by the program that uses them.
	if complaint, err := unprivileged("image", "check-config", configPath).CombinedOutput(); err != nil {
		reason := fmt.Errorf("%w: %s", err, strings.TrimSpace(string(complaint)))
		if err := writeConfig(withoutSettings(reason).Server, eventLog); err != nil {
			return err
		}
	}

	monitorEnd, serverEnd, err := link.Pair()
	if err != nil {
		return err
	}
	monitor := exec.Command(appliance.MonitorPath,
		"--strict", "--tpm", tpmDevice, "--program", "argos-enclave="+appliance.EnclavePath)
	server := unprivileged("serve", "--monitor-fd", "3", "--config", configPath)
	ended := make(chan error)
	go func() { ended <- run(monitor, monitorEnd) }()
	go func() { ended <- run(server, serverEnd) }()
	return <-ended
}

// run runs a program with a socket as descriptor 3. Any end of it is an error.
func run(cmd *exec.Cmd, socket *os.File) error {
	cmd.Env = []string{}
	cmd.ExtraFiles = []*os.File{socket}
	cmd.Stderr = &foreignLog
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s ended: %w", cmd.Path, err)
	}
	return fmt.Errorf("%s ended: exit status 0", cmd.Path)
}

func unprivileged(args ...string) *exec.Cmd {
	cmd := exec.Command(appliance.ServerPath, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: serverID, Gid: serverID}}
	return cmd
}

func writeConfig(settings appliance.Server, eventLog []byte) error {
	files, err := settings.Files(eventLog)
	if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(configFolder, name)
		if err := os.WriteFile(path, content, 0o440); err != nil {
			return err
		}
		if err := os.Chown(path, 0, serverID); err != nil {
			return err
		}
	}
	return nil
}
