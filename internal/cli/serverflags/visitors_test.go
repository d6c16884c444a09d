package serverflags

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/web/config"
)

func loadVisitors(t *testing.T, args ...string) (config.Visitors, error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := Add(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Load()
	return c.Visitors, err
}

func TestListsRepeatAndReplaceTheFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "argos.yaml")
	text := "allow-origins: [https://file.example]\npublic: [old]\ntrusted-proxies: [10.0.0.1]\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ARGOS_TRUSTED_PROXY", "10.0.0.0/8, ::1")

	got, err := loadVisitors(t, "--config", path, "--public", "a,b", "--public", "c")
	want := config.Visitors{
		AllowOrigins:   []string{"https://file.example"},
		Public:         []string{"a", "b", "c"},
		TrustedProxies: []string{"10.0.0.0/8", "::1"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakenVisitorsAreNamed(t *testing.T) {
	for flag, want := range map[string]string{
		"--allow-origin=app.example":              "not an origin",
		"--allow-origin=localhost:3000":           "not an origin",
		"--allow-origin=https://app.example/page": "not an origin",
		"--allow-origin=https://*.example":        "not an origin",
		"--allow-origin=null":                     "not an origin",
		"--public=staff=staff.argos":              "a public dataset",
		"--trusted-proxy=proxy.example":           "not a trusted proxy",
	} {
		if _, err := loadVisitors(t, flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
