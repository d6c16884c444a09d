package publisher

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	key, err := CreateKey(path, "me")
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	line := strings.TrimSpace(string(data))
	wide := "\xff\xfe" + strings.Join(strings.Split(line+"\r\n", ""), "\x00") + "\x00"
	for _, saved := range []string{line, line + "\r\n\r\n", "\ufeff" + line + "\n", wide} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if again, err := LoadKey(path); err != nil || again.Public != key.Public {
			t.Errorf("%.20q: %v", saved, err)
		}
	}
}
