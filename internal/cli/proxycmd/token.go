package proxycmd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/tokenfile"
)

const minToken = 16

// tokenPath returns the chosen file, or else one in the client's folder, which it creates.
func tokenPath(chosen string) (string, error) {
	if chosen != "" {
		return chosen, nil
	}
	home, err := cmdenv.Home()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	return filepath.Join(home, "proxy.token"), nil
}

// loadToken reads the token, or makes one if its file is absent.
func loadToken(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createToken(path)
	}
	if err != nil {
		return "", err
	}
	defer file.Close()

	token, err := tokenfile.Read(file)
	if err != nil && !errors.Is(err, tokenfile.ErrMalformed) {
		return "", err
	}
	if err != nil || len(token) < minToken {
		return "", fmt.Errorf(
			"%s must hold one token of at least %d visible ASCII characters; delete it to get a new one",
			path, minToken)
	}
	return token, nil
}

func createToken(path string) (string, error) {
	token := rand.Text()
	if err := atomicfile.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
		return "", err
	}
	return token, nil
}

// exposed reports whether a file's mode lets other users in. Windows has no such modes.
func exposed(path string) bool {
	if runtime.GOOS == "windows" {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o066 != 0
}
