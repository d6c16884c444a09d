package appliance

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"
)

func seal(body string) []byte {
	sum := sha256.Sum256([]byte(settingsHeader + body))
	return append([]byte(settingsHeader+body), sum[:]...)
}

func TestSettingsSurviveOnlyIntact(t *testing.T) {
	want := &Settings{
		Network: Network{Address: netip.MustParsePrefix("192.0.2.7/24"), MTU: 1460},
		Server: Server{
			Listen: ":443",
			Key:    "key\n",
			Tokens: []Token{{Name: "a", Hash: "00", Admin: true}},
			Limits: []byte(`{"rate":5}`),
		},
	}
	blob, err := want.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := ParseSettings(blob); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for i := range blob {
		changed := bytes.Clone(blob)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, blob[:i]} {
			if _, err := ParseSettings(damaged); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

func TestSettingsHaveALimit(t *testing.T) {
	long := strings.Repeat("k", MaxSettingsSize)
	if _, err := (&Settings{Server: Server{Key: long}}).Marshal(); err == nil {
		t.Error("oversized settings were written")
	}
	if _, err := ParseSettings(seal(`{"server":{"key":"` + long + `"}}`)); err == nil {
		t.Error("oversized settings were read")
	}
}

func TestSettingsNameNoProgram(t *testing.T) {
	for _, body := range []string{
		`{"server":{"enclaves":{"x":{"program":"/init"}}}}`, `{"server":{"tpm":"simulator"}}`,
		`{"server":{"event-log":"/dev/tpm0"}}`, `{"strict":false}`,
	} {
		if _, err := ParseSettings(seal(body)); err == nil {
			t.Errorf("accepted %s", body)
		}
	}
}

func TestTheImagesEnclavesAreConfigured(t *testing.T) {
	enclaves, err := Enclaves(fstest.MapFS{"programs/score": {}, "programs/count": {}, "datasets/count": {}})
	if err != nil {
		t.Fatal(err)
	}
	files, err := Server{}.Files(nil, enclaves)
	const want = `"enclaves":{"count":{"program":"/programs/count","dataset":"/datasets/count"},` +
		`"score":{"program":"/programs/score"}}`
	if err != nil || !strings.Contains(string(files[ConfigFile]), want) {
		t.Errorf("got %s, %v", files[ConfigFile], err)
	}
}

// FuzzSettings checks that no settings add a field or a file to the configuration.
func FuzzSettings(f *testing.F) {
	f.Add(`{"network":{"address":"192.0.2.7/24"},` +
		`"server":{"cert":"../c","limits":{"rate":1},"tokens":[{"name":"a"}]}}`)
	f.Add(`{"server":{"nats":{"url":"nats://a","credentials":"/dev/tpm0","ca":"c","cert":"c","key":"k","shard":0}}}`)
	f.Add(`{"server":{"listen":"\",\"tpm\":\"x\nenclaves: {}","limits":"},\u0085tpm: x"}}`)
	fields := []string{"listen", "tls", "signed-policy", "event-log", "tokens", "limits", "log", "nats"}
	names := []string{
		ConfigFile, "cert.pem", "key.pem", "policy.signed", "event-log",
		"nats.creds", "nats-ca.pem", "nats-cert.pem", "nats-key.pem",
	}
	fileField := regexp.MustCompile(`"(?:cert|key|ca|credentials|signed-policy)":"([^"]+)"`)
	f.Fuzz(func(t *testing.T, body string) {
		settings, err := ParseSettings(seal(body))
		if err != nil {
			return
		}
		files, err := settings.Server.Files([]byte("log"), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range fileField.FindAllSubmatch(files[ConfigFile], -1) {
			if settings.Server.Limits == nil && files[string(path[1])] == nil {
				t.Errorf("the configuration names the outside file %q", path[1])
			}
		}
		var document map[string]any
		_ = yaml.Unmarshal(files[ConfigFile], &document) // the HTTP side may refuse it
		for field := range maps.Keys(document) {
			if !slices.Contains(fields, field) {
				t.Errorf("the field %q appeared", field)
			}
		}
		for name := range files {
			if !slices.Contains(names, name) {
				t.Errorf("the file %q appeared", name)
			}
		}
	})
}
