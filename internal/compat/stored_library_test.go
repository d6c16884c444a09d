//go:build linux

package compat

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
)

// The invitation names the auditor of v1, whose policy a stand-in for its server hands out.
func TestAStoredInvitationOpens(t *testing.T) {
	t.Parallel()
	const path = "testdata/v2/invitation.json"
	f := folder{t, "testdata"}
	invitation, err := client.LoadInvitation(path)
	f.check(err)
	stored, err := os.ReadFile(path)
	f.check(err)
	written, err := invitation.MarshalJSON()
	f.check(err)
	if !bytes.Equal(written, bytes.TrimSpace(stored)) {
		t.Errorf("it is written back as:\n%s", written)
	}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/policy", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, "testdata/v1/policy.signed")
	})
	routes.HandleFunc("GET /v1/services", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer argos_RECORDEDRECORDEDRECORDED22" {
			_, _ = w.Write([]byte("{}"))
		}
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	testenv.Run(t, nil, "connect", path, "--server", server.URL).Must(t)
}
