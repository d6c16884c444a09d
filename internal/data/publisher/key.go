// Package publisher keeps the files of someone who signs: the key, which
// auditors use too, and the record of what it has published. Call [CreateKey] or
// [LoadKey], and then [Key.Publish], which signs no version twice.
package publisher

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/base/textfile"
)

// A Key is an Ed25519 signing key, stored in the text form of package note.
type Key struct {
	note.Signer
	// Public is the text that others pin.
	Public string

	path string
}

// CreateKey writes a new key that only its owner can read. It never replaces a file.
func CreateKey(path, name string) (*Key, error) {
	private, _, err := note.GenerateKey(rand.Reader, name)
	if err != nil {
		return nil, err
	}
	hasControl := strings.ContainsFunc(name, func(r rune) bool { return r < ' ' })
	if _, err := note.NewSigner(private); err != nil || hasControl {
		return nil, fmt.Errorf("%q cannot name a key: use no spaces and no +", name)
	}

	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists, and a key is never overwritten: choose another name", path)
	}
	if err != nil {
		return nil, err
	}
	if err := writeAndClose(f, private+"\n"); err != nil {
		os.Remove(path)
		return nil, err
	}
	return LoadKey(path)
}

func writeAndClose(f *os.File, text string) error {
	defer f.Close()
	if _, err := f.WriteString(text); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}

// LoadKey reads a file that [CreateKey] wrote, even after an editor has saved it again.
func LoadKey(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	private := strings.TrimSpace(string(textfile.Decode(data)))
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, fmt.Errorf("%s is not a private key: argos key create makes one", path)
	}
	public, err := note.NewEd25519VerifierKey(signer.Name(), publicKey(private))
	if err != nil {
		return nil, err
	}
	return &Key{Signer: signer, Public: public, path: path}, nil
}

// publicKey is given a key that [note.NewSigner] has accepted, so its form is
// PRIVATE+KEY+name+hash+base64(algorithm, seed).
func publicKey(private string) ed25519.PublicKey {
	fields := strings.SplitN(private, "+", 5)
	decoded, _ := base64.StdEncoding.DecodeString(fields[4])
	seed := decoded[1:]
	return ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)
}
