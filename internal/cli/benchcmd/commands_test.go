//go:build linux

package benchcmd_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
)

func bench(t *testing.T, args ...string) testenv.Outcome {
	t.Helper()
	testenv.Long(t)
	testenv.Program(t, "./cmd/argos-bench")
	testenv.Program(t, "./cmd/argos-bench-enclave")
	return testenv.Run(t, nil, append([]string{"bench", "--quick"}, args...)...)
}

func report(t *testing.T, args ...string) (r figures.Report) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(bench(t, append(args, "--json")...).Must(t)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		t.Fatal(err)
	}
	return r
}

func positive(t *testing.T, what string, times ...figures.Millis) {
	t.Helper()
	if slices.Min(times) <= 0 {
		t.Errorf("%s: not all of %v were measured", what, times)
	}
}

func TestEverySection(t *testing.T) {
	t.Parallel()
	plots := filepath.Join(t.TempDir(), "plots")
	r := report(t, "--log-records", "8", "--growth", "12,8", "--live", "8",
		"--clients", "16", "--budget", "0", "--plots", plots)
	if r.Version != 1 || r.Quote == nil || len(r.Enclaves) != 2 || len(r.Circuits) != 3 ||
		r.PIR == nil || len(r.PIR.Queries) != 1 || r.PSI == nil || len(r.PSI.Queries) != 2 ||
		len(r.LivePIR) != 4 || len(r.LivePSI) != 2 || len(r.Clients) != 4 || len(r.Growth) != 6 {
		t.Fatalf("a section is missing or short: %+v", r)
	}
	checkComparisons(t, r)
	checkLoads(t, r)
	checkLive(t, r)
	checkPlots(t, plots)
	checkTables(t, r)
}

func checkComparisons(t *testing.T, r figures.Report) {
	positive(t, "quote", r.Quote.Software, r.Quote.TPM)
	for _, e := range r.Enclaves {
		positive(t, "enclave", e.Setup.Baseline, e.Setup.Argos, e.Attest, e.Stop.Baseline, e.Stop.Argos)
	}
	for _, b := range []*figures.Breakdown{r.PIR, r.PSI} {
		positive(t, "breakdown", b.Setup.Argos, b.Preprocessing.Baseline, b.Preprocessing.Argos, b.Hash, b.Attest)
	}
	for _, c := range slices.Concat(r.Circuits, r.PIR.Queries, r.PSI.Queries) {
		positive(t, c.Name, c.Evaluation.Baseline, c.Evaluation.Argos)
		positive(t, c.Name, c.EndToEnd.Baseline, c.EndToEnd.Argos, c.Crossing)
		if c.Up == 0 || c.Down == 0 || c.CrossingShare >= 100 {
			t.Errorf("%+v", c)
		}
	}
}

func checkLoads(t *testing.T, r figures.Report) {
	for _, l := range r.Clients {
		for _, b := range l.Batches {
			positive(t, l.Workload, b.Time, b.Median, b.IO, b.Processing, b.ClientSide)
			if b.Clients == l.HeldOut.Clients {
				t.Errorf("the held-out batch of %d was fitted", b.Clients)
			}
		}
		positive(t, l.Workload+" checks", figures.Millis(l.HeldOut.Measured), figures.Millis(l.Steady.Measured))
	}
	for i, s := range r.Growth {
		positive(t, s.Query, s.Load, s.Evaluation, s.Whole)
		if s.Records != []int{1 << 8, 1 << 12}[i%2] || s.Up == 0 || s.Memory == 0 ||
			(s.Keys > 0) != (s.Query == "PIR") {
			t.Errorf("%+v", s)
		}
	}
}

func checkLive(t *testing.T, r figures.Report) {
	rows := slices.Clone(r.LivePSI)
	for _, l := range r.LivePIR {
		positive(t, l.Query, l.FourKeys, l.FourClients, l.Read)
		if (l.Keys > 0) != (l.Scheme == "fold") || l.Data != 128<<8 {
			t.Errorf("%+v", l)
		}
		rows = append(rows, l.Live)
	}
	for _, l := range rows {
		positive(t, l.Query, l.Load, l.Enclave, l.One-l.Enclave)
		if l.Up == 0 || l.Down == 0 || l.Memory == 0 || l.OtherMemory == 0 || l.Kernels != r.Machine.Kernels {
			t.Errorf("%+v", l)
		}
	}
}

