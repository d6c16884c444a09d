package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
)

const (
	serverID     = 1000 // the HTTP side's user and group
	networkID    = 1001 // those of the process that keeps the network
	configFolder = "/run"
	configPath   = configFolder + "/" + appliance.ConfigFile

	// confinerName is argv[0] when this program runs again, to put a service under its filter.
	confinerName = "argos-confine"
)

// serve runs the monitor as root, and the network and the HTTP side as users who
// cannot open the TPM, until one ends. Nothing from the settings is on a command line.
func (linux) serve(c *console, settings *appliance.Settings, eventLog []byte) error {
	ended := make(chan error)
	network, err := networkCommand(settings.Network)
	if err != nil {
		return err
	}
	go func() { ended <- run("the network's process", network, c) }()

	enclaves, err := appliance.Enclaves(os.DirFS("/"))
	if err != nil {
		return err
	}
	if err := configureServer(c, settings.Server, eventLog, enclaves); err != nil {
		return err
	}
	monitorEnd, serverEnd, err := link.Pair()
	if err != nil {
		return err
	}
	monitor := monitorCommand(enclaves)
	monitor.ExtraFiles = []*os.File{monitorEnd}
	server := confined(sandbox.HTTPSide, serverID, "serve", "--monitor-fd", "3", "--config", configPath)
	server.ExtraFiles = []*os.File{serverEnd}
	go func() { ended <- run("the monitor", monitor, c) }()
	go func() { ended <- run("the HTTP side", server, c) }()
	return <-ended
}

// monitorCommand may launch the image's enclaves, and no others.
func monitorCommand(enclaves map[string]appliance.Enclave) *exec.Cmd {
	args := []string{"--strict", "--tpm", tpmDevice, "--program", "argos-enclave=" + appliance.EnclavePath}
	for name, enclave := range enclaves {
		args = append(args, "--program", appliance.CustomProgram(name)+"="+enclave.Program)
	}
	return exec.Command(appliance.MonitorPath, args...)
}

// run runs a program whose every end is an error.
func run(name string, cmd *exec.Cmd, c *console) error {
	cmd.Env = []string{}
	cmd.Stderr = c
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s ended: %w", name, err)
	}
	return fmt.Errorf("%s ended: exit status 0", name)
}

// confined returns a command of `argos` that runs as a user, under a service's filter.
func confined(service sandbox.Service, id uint32, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path:        appliance.InitPath,
		Args:        append([]string{confinerName, string(service), appliance.ServerPath}, args...),
		SysProcAttr: &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}},
	}
}

// networkCommand may configure cards, speak DHCP before it has an address, and write one file.
func networkCommand(static appliance.Network) (*exec.Cmd, error) {
	if err := os.WriteFile(appliance.ResolverPath, nil, 0o644); err != nil {
		return nil, err
	}
	if err := os.Chown(appliance.ResolverPath, networkID, networkID); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(static)
	if err != nil {
		return nil, err
	}
	cmd := confined(sandbox.Network, networkID, "image", "keep-network")
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_RAW}
	cmd.Stdin = bytes.NewReader(encoded)
	return cmd, nil
}

// configureServer writes the HTTP side's files, without the settings if they are unusable.
func configureServer(
	c *console, settings appliance.Server, eventLog []byte, enclaves map[string]appliance.Enclave,
) error {
	if err := writeConfig(settings, eventLog, enclaves); err != nil {
		return err
	}
	// Certificates and limits are decoded only by the program that uses them.
	complaint, err := confined(sandbox.HTTPSide, serverID, "image", "check-config", configPath).CombinedOutput()
	if err != nil {
		reason := fmt.Errorf("%w: %s", err, strings.TrimSpace(string(complaint)))
		return writeConfig(withoutSettings(c, reason).Server, eventLog, enclaves)
	}
	return nil
}

func writeConfig(settings appliance.Server, eventLog []byte, enclaves map[string]appliance.Enclave) error {
	files, err := settings.Files(eventLog, enclaves)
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
