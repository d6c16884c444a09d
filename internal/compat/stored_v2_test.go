//go:build linux

package compat

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/appliance"
)

func openV2(f folder) {
	openClientComparisons(f)
	openExceptions(f)
	openScanDatasets(f)
	openPasswords(f)
	openRotatedState(f)
	openMetricsSettings(f)
}

// openClientComparisons opens FHE evidence of version 2.
func openClientComparisons(f folder) {
	f.run(nil, `{"n":1}`, verifyEvidence)
	f.run(nil, "evaluated by the client: salary > 5000", verifyEvidence)
}

// openExceptions opens a policy of version 2, and one of version 1 with a twin reference.
func openExceptions(f folder) {
	shown := f.run(nil, "", "policy show --policy exceptions.yaml")
	exceptions := 0
	for line := range strings.Lines(shown) {
		if strings.HasPrefix(strings.TrimSpace(line), "exception") {
			exceptions++
		}
	}
	if exceptions != 3 {
		f.Errorf("want three exceptions in:\n%s", shown)
	}
	f.run(nil, "v1 under Secure Boot", "policy show --policy secure-boot.yaml")
}

// openScanDatasets opens datasets and a delta whose headers have version 2.
func openScanDatasets(f folder) {
	f.run(nil, "matches", "dataset verify scan-keyed.argos --source people.csv")
	f.run(nil, "matches", "dataset verify scan-keyed2.argos --source people2.csv")
	f.run(nil, "matches", "dataset verify scan-index.argos --source records.bin")

	f.write("admin.token", f.run(nil, "", "token create --admin --state scan-state"))
	s := testenv.Start(f, testenv.Options{State: f.path("scan-state"), Dir: f.dir, Datasets: map[string]string{
		"records": "scan-index.argos",
	}})
	defer s.Stop()
	f.run(s, "r01", "pir get records --index 1")

	f.run(s, "whole file", "dataset publish people scan-keyed.argos --token-file admin.token")
	base := testenv.Commitment(f, f.path("scan-keyed.argos"))
	s.Pin("people", base)
	f.run(s, "London", "pir get people ada")

	// This delta is larger than its dataset, so the command would not choose it.
	next := testenv.Commitment(f, f.path("scan-keyed2.argos"))
	delta, err := os.ReadFile(f.path("scan-keyed2.argos.delta"))
	f.check(err)
	url := fmt.Sprintf("%s/v1/admin/datasets/people?mode=delta&base=%s&commitment=%s", s.URL, base, next)
	if status, body := f.request(http.MethodPut, url, f.read("admin.token"), delta); status != http.StatusNoContent {
		f.Fatalf("the delta: status %d: %s", status, body)
	}
	s.Pin("people", next)
	f.run(s, "Leeds", "pir get people ada")
}

// openRotatedState serves from a state folder with a rotated batch log, a metrics
// token, and a dataset as its removal on a full disk leaves it.
func openRotatedState(f folder) {
	s := testenv.Start(f, testenv.Options{State: f.path("state"), Dir: f.dir})
	defer s.Stop()
	if status := f.run(s, "fhe", "status"); strings.Contains(status, "people") {
		f.Errorf("the removed dataset is served:\n%s", status)
	}
	fetched := s.Argos("audit", "fetch", "-o", f.path("mirror.log"))
	fetched.Must(f)
	if said := fetched.Stdout + fetched.Stderr; !strings.Contains(said, "fetched 11 batches") ||
		strings.Contains(strings.ToLower(said), "warning") {
		f.Errorf("want the ten stored batches and the enrolment's, and no warning:\n%s", said)
	}
	if status, _ := f.get(s.URL+"/metrics", ""); status != http.StatusUnauthorized {
		f.Errorf("the metrics without a token: status %d", status)
	}
	if status, _ := f.get(s.URL+"/metrics", f.read("metrics.token")); status != http.StatusOK {
		f.Errorf("the metrics with their token: status %d", status)
	}
	if _, chain := f.get(s.URL+"/v1/datasets/people/publications", ""); len(chain) != 660 {
		f.Errorf("the removed dataset's chain is %q", chain)
	}
}

// openMetricsSettings calls the parser, since only the appliance opens its settings.
func openMetricsSettings(f folder) {
	blob, err := os.ReadFile(f.path("settings-metrics.bin"))
	f.check(err)
	settings, err := appliance.ParseSettings(blob)
	f.check(err)
	if tokens := settings.Server.Tokens; len(tokens) != 1 || !tokens[0].Metrics {
		f.Errorf("want one metrics token, not %+v", tokens)
	}
}

func (f folder) get(url, token string) (status int, body string) {
	f.Helper()
	return f.request(http.MethodGet, url, token, nil)
}

func (f folder) request(method, url, token string, content []byte) (status int, body string) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, url, bytes.NewReader(content))
	f.check(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	f.check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	f.check(err)
	return response.StatusCode, string(data)
}
