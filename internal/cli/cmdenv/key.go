package cmdenv

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/data/publication"
)

// maxKeyFileSize bounds a file that holds a public key.
const maxKeyFileSize = 4096

// PublicKey reads a public key that is given as text, or in a file.
func PublicKey(cmd *cobra.Command, keyOrPath string) (string, error) {
	_, notKey := publication.ParseKey(keyOrPath)
	if notKey == nil {
		return strings.TrimSpace(keyOrPath), nil
	}
	if _, err := os.Stat(keyOrPath); err != nil {
		return "", notKey
	}

	data, err := ReadFile(cmd, keyOrPath, maxKeyFileSize)
	if err != nil {
		return "", err
	}
	key := string(textfile.Decode(data))
	if _, err := publication.ParseKey(key); err != nil {
		return "", err
	}
	return strings.TrimSpace(key), nil
}
