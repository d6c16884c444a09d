//go:build linux

// Prisoner is a test enclave. It does what its first argument says and writes
// the outcome to its socket.
package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	if os.Args[1] == "poll" {
		must(unix.SetNonblock(3, true))
	}
	socket := os.NewFile(3, "socket")
	switch os.Args[1] {
	case "poll":
		must(socket.SetDeadline(time.Now().Add(time.Hour)))
		fallthrough
	case "echo":
		_, err := io.Copy(socket, socket)
		must(err)
	case "work":
		work()
		fmt.Fprint(socket, runtime.GOMAXPROCS(0), len(os.Environ()))
	case "map":
		_, err := unix.Mmap(-1, 0, 2<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		fmt.Fprint(socket, err)
	case "open":
		_, err := unix.Open(os.Args[2], unix.O_RDONLY, 0)
		fmt.Fprint(socket, err)
	case "panic":
		panic("the prisoner's last words")
	case "sleep":
		fmt.Fprintln(socket, "asleep")
		time.Sleep(time.Hour)
	case "escape":
		parent, _ := strconv.Atoi(os.Args[2])
		escape(socket, parent, os.Args[3], os.Args[4])
	}
}

func work() {
	region, err := unix.Mmap(-1, 0, 1<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	must(err)
	rand.Read(region[:4096])
	must(unix.Madvise(region, unix.MADV_DONTNEED))
	must(unix.Munmap(region))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			runtime.LockOSThread()
			time.Sleep(time.Millisecond)
			runtime.GC()
		})
	}
	group.Wait()
}

// escape tries each way out, on the test's own process, folder and program.
// Signal 0 and an empty read ask for permission and do nothing.
func escape(out io.Writer, parent int, folder, program string) {
	try := func(name string, err error) { fmt.Fprintf(out, "%s: %v\n", name, err) }
	open := func(path string, flags int) error {
		_, err := unix.Open(path, flags, 0o600)
		return err
	}
	call := func(number uintptr, a ...uintptr) error {
		a = append(a, 0, 0, 0, 0, 0, 0)
		if _, _, errno := unix.RawSyscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]); errno != 0 {
			return errno
		}
		return nil
	}
	try("read a file", open(folder+"/file", unix.O_RDONLY))
	try("create a file", open(folder+"/new", unix.O_CREAT|unix.O_WRONLY))
	try("open the TPM", open(folder+"/tpmrm0", unix.O_RDWR))
	try("open a network socket", call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM))
	try("open a local socket", call(unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM))
	try("pass a descriptor", unix.Sendmsg(3, nil, unix.UnixRights(0), nil, 0))
	try("signal the parent", unix.Kill(parent, 0))
	try("signal the parent's thread", unix.Tgkill(parent, parent, 0))
	try("signal through the socket", call(unix.SYS_FCNTL, 3, unix.F_SETOWN, uintptr(parent)))
	try("trace the parent", unix.PtraceSeize(parent))
	try("read the parent's memory", call(unix.SYS_PROCESS_VM_READV, uintptr(parent)))
	_, err := unix.MemfdCreate("program", 0)
	try("make a program", err)
	// These flags are invalid together, so only the filter answers EPERM.
	try("fork", call(unix.SYS_CLONE, unix.CLONE_SIGHAND))
	try("exec", syscall.Exec(program, []string{program, "nothing"}, nil))
	path, _ := unix.BytePtrFromString(program)
	try("execveat", call(unix.SYS_EXECVEAT, 4, uintptr(unsafe.Pointer(path)), 0, 0, unix.AT_EMPTY_PATH))
	runtime.KeepAlive(path)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
