package sandbox

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Seal copies the executable at path into sealed memory and hashes the copy.
// The program must be statically linked, because it will see no files.
func Seal(path string) (*Program, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()

	file, err := newMemoryFile()
	if err != nil {
		return nil, fmt.Errorf("sealing %s: %w", path, err)
	}
	p := &Program{file: file}
	if err := p.fill(source); err != nil {
		p.Close()
		return nil, fmt.Errorf("sealing %s: %w", path, err)
	}
	return p, nil
}

// newMemoryFile makes an empty file that can be sealed and executed.
func newMemoryFile() (*os.File, error) {
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err := unix.MemfdCreate("enclave", flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3 every memfd is executable
		fd, err = unix.MemfdCreate("enclave", flags)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "enclave"), nil
}

// fill copies, seals and hashes the program, in that order: until it is sealed,
// another process could change the copy.
func (p *Program) fill(source io.Reader) error {
	if _, err := io.Copy(p.file, source); err != nil {
		return err
	}

	const seals = unix.F_SEAL_SEAL | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_WRITE
	if _, err := unix.FcntlInt(p.file.Fd(), unix.F_ADD_SEALS, seals); err != nil {
		return err
	}

	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(p.file, 0, math.MaxInt64)); err != nil {
		return err
	}
	hash.Sum(p.digest[:0])
	return nil
}

// Start runs p confined, and returns once p's own code is running.
func Start(p *Program, c Config) (*Process, error) {
	process, _, err := launch(order{Args: c.Args, Memory: c.Memory, Strict: c.Strict}, c.Socket, p.file)
	if err != nil {
		return nil, fmt.Errorf("starting an enclave: %w", err)
	}
	return process, nil
}

// Lacks names, each with its reason, the protections that this system does not
// grant to this user. It finds them by confining a process that runs nothing,
// so like [Start] it needs a main function that calls [Init].
func Lacks() []string { return slices.Clone(probe()) }

var probe = sync.OnceValue(func() []string {
	lacks, err := runProbe()
	if err != nil {
		return []string{fmt.Sprintf("a sandbox (%v)", err)}
	}
	return lacks
})

func runProbe() (lacks []string, err error) {
	process, lacks, err := launch(order{Probe: true}, nil, nil)
	if err != nil {
		return nil, err
	}
	return lacks, process.Wait()
}

// launch starts a child in new namespaces, or without where they are forbidden,
// and waits until it has executed the program or given up.
func launch(o order, socket, program *os.File) (*Process, []string, error) {
	if !initialised {
		return nil, nil, errors.New("this program's main function does not call sandbox.Init")
	}
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer reports.Close()

	files := []*os.File{socket, program, reporter} // socketFD, programFD and reportFD
	process, err := spawn(o, files, namespaces())
	if err != nil {
		o.NoNamespaces = err.Error()
		process, err = spawn(o, files, &syscall.SysProcAttr{})
	}
	reporter.Close()
	if err != nil {
		return nil, nil, err
	}

	last := lastReport(reports)
	if last.Failure != "" {
		process.Kill()
		_ = process.Wait()
		return nil, nil, errors.New(last.Failure)
	}
	return process, last.Lacks, nil
}

// lastReport reads the pipe to its end. The child reports just before it
// executes the program, which closes the pipe, and once more if that fails.
func lastReport(reports io.Reader) report {
	last := report{Failure: "the confining process died"}
	decoder := json.NewDecoder(reports)
	for decoder.More() {
		if err := decoder.Decode(&last); err != nil {
			return report{Failure: err.Error()}
		}
	}
	return last
}

func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN} // to change the root; dropped afterwards
	}
	return attr
}

func spawn(o order, files []*os.File, attr *syscall.SysProcAttr) (*Process, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	attr.Setsid = true // a terminal's Ctrl-C is for the parent, which ends enclaves in order
	cmd := &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{childName, string(encoded)},
		Env:  []string{},
		// Hiding the *os.File gets the child a pipe, not a terminal that it could read.
		Stderr:      struct{ io.Writer }{os.Stderr},
		ExtraFiles:  files,
		SysProcAttr: attr,
	}

	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that forked it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.process = cmd.Process
	return p, nil
}
