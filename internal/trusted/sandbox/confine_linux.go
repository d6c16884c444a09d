package sandbox

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	childName = "argos-sandbox" // argv[0] of the re-executed child

	socketFD  = 3
	programFD = 4
	reportFD  = 5

	// An enclave's user ID is this plus its process ID, so no two share one.
	// The range lies above those that distributions give to users and containers.
	firstUID = 0x7000_0000
)

// An order is what the parent asks of the child.
type order struct {
	Args         []string
	Memory       uint64
	Strict       bool
	Probe        bool   // confine, report and exit
	NoNamespaces string // why the child shares its parent's namespaces, if it does
}

// A report is the child's answer.
type report struct {
	Lacks   []string
	Failure string
}

var initialised bool

// Init must be the first call in the main function of a program that uses
// [Start] or [Lacks]. In the child that they start it never returns.
func Init() {
	if len(os.Args) != 2 || os.Args[0] != childName {
		initialised = true
		return
	}
	// Most layers bind one thread. Executing the program ends all the others.
	runtime.LockOSThread()
	reports := json.NewEncoder(os.NewFile(reportFD, "reports"))
	if err := child(reports); err != nil {
		_ = reports.Encode(report{Failure: err.Error()})
		os.Exit(1)
	}
	os.Exit(0)
}

// child confines this process and executes the enclave. It returns nil only for a probe.
func child(reports *json.Encoder) error {
	var o order
	if err := json.Unmarshal([]byte(os.Args[1]), &o); err != nil {
		return err
	}
	argv, err := syscall.SlicePtrFromStrings(append([]string{"argos-enclave"}, o.Args...))
	if err != nil {
		return err
	}
	ticket := newTicket()

	lacks, err := confine(o, ticket)
	if err != nil {
		return err
	}
	if o.Strict && len(lacks) > 0 {
		return fmt.Errorf("this system lacks %s", strings.Join(lacks, "; "))
	}
	// This also fails if the parent died before its death could kill us.
	if err := reports.Encode(report{Lacks: lacks}); err != nil {
		return err
	}
	if o.Probe {
		return nil
	}

	err = execute(programFD, argv, ticket)
	return fmt.Errorf("%w: an enclave must be a statically linked program for this machine (CGO_ENABLED=0)", err)
}

// newTicket returns the secret with which a filter lets one program be executed.
func newTicket() uintptr {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return uintptr(binary.LittleEndian.Uint64(random[:]))
}

// execute replaces this process with an open program. It returns only if that fails.
func execute(program uintptr, argv []*byte, ticket uintptr) error {
	var emptyPath byte
	var emptyEnvironment *byte
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVEAT, program, uintptr(unsafe.Pointer(&emptyPath)),
		uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&emptyEnvironment)), unix.AT_EMPTY_PATH, ticket)
	return errno
}

// confine applies every layer to the calling thread. It returns the layers that
// the system refused, and an error if a step failed that works on any Linux.
func confine(o order, ticket uintptr) (lacks []string, err error) {
	try := func(layer string, err error) {
		if err != nil {
			lacks = append(lacks, fmt.Sprintf("%s (%v)", layer, err))
		}
	}
	pid, err := outerPID()
	if err != nil {
		return nil, err
	}
	if err := closeInherited(); err != nil {
		return nil, err
	}

	if o.NoNamespaces != "" {
		try("namespaces", errors.New(o.NoNamespaces))
	} else {
		try("an empty root", emptyRoot())
	}
	try("a user ID for each enclave", becomeUser(firstUID+pid))
	if err := dropPrivileges(); err != nil {
		return nil, err
	}
	if o.Memory != 0 {
		// Not RLIMIT_AS: Go reserves far more address space than it uses.
		if err := lowerLimit(unix.RLIMIT_DATA, o.Memory); err != nil {
			return nil, err
		}
	}
	try("Landlock", denyFiles())
	try("a system-call filter", enclaveFilter.install(ticket))
	return lacks, nil
}

// outerPID returns our process ID outside the new namespace. It must run while
// /proc is still the parent's.
func outerPID() (int, error) {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(self)
}

// dropPrivileges gives up every capability for good, ties this process's life to
// its parent's, and forbids core dumps. It must follow any change of user, which
// would clear the parent-death signal.
func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var noCapabilities [2]unix.CapUserData
	if err := unix.Capset(&header, &noCapabilities[0]); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	return lowerLimit(unix.RLIMIT_CORE, 0)
}

// closeInherited keeps from the enclave every descriptor after its socket. The
// monitor may itself have inherited some, such as its connection to the TPM.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > socketFD {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}

// emptyRoot replaces the whole file tree with one empty, read-only folder.
func emptyRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	const folder = "/proc" // any folder would do, and this one is known to exist
	const flags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("empty", folder, "tmpfs", flags, "mode=0555"); err != nil {
		return err
	}
	if err := unix.Chdir(folder); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

func becomeUser(id int) error {
	if os.Geteuid() != 0 {
		return errors.New("not running as root")
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(id, id, id); err != nil {
		return err
	}
	return syscall.Setresuid(id, id, id)
}

func lowerLimit(resource int, value uint64) error {
	var old unix.Rlimit
	if err := unix.Getrlimit(resource, &old); err != nil {
		return err
	}
	value = min(value, old.Max)
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: value})
}

// denyFiles enters a Landlock domain with no rules. That denies every access
// that the first version of Landlock knows, and tracing anything outside.
func denyFiles() error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
