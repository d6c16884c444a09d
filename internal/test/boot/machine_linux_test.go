package boot

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/argos/argos/internal/audit/image"
)

// waitTimeout is far above a boot's time, because the machine may be loaded.
const waitTimeout = 8 * time.Minute

var (
	root    = must(filepath.Abs("../../.."))
	scripts = filepath.Join(root, "scripts/vm")
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// A shell runs command lines as a user would type them.
type shell struct {
	dir string
	env []string
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), s.env...)
	return cmd
}

func (s shell) try(line string) (stdout, stderr string, status int) {
	var out, errOut bytes.Buffer
	cmd := s.command(line)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// run requires status 0 and each of want in the output, and returns standard output.
func (s shell) run(t *testing.T, line string, want ...string) string {
	t.Helper()
	stdout, stderr, status := s.try(line)
	if status != 0 {
		t.Fatalf("%s\nstatus %d\n%s%s", line, status, stdout, stderr)
	}
	contains(t, stdout+stderr, want...)
	return stdout
}

// fails requires a status, and each of want on standard error.
func (s shell) fails(t *testing.T, status int, line string, want ...string) {
	t.Helper()
	_, stderr, got := s.try(line)
	if got != status {
		t.Errorf("%s\nstatus %d, want %d\n%s", line, got, status, stderr)
	}
	contains(t, stderr, want...)
}

func contains(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(text, w) {
			t.Errorf("%q is missing from:\n%s", w, text)
		}
	}
}

// A process runs in the background until it is stopped or its test ends.
type process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func (s shell) start(t *testing.T, line string) *process {
	log := must(os.CreateTemp(t.TempDir(), "log"))
	defer log.Close()
	p := &process{cmd: s.command("exec " + line), log: log.Name(), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			t.Logf("%s\n%s", line, p.output())
		}
	})
	return p
}

func (p *process) output() string {
	return strings.NewReplacer("\r", "", "\x1b", "").Replace(string(must(os.ReadFile(p.log))))
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	<-p.ended
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// await returns the output once it holds each of want.
func (p *process) await(t *testing.T, want ...string) (output string) {
	t.Helper()
	for _, w := range want {
		eventually(t, w, func() bool {
			running := p.running()
			output = p.output()
			if strings.Contains(output, w) {
				return true
			}
			if !running || strings.Contains(output, rebooting) || strings.Contains(output, "UEFI Interactive Shell") {
				t.Fatalf("it ended without %q", w)
			}
			return false
		})
	}
	return output
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %q", what)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// What the console shows at either end of a boot.
const (
	rebooting = "serving nothing, and rebooting"
	addressed = "| network: address 10.0.2.15/"
	listening = "listening"
	loaded    = "msg=loaded" // until then, a server that listens is busy
)

// A machine is a folder for scripts/vm/boot.sh.
type machine string

func (m machine) path(name string) string { return filepath.Join(string(m), name) }
func (m machine) image() string           { return m.path("disk/EFI/BOOT/BOOTX64.EFI") }

// clone copies a machine that is switched off. The copy has the same TPM keys.
func (m machine) clone(t *testing.T) machine {
	dir := t.TempDir()
	shell{dir: string(m)}.run(t, "cp -R disk tpm vars.fd "+dir)
	return machine(dir)
}

func (m machine) boot(t *testing.T, s shell, port, options string) *process {
	return s.start(t, fmt.Sprintf("%s/boot.sh %s %s -no-reboot %s", scripts, m, port, options))
}

func (m machine) setVariable(name, vendor string, value []byte) {
	store := must(os.ReadFile(m.path("vars.fd")))
	check(os.WriteFile(m.path("vars.fd"), must(image.SetVariable(store, name, vendor, value)), 0o600))
}

const (
	globalVariables = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
	bootFile        = `\EFI\BOOT\BOOTX64.EFI`
)

// bootNext makes the firmware start a file first, as `efibootmgr --bootnext` does.
func (m machine) bootNext(description, file, arguments string) {
	const attributes = "\x07\x00\x00\x00"
	wide := func(s string) string { return strings.Join(strings.Split(s, ""), "\x00") + "\x00\x00\x00" }
	size := func(n int) string { return string([]byte{byte(n), byte(n >> 8)}) }
	devicePath := "\x04\x04" + size(4+len(wide(file))) + wide(file) + "\x7f\xff\x04\x00"
	option := "\x01\x00\x00\x00" + size(len(devicePath)) + wide(description) + devicePath
	if arguments != "" {
		option += wide(arguments)
	}
	m.setVariable("Boot0077", globalVariables, []byte(attributes+option))
	m.setVariable("BootNext", globalVariables, []byte(attributes+"\x77\x00"))
}
