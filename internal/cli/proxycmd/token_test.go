package proxycmd

import (
	"os"
	"path/filepath"
	"testing"
)

func TestATokenThatOthersCanReadIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	if _, err := loadToken(path); err != nil {
		t.Fatal(err)
	}
	if exposed(path) {
		t.Fatal("a new token is exposed")
	}

	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if !exposed(path) {
		t.Error("mode 644 passes")
	}
}
