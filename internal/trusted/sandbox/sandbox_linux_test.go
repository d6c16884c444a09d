package sandbox

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"
)

// The tests run themselves again as other users and on poorer systems. These
// variables tell such a run where the prisoner is and what to pretend.
const (
	folderVariable = "SANDBOX_TEST_FOLDER"
	roleVariable   = "SANDBOX_TEST_ROLE"
)

var folder = os.Getenv(folderVariable)

func prisoner() string { return filepath.Join(folder, "prisoner") }

func TestMain(m *testing.M) {
	Init()
	switch os.Getenv(roleVariable) {
	case "no namespaces":
		forbid(seccomp.SyscallGroup{NamesWithCondtions: []seccomp.NameWithConditions{{
			Name:       "clone",
			Conditions: seccomp.ArgumentConditions{{Operation: seccomp.BitsSet, Value: unix.CLONE_NEWNS}},
		}}})
	case "no filter":
		forbid(seccomp.SyscallGroup{Names: []string{"seccomp"}})
	case "only Landlock":
		forbid(seccomp.SyscallGroup{Names: []string{"seccomp", "mount"}})
	case "parent":
		program, err := Seal(prisoner())
		check(err)
		_, err = Start(program, Config{Args: os.Args[1:], Socket: os.Stdout})
		check(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if folder == "" {
		var err error
		folder, err = os.MkdirTemp("", "sandbox")
		check(err)
		defer os.RemoveAll(folder)
		build := exec.Command("go", "build", "-trimpath", "-o", prisoner(), "./testdata/prisoner")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		build.Stderr = os.Stderr
		check(build.Run())
		self, err := os.ReadFile("/proc/self/exe")
		check(err)
		// Everything is open to everyone, so that only the sandbox says no.
		for name, content := range map[string][]byte{"test": self, "file": nil, "tpmrm0": nil} {
			check(os.WriteFile(filepath.Join(folder, name), content, 0o777))
			check(os.Chmod(filepath.Join(folder, name), 0o777))
		}
		check(os.Chmod(folder, 0o777))
	}
	m.Run()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func forbid(group seccomp.SyscallGroup) {
	group.Action = seccomp.ActionErrno
	check(seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync,
		Policy:     seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{group}},
	}))
}

func again(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(folder, "test"), args...)
	cmd.Dir = folder
	cmd.Env = []string{folderVariable + "=" + folder, roleVariable + "=" + role}
	return cmd
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB, c Config) (*Process, *os.File) {
	t.Helper()
	program := must(Seal(prisoner()))
	defer program.Close()
	pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	ours := os.NewFile(uintptr(pair[0]), "ours")
	c.Socket = os.NewFile(uintptr(pair[1]), "theirs")
	defer c.Socket.Close()
	process, err := Start(program, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Kill()
		ours.Close()
	})
	return process, ours
}

func output(t testing.TB, c Config) string {
	t.Helper()
	process, socket := start(t, c)
	out := must(io.ReadAll(socket))
	if err := process.Wait(); err != nil {
		t.Fatalf("%v after %q", err, out)
	}
	return string(out)
}

func lacks(layer string) bool { return strings.Contains(strings.Join(Lacks(), "\n"), layer+" (") }

func escape(t *testing.T) []string {
	out := output(t, Config{Args: []string{"escape", strconv.Itoa(os.Getpid()), folder, prisoner()}})
	return strings.Split(strings.TrimSpace(out), "\n")
}

func TestEnclaveComputes(t *testing.T) {
	if got, want := output(t, Config{Args: []string{"work"}}), fmt.Sprint(runtime.NumCPU(), 0); got != want {
		t.Errorf("cores and variables: got %s, want %s", got, want)
	}
}

func TestEnclaveUsesItsSocket(t *testing.T) {
	for _, mode := range []string{"echo", "poll"} {
		_, socket := start(t, Config{Args: []string{mode}})
		sent := bytes.Repeat([]byte("argos"), 1<<18)
		go func() { _, _ = socket.Write(sent) }()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(socket, got); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%s: no echo: %v", mode, err)
		}
	}
}

func TestEnclaveCannotEscape(t *testing.T) {
	attempts := escape(t)
	if len(attempts) != 15 {
		t.Errorf("got %d attempts: %q", len(attempts), attempts)
	}
	for _, attempt := range attempts {
		if !strings.HasSuffix(attempt, unix.EPERM.Error()) {
			t.Error(attempt)
		}
	}
}

