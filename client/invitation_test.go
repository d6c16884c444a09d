package client_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/policytest"
)

// invitationText has more members after those that are needed.
func invitationText(auditor, more string) string {
	const members = `"format": "argos-invitation/1", "server": "https://argos.example", "auditor": %q`
	return "{" + fmt.Sprintf(members, auditor) + more + "}"
}

func TestAnInvitationIsSavedPrivately(t *testing.T) {
	key := policytest.NewKey().Public
	path := filepath.Join(t.TempDir(), "invitation.json")
	given := client.Invitation{Server: "https://argos.example", Auditor: key + "\n", Token: "secret\r\n"}
	if err := given.Save(path); err != nil {
		t.Fatal(err)
	}
	got, err := client.LoadInvitation(path)
	if want := (client.Invitation{Server: given.Server, Auditor: key, Token: "secret"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if mode := policytest.Must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
		t.Errorf("its mode is %v", mode)
	}
}

func TestAnInvitationAsEditorsSaveIt(t *testing.T) {
	key := policytest.NewKey().Public
	clean := invitationText(key, "")
	utf16 := policytest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))
	for _, text := range []string{
		clean, utf16, "\ufeff" + clean, strings.ReplaceAll(clean, ", ", ",\r\n") + "\r\n",
		invitationText(key, `, "token": null, "certificate": ""`),
	} {
		got, err := client.ReadInvitation(strings.NewReader(text))
		if err != nil || got != (client.Invitation{Server: "https://argos.example", Auditor: key}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestABadInvitationNamesItsFault(t *testing.T) {
	key := policytest.NewKey().Public
	second := fmt.Sprintf("%q", policytest.NewKey().Public)
	clean := invitationText(key, "")
	for text, want := range map[string]string{
		"":                                    "not an invitation",
		"[]":                                  "not an invitation",
		"null":                                "not an invitation",
		`{"format": "argos-receipt/1"}`:       "not an invitation",
		clean + "\n" + clean:                  "line 2",
		clean + strings.Repeat(" ", 1<<20):    "over 1 MiB",
		strings.Replace(clean, "/1", "/2", 1): `format "argos-invitation/2"`,
		strings.Replace(clean, "https", "ftp", 1):   "not a server URL",
		invitationText("", ""):                      "auditor: this is not a public key",
		invitationText(key, `, "auditor": `+second): `repeated member, "auditor"`,
		invitationText(key, `, "Auditor": `+second): `member, "Auditor"`,
		invitationText(key, `, "token": 7`):         `"token" is not a string`,
		invitationText(key, `, "token": "a\r\nb"`):  "token: not one token",
		invitationText(key, `, "certificate": "a"`): "no PEM certificate",
	} {
		_, err := client.ReadInvitation(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzInvitation(f *testing.F) {
	f.Add([]byte(invitationText(policytest.NewKey().Public, `, "token": "secret"`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := client.ReadInvitation(bytes.NewReader(data))
		if err != nil || read.Certificate != "" {
			return
		}
		again, err := client.ReadInvitation(bytes.NewReader(policytest.Must(json.Marshal(read))))
		if err != nil || again != read {
			t.Errorf("read %+v, and then %+v, %v", read, again, err)
		}
	})
}
