package proxycmd_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/transcript"
)

func TestFromOtherLanguages(t *testing.T) {
	dir := t.TempDir()
	build := func(name, source string, args ...string) string {
		input, output := filepath.Join(dir, name), filepath.Join(dir, name+".argos")
		if err := os.WriteFile(input, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		testenv.Run(t, nil, append([]string{"dataset", "build", args[0], input, "-o", output}, args[1:]...)...).Must(t)
		return output
	}
	const people = "Name,Town\nAnn,Leeds\nZoë,Bern\n"
	directory := build("people", people, "pir", "--key", "name", "--normalize", "lower")
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"people": directory, "swapped": directory,
		"records": build("records", "abcd", "pir", "--record-size", "2"),
		"members": build("members", people, "psi", "--key", "name", "--label", "town", "--normalize", "lower"),
		"points":  build("points", "z,a\n1,2\n3,4\n", "table"),
	}})
	s.Pin("swapped", transcript.Digest{1})

	proxy := testenv.Command(t, s.Env(), "proxy", "--listen", "127.0.0.1:0")
	stderr, err := proxy.StderrPipe()
	if err != nil || proxy.Start() != nil {
		t.Fatal("the proxy did not start: ", err)
	}
	t.Cleanup(func() { _ = proxy.Process.Kill() })
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	started := regexp.MustCompile(`^Listening on (\S+); the bearer token is in (.+)\n`).FindStringSubmatch(line)
	if started == nil {
		t.Fatal(line)
	}
	url, tokenPath := started[1], started[2]
	token, _ := os.ReadFile(tokenPath)
	if info, err := os.Stat(tokenPath); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}

	expect := func(want string, command ...string) {
		t.Helper()
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, want %s in\n%s", command[0], err, want, out)
		}
	}
	curl := []string{"curl", "-sS", "--noproxy", "*", "-d", `{"keys": ["ann"]}`, url + "/v1/pir/people"}
	authorized := append(curl, "-H", "Authorization: Bearer "+strings.TrimSpace(string(token)))
	expect(`"status":401`, curl...)
	expect(`{"key":"ann","found":true,"value":{"Town":"Leeds"}}`, authorized...)
	expect("done", "python3", filepath.Join("testdata", "client.py"), url, tokenPath)
	s.Stop()
	expect(`"status":503`, authorized...)

	if err := proxy.Process.Signal(syscall.SIGTERM); err != nil || proxy.Wait() != nil {
		t.Errorf("the proxy did not stop cleanly: %v, %v", err, proxy.ProcessState)
	}
}
