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

// build makes a dataset with "argos dataset build KIND", and returns its file.
func build(t *testing.T, source, kind string, flags ...string) string {
	t.Helper()
	input := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(input, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	output := input + ".argos"
	args := append([]string{"dataset", "build", kind, input, "-o", output}, flags...)
	testenv.Run(t, nil, args...).Must(t)
	return output
}

func startServer(t *testing.T) *testenv.Server {
	const people = "Name,Town\nAnn,Leeds\nZoë,Bern\n"
	const model = "fhe/testdata/models/logistic"
	sample := filepath.Join(testenv.Root(t), model+".input.csv")
	directory := build(t, people, "pir", "--key", "name", "--normalize", "lower")
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"people":  directory,
		"swapped": directory,
		"records": build(t, "abcd", "pir", "--record-size", "2"),
		"members": build(t, people, "psi", "--key", "name", "--label", "town", "--normalize", "lower"),
		"leaked":  build(t, "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:7\n", "psi", "--format", "hibp"),
		"pwned":   build(t, "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:3\n", "pir", "--format", "hibp"),
		"points":  build(t, "z,a\n1,2\n3,4\n", "table"),
		"vectors": build(t, "x,y\n1,0\n0,2\n", "vectors"),
		"risk":    build(t, testenv.Source(t, model+".onnx"), "model", "--sample", sample),
	}})
	s.Pin("swapped", transcript.Digest{1})
	return s
}

func startProxy(t *testing.T, s *testenv.Server) (proxy *exec.Cmd, url, tokenPath string) {
	proxy = testenv.Command(t, s.Env(), "proxy", "--listen", "127.0.0.1:0")
	stderr, err := proxy.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := proxy.Start(); err != nil {
		t.Fatal("the proxy did not start: ", err)
	}
	t.Cleanup(func() { _ = proxy.Process.Kill() })

	line, _ := bufio.NewReader(stderr).ReadString('\n')
	started := regexp.MustCompile(`^Listening on (\S+); the bearer token is in (.+)\n`).FindStringSubmatch(line)
	if started == nil {
		t.Fatal(line)
	}
	return proxy, started[1], started[2]
}

// expect runs a command, which must succeed and print want.
func expect(t *testing.T, want string, command ...string) {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil || !strings.Contains(string(out), want) {
		t.Errorf("%s: %v, want %s in\n%s", command[0], err, want, out)
	}
}

func TestFromOtherLanguages(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	proxy, url, tokenPath := startProxy(t, s)

	token, err := os.ReadFile(tokenPath)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(tokenPath); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}

	curl := []string{"curl", "-sS", "--noproxy", "*", "-d", `{"keys": ["ann"]}`, url + "/v1/pir/people"}
	authorized := append(curl, "-H", "Authorization: Bearer "+strings.TrimSpace(string(token)))
	expect(t, `"status":401`, curl...)
	expect(t, `{"key":"ann","found":true,"value":{"Town":"Leeds"}}`, authorized...)
	expect(t, "done", "python3", filepath.Join("testdata", "client.py"), url, tokenPath)
	s.Stop()
	expect(t, `"status":503`, authorized...)

	if err := proxy.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := proxy.Wait(); err != nil {
		t.Errorf("the proxy did not stop cleanly: %v", err)
	}
}
