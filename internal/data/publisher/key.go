// Package publisher keeps the files of someone who signs: the key, which
// auditors use too, and the record of what it has published.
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
	if _, err := note.NewSigner(private); err != nil || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return nil, fmt.Errorf("%q cannot name a key: use no spaces and no +", name)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists, and a key is never overwritten: choose another name", path)
	} else if err != nil {
		return nil, err
	}
	_, err = f.WriteString(private + "\n")
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		os.Remove(path)
		return nil, err
	}
	return LoadKey(path)
}

// LoadKey reads a file that [CreateKey] wrote.
func LoadKey(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	private := strings.TrimSpace(string(data))
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, fmt.Errorf("%s is not a private key: argos key create makes one", path)
	}
	// The form is PRIVATE+KEY+name+hash+base64(algorithm, seed), and NewSigner
	// has checked it.
	seed, _ := base64.StdEncoding.DecodeString(strings.SplitN(private, "+", 5)[4])
	public, err := note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(seed[1:]).Public().(ed25519.PublicKey))
	return &Key{signer, public, path}, err
}