func TestKernelsAreHeldInTheEnclave(t *testing.T) {
	t.Parallel()
	r := report(t, "--only", "live-pir", "--live", "8", "--schemes", "fold", "--budget", "0", "--kernels", "generic")
	if r.Machine.Kernels != "generic" || len(r.LivePIR) != 2 || r.LivePIR[0].Kernels != "generic" {
		t.Errorf("%+v", r)
	}
}

func checkPlots(t *testing.T, plots string) {
	for name, label := range map[string]string{
		"overhead":     "no monitor",
		"clients-echo": "HTTP inside the monitor",
		"clients-pir":  "not fitted",
		"growth":       "2^12",
	} {
		var svg struct{ XMLName xml.Name }
		data, err := os.ReadFile(filepath.Join(plots, name+".svg"))
		if err != nil || xml.Unmarshal(data, &svg) != nil || svg.XMLName.Local != "svg" ||
			!strings.Contains(string(data), label) {
			t.Errorf("%s is not an SVG file with the label %q: %v", name, label, err)
		}
	}
}

func checkTables(t *testing.T, r figures.Report) {
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Table 2", "Table 3", "Table 4", "Table 5", "Table 6",
		"Live PIR", "Live PSI", "never pause", "peak memory",
	} {
		if !strings.Contains(text.String(), want) || strings.Contains(text.String(), "%!") {
			t.Fatalf("the tables lack %q, or are garbled:\n%s", want, &text)
		}
	}
}

func TestAnotherTPMIsSlowed(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	r := report(t, "--only", "quote", "--tpm", swtpmtest.Start(t, swtpmtest.Options{}).Spec(), "--tpm-delay", "40ms")
	if r.Quote.TPM < 40 || r.Machine.TPMDelay != 40 || r.PIR != nil {
		t.Errorf("%+v, with the quote %+v", r, r.Quote)
	}
}

func TestTablesAreTheDefault(t *testing.T) {
	out := bench(t, "--only", "quote").Must(t)
	if !strings.Contains(out, "TPM quote") || strings.Contains(out, "Table 3") {
		t.Error(out)
	}
}

func TestBadUsage(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, args := range map[string][]string{
		`no section "fhe"`:    {"--only", "fhe"},
		"names no section":    {"--only", ""},
		"20 means 2^20":       {"--log-records", "1048576"},
		"exponents from 8":    {"--growth", "16,3"},
		"--live take":         {"--live", "40"},
		`no scheme "auto"`:    {"--schemes", "auto"},
		"names no scheme":     {"--schemes", ""},
		`no kernels "neon"`:   {"--kernels", "neon"},
		"--clients is from":   {"--clients", "0"},
		"cannot be negative":  {"--tpm-delay", "-1s"},
		"only a software TPM": {"--tpm", missing, "--tpm-delay", "1s"},
		"opening the TPM":     {"--tpm", missing},
		"--plots: mkdir":      {"--plots", filepath.Join(testenv.Root(t), "go.mod", "plots")},
	} {
		if out := bench(t, args...); out.Status != 2 || out.Stdout != "" || !strings.Contains(out.Stderr, want) {
			t.Errorf("%v: want %q, got %+v", args, want, out)
		}
	}
}

func TestNoProgramThatServesHoldsTheBaseline(t *testing.T) {
	list := exec.Command("go", "list", "-deps",
		"./cmd/argos", "./cmd/argos-enclave", "./cmd/argos-monitor", "./cmd/argos-init")
	list.Dir = testenv.Root(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for dep := range strings.FieldsSeq(string(out)) {
		if strings.Contains(dep, "/internal/bench") && !strings.HasSuffix(dep, "/plan") {
			t.Errorf("%s is linked in", dep)
		}
	}
}