func TestEnclaveHoldsNothingElse(t *testing.T) {
	inherited := must(unix.FcntlInt(2, unix.F_DUPFD, 100)) // stays open across exec
	defer unix.Close(inherited)
	process, socket := start(t, Config{Args: []string{"sleep"}})
	must(bufio.NewReader(socket).ReadString('\n'))
	proc := fmt.Sprintf("/proc/%d/", process.Pid())
	for _, entry := range must(os.ReadDir(proc + "fd")) {
		target := must(os.Readlink(proc + "fd/" + entry.Name()))
		if must(strconv.Atoi(entry.Name())) > socketFD && !strings.HasPrefix(target, "anon_inode:") {
			t.Errorf("descriptor %s is %s", entry.Name(), target)
		}
	}
	want := []string{"CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1"}
	if os.Geteuid() == 0 {
		want = append(want, fmt.Sprintf("Uid:\t%[1]d\t%[1]d\t%[1]d", firstUID+process.Pid()))
	}
	status := string(must(os.ReadFile(proc + "status")))
	for _, line := range want {
		if !strings.Contains(status, line) {
			t.Errorf("status lacks %q", line)
		}
	}
}

func TestEnclaveMemoryLimit(t *testing.T) {
	if got := output(t, Config{Args: []string{"map"}, Memory: 1 << 30}); got != unix.ENOMEM.Error() {
		t.Errorf("mapping 2 GiB under a limit of 1: %s", got)
	}
	if got := output(t, Config{Args: []string{"map"}, Memory: 3 << 30}); got != "<nil>" {
		t.Errorf("mapping 2 GiB under a limit of 3: %s", got)
	}
}

func TestEnclaveDiesWithItsParent(t *testing.T) {
	parent := again("parent", "sleep")
	must(parent.StdinPipe())
	out := bufio.NewReader(must(parent.StdoutPipe()))
	check(parent.Start())
	must(out.ReadString('\n'))
	check(parent.Process.Kill())
	must(io.ReadAll(out)) // ends once the enclave has let go of the pipe
	_ = parent.Wait()
}

func TestEnclaveStrict(t *testing.T) {
	t.Logf("lacks %q", Lacks())
	if os.Getenv(roleVariable) == "no namespaces" && !lacks("namespaces") {
		t.Error("namespaces are forbidden and not reported")
	}
	if os.Geteuid() != 0 && !lacks("a user ID for each enclave") {
		t.Error("a shared user ID is not reported")
	}
	_, err := Start(must(Seal(prisoner())), Config{Args: []string{"nothing"}, Strict: true})
	if (err == nil) != (len(Lacks()) == 0) {
		t.Errorf("strict start: %v", err)
	}
}

// TestLayersBehindTheFilter checks that files stay out of reach without the filter.
func TestLayersBehindTheFilter(t *testing.T) {
	if os.Getenv(roleVariable) == "" {
		for _, role := range []string{"no filter", "only Landlock"} {
			if out, err := again(role, "-test.run", t.Name()).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", role, err, out)
			}
		}
		return
	}
	if !lacks("a system-call filter") {
		t.Fatalf("the filter is forbidden, yet the system lacks only %q", Lacks())
	}
	want := unix.ENOENT.Error()
	if lacks("namespaces") || lacks("an empty root") {
		want = unix.EACCES.Error()
		if lacks("Landlock") {
			want = "<nil>"
		}
	}
	got := output(t, Config{Args: []string{"open", filepath.Join(folder, "file")}})
	if got != want {
		t.Errorf("opening a file: got %s, want %s", got, want)
	}
}

func TestPoorerSystems(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	users := []*syscall.Credential{nil}
	if os.Geteuid() == 0 {
		users = append(users, &syscall.Credential{Uid: 65534, Gid: 65534})
	}
	for _, user := range users {
		for _, role := range []string{"plain", "no namespaces"} {
			cmd := again(role, "-test.run", "TestEnclave", "-test.v")
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("user %v, %s: %v", user, role, err)
			}
			t.Logf("%s", out)
		}
	}
}

func TestPanicReachesStandardError(t *testing.T) {
	parent := again("parent", "panic")
	input := must(parent.StdinPipe())
	out := must(parent.StderrPipe())
	check(parent.Start())
	if line := must(bufio.NewReader(out).ReadString('\n')); !strings.Contains(line, "last words") {
		t.Errorf("got %q", line)
	}
	input.Close()
	_ = parent.Wait()
}

func TestSeal(t *testing.T) {
	program := must(Seal(prisoner()))
	if program.Digest() != sha256.Sum256(must(os.ReadFile(prisoner()))) {
		t.Error("the digest is not the file's")
	}
	if _, err := program.file.WriteAt([]byte{0}, 0); err == nil {
		t.Error("a sealed program was changed")
	}
	_, err := Start(must(Seal(filepath.Join(folder, "file"))), Config{})
	if err == nil || !strings.Contains(err.Error(), "statically linked") {
		t.Errorf("starting an empty file: %v", err)
	}
}

func BenchmarkLaunch(b *testing.B) {
	for b.Loop() {
		output(b, Config{Args: []string{"nothing"}})
	}
}
