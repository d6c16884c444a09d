//go:build linux

package api_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/api"
	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

func TestAMountedServerAnswers(t *testing.T) {
	t.Parallel()
	records := filepath.Join(t.TempDir(), "records")
	if err := os.WriteFile(records, []byte("abcd"), 0o600); err != nil {
		t.Fatal(err)
	}
	built := records + ".argos"
	testenv.Run(t, nil, "dataset", "build", "pir", records, "--record-size", "2", "-o", built).Must(t)

	server, err := api.Start(t.Context(), api.Options{
		TPM:      swtpmtest.Start(t, swtpmtest.Options{}).Spec(),
		Datasets: map[string]string{"records": built},
		Programs: testenv.Bin(t),
		Log:      slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Shutdown(context.Background())

	standard := http.NewServeMux()
	standard.Handle("/argos/", http.StripPrefix("/argos", server))
	withChi := chi.NewRouter()
	withChi.Mount("/argos", server)
	for name, router := range map[string]http.Handler{"net/http": standard, "chi": withChi} {
		t.Run(name, func(t *testing.T) {
			front := httptest.NewServer(router)
			defer front.Close()
			askMounted(t, front.URL+"/argos", testenv.Commitment(t, built))

			answer := httptest.NewRecorder()
			router.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/argos/v1/status", nil))
			if allowed := answer.Header().Get("Allow"); allowed != http.MethodGet {
				t.Errorf("the wrong method gave status %d, and allows %q", answer.Code, allowed)
			}
		})
	}
}

func askMounted(t *testing.T, url string, commitment transcript.Digest) {
	references := local.ProgramsIn(testenv.Bin(t))
	references.Datasets = map[string]transcript.Digest{"records": commitment}
	text, err := references.Enrol(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	c, err := client.New(url, policy)
	if err != nil {
		t.Fatal(err)
	}

	answer, err := pir.GetIndex(t.Context(), c, "records", 1)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(answer.Records[0]); got != "cd" {
		t.Errorf("record 1 is %q", got)
	}
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]api.Options{
		"argos-monitor": {Programs: t.TempDir()},
		"absent.yaml":   {ConfigFile: "absent.yaml"},
		"absent.argos":  {Programs: testenv.Bin(t), Datasets: map[string]string{"a": "absent.argos"}},
	} {
		options.Log = slog.New(slog.DiscardHandler)
		if _, err := api.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
