package auditcmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
)

// save runs one exchange and saves its receipt.
func save(t *testing.T, s *testenv.Server, path string) {
	t.Helper()
	result := must(testenv.Echo(t.Context(), s.Client(), "hello"))
	file := receiptfile.New(s.Policy())
	file.Runs = [][]receiptfile.Exchange{{{Receipt: result.Receipt, Dataset: result.Dataset, Time: result.Time}}}
	if err := file.Save(path); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func entries(path string) (all []batchlog.Entry) {
	data, _ := os.ReadFile(path)
	r := batchlog.NewReader(bytes.NewReader(data))
	for {
		entry, err := r.Next()
		if err != nil {
			return all
		}
		all = append(all, entry)
	}
}

func TestMirrorAndReport(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	tpm := swtpmtest.Start(t, swtpmtest.Options{})
	s := testenv.Start(t, testenv.Options{Echo: true, Args: []string{"--tpm", tpm.Spec()}})
	dir := t.TempDir()
	log, page := filepath.Join(dir, "batches.log"), filepath.Join(dir, "report.html")
	report := func(log string, more ...string) testenv.Outcome {
		return s.Argos(append([]string{"audit", "report", "--batches", log, "--receipts", dir}, more...)...)
	}
	save(t, s, filepath.Join(dir, "first.json"))
	expect(t, s.Argos("audit", "fetch", "-o", log), 0)
	expect(t, s.Argos("audit", "fetch", "-o", log), 0, "fetched 0 batches")
	expect(t, report(log), 0, "PASSED", "level development", "1 receipt placed")
	expect(t, report(log, "-o", log), 2, "overwrite")
	expect(t, s.Argos("audit", "fetch", "-o", filepath.Join(dir, "first.json")), 2, "not a batch log")

	save(t, s, filepath.Join(dir, "second.json"))
	expect(t, report(log, "-o", page), 3, "second.json is genuine")
	if !bytes.Contains(must(os.ReadFile(page)), []byte("audit: failed")) {
		t.Error("a failed audit left no page")
	}

	// A follower copies on through a reboot, after which the server has lost its log.
	follower := testenv.Command(t, s.Env(), "audit", "fetch", "--follow", "--interval", "20ms", "-o", log)
	if err := follower.Start(); err != nil {
		t.Fatal(err)
	}
	defer follower.Process.Kill() //nolint:errcheck // it has ended unless the test failed
	holds := func(name string) func() bool {
		head := must(receiptfile.Read(filepath.Join(dir, name))).Exchanges()[0].Receipt.Batch.Head
		return func() bool {
			all := entries(log)
			return all[len(all)-1].Batch.Head == head
		}
	}
	testenv.Eventually(t, "the second batch", holds("second.json"))
	s.Stop()
	if err := os.Remove(filepath.Join(s.State, "batches.log")); err != nil {
		t.Fatal(err)
	}
	tpm.Restart(t)
	s.Restart()
	for i := range 3 {
		save(t, s, filepath.Join(dir, fmt.Sprint("later", i, ".json")))
	}
	testenv.Eventually(t, "the last batch", holds("later2.json"))
	if err := follower.Process.Signal(os.Interrupt); err != nil || follower.Wait() != nil {
		t.Fatal("the follower did not end cleanly")
	}
	s.Stop()
	expect(t, s.Argos("audit", "fetch", "-o", log), 4)

	var result struct {
		Passed   bool
		Findings []struct{ Kind string }
		Receipts []struct{ Entry int }
	}
	if err := json.Unmarshal([]byte(report(log, "--json", "-o", page).Must(t)), &result); err != nil {
		t.Fatal(err)
	}
	if !result.Passed || fmt.Sprint(result.Findings) != "[{log-break} {reboot}]" || len(result.Receipts) != 5 {
		t.Errorf("got %+v", result)
	}

	whole := must(os.ReadFile(log))
	other := filepath.Join(t.TempDir(), "log")
	expect(t, report(write(t, other, whole[:len(whole)-5])), 3, "truncated")
	expect(t, report(write(t, other, flipped(whole, 300))), 3, "damaged")
	all := entries(log)
	doctored := batchlog.NewMemory(1 << 20)
	for i, entry := range all {
		if i != len(all)-2 && doctored.Append(entry.Batch) != nil {
			t.Fatal(entry)
		}
	}
	expect(t, report(write(t, other, must(doctored.Page(0)))), 3, "FAILURE gap")
	write(t, filepath.Join(dir, "first.json"), []byte("{}"))
	expect(t, report(log), 3, "FAILURE receipt")
}

func TestRolledBackLog(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true})
	dir := t.TempDir()
	own, mirror := filepath.Join(s.State, "batches.log"), filepath.Join(dir, "mirror")
	backup := must(os.ReadFile(own))
	for _, want := range []struct {
		status int
		text   string
	}{{0, "PASSED"}, {3, "FAILURE fork"}} {
		save(t, s, filepath.Join(dir, "receipt.json"))
		s.Argos("audit", "fetch", "-o", mirror).Must(t)
		expect(t, s.Argos("audit", "report", "--batches", mirror), want.status, want.text)
		s.Stop()
		write(t, own, backup)
		s.Restart()
	}
}

func TestPublishersChain(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	public := strings.TrimSpace(s.Argos("key", "create", "-o", in("publisher.key")).Must(t))
	s.Argos("policy", "pin", "numbers", "--publisher", public).Must(t)
	write(t, in("token"), []byte(s.Argos("token", "create", "--admin", "--state", s.State).Must(t)))
	for version := range 2 {
		table := write(t, in("n.csv"), fmt.Appendf(nil, "a,b\n1,%d\n", version))
		s.Argos("dataset", "build", "table", table, "-o", in("n.argos")).Must(t)
		s.Argos("dataset", "publish", "numbers", in("n.argos"),
			"--token-file", in("token"), "--sign", in("publisher.key")).Must(t)
		expect(t, s.Argos("audit", "fetch", "-o", in("log")), 0, "1 signed statement")
	}
	expect(t, s.Argos("audit", "report", "--batches", in("log")), 0, "numbers: 2 signed statements")

	// The same key, on another computer, begins another history.
	elsewhere := t.TempDir()
	key := write(t, filepath.Join(elsewhere, "publisher.key"), must(os.ReadFile(in("publisher.key"))))
	file := write(t, filepath.Join(elsewhere, "n.argos"), must(os.ReadFile(in("n.argos"))))
	testenv.Run(t, nil, "dataset", "sign", "numbers", file, "--key", key, "--expires", "48h").Must(t)
	compared := s.Argos("audit", "report", "--batches", in("log"), "--publications", file+".signed")
	expect(t, compared, 3, "FAILURE fork")
}

func TestReportAdvisesAnotherDate(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	log := filepath.Join(t.TempDir(), "log")
	s.Argos("audit", "fetch", "-o", log).Must(t)
	doc := must(policyfile.Parse(must(os.ReadFile(s.PolicyPath))))
	past := must(policyfile.ParseDate("2020-01-01"))

	doc.Machines[0].Expires = past
	write(t, s.PolicyPath, must(doc.Marshal()))
	expect(t, s.Argos("audit", "report", "--batches", log), 3, "at this date; to audit as of another, give --at")

	doc.Expires = past
	write(t, s.PolicyPath, must(doc.Marshal()))
	expect(t, s.Argos("audit", "report", "--batches", log), 3, "; to audit as of an earlier date, give --at")
}
