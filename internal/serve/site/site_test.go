//go:build linux

package site

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/web/config"
)

func TestTheMachinesTPMIsChosenIfItCanServe(t *testing.T) {
	working := swtpmtest.Start(t, swtpmtest.Options{}).Spec()
	if tpm, warnings := chooseTPM(working); tpm != working || len(warnings) > 0 {
		t.Errorf("chose %s, with the warnings %q", tpm, warnings)
	}

	absent := filepath.Join(t.TempDir(), "tpmrm0")
	tpm, warnings := chooseTPM(absent)
	if tpm != "simulator" || len(warnings) != 1 || !strings.Contains(warnings[0], absent) {
		t.Errorf("chose %s, with the warnings %q", tpm, warnings)
	}
}

func TestAddresses(t *testing.T) {
	machine, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	var c config.Config
	c.TLS.Cert = tlsCert
	for _, want := range []struct {
		listen, public, local string
		loopback              bool
	}{
		{"127.0.0.1:1", "127.0.0.1:1", "127.0.0.1:1", true},
		{"[::1]:1", "[::1]:1", "[::1]:1", true},
		{"localhost:1", "localhost:1", "localhost:1", true},
		{"192.0.2.7:1", "192.0.2.7:1", "192.0.2.7:1", false},
		{":1", machine + ":1", "127.0.0.1:1", false},
		{"[::]:1", machine + ":1", "127.0.0.1:1", false},
	} {
		a, err := parseAddress(want.listen)
		if err != nil {
			t.Fatal(err)
		}
		public, local := a.publicURL(c), a.localURL(c)
		if public != "https://"+want.public || local != "https://"+want.local || a.isLoopback() != want.loopback {
			t.Errorf("%s: got %s, %s and %t", want.listen, public, local, a.isLoopback())
		}
	}
	for _, listen := range []string{"8080", "host", "host:http", "host:65536", "a b:1", "https://host:1", "a/b:1"} {
		if _, err := parseAddress(listen); err == nil {
			t.Errorf("%q passes as an address", listen)
		}
	}
}

func TestOneCommandChangesASiteAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := claim(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if _, err := claim(dir); err == nil || !strings.Contains(err.Error(), "another command") {
		t.Errorf("the second command got %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(`{"version": 1, "datasets": [{"name": "a", "application": "pir", "source": "/a", "options": ["--key=k"]}]}`)
	f.Add(`{"version": 1, "datasets": [{"name": "../a"}]}`)
	f.Add(`{"version": 2}`)
	f.Fuzz(func(t *testing.T, text string) {
		datasets, err := parseManifest([]byte(text))
		if err != nil {
			return
		}
		for _, d := range datasets {
			if filepath.Dir(datasetFile(d.Name)) != datasetsDir {
				t.Errorf("the file of %q is outside the folder of datasets", d.Name)
			}
		}
		saved, _ := json.Marshal(manifest{Version: manifestVersion, Datasets: datasets})
		again, err := parseManifest(saved)
		resaved, _ := json.Marshal(manifest{Version: manifestVersion, Datasets: again})
		if err != nil || !reflect.DeepEqual(saved, resaved) {
			t.Errorf("%s is read back as %s: %v", saved, resaved, err)
		}
	})
}
