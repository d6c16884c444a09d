// Package access decides who may use a server, and how much. [Tokens.Find] checks a
// bearer token, [Rates.Allow] a request rate, [Budget.Take] what is in flight, and
// [Quota.Charge] a day's PSI items. A limit's error is a [wire.Refusal] that can be
// shown to the client.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// A Token is what a server knows of a bearer token. A token is 130 random bits,
// so its plain hash is enough and need not be kept secret.
type Token struct {
	Name  string            `yaml:"name"`
	Hash  transcript.Digest `yaml:"hash"`
	Admin bool              `yaml:"admin,omitempty"`
}

// NewToken returns a secret and its record. With no name, it makes one up.
func NewToken(name string, admin bool) (secret string, t Token, err error) {
	secret = "argos_" + rand.Text()
	t = Token{Name: name, Hash: sha256.Sum256([]byte(secret)), Admin: admin}
	if name == "" {
		t.Name = role(admin) + "-" + t.Hash.String()[:8]
	}
	return secret, t, httpwire.CheckName(t.Name)
}

func role(admin bool) string {
	if admin {
		return "admin"
	}
	return "client"
}

// Tokens are those of the configuration and those in a state folder, where each
// is a file tokens/ROLE/HASH. Files are read on use, so a change needs no restart.
type Tokens struct {
	Fixed    []Token
	StateDir string // or ""
}

const tokenFileVersion = 1

type tokenFile struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func (ts Tokens) dir(admin bool) string { return filepath.Join(ts.StateDir, "tokens", role(admin)) }

func (ts Tokens) path(t Token) string { return filepath.Join(ts.dir(t.Admin), t.Hash.String()) }

// InUse reports whether a token of this role has ever been set. It stays true
// when the last one is revoked, so that revoking never opens a server to all.
func (ts Tokens) InUse(admin bool) bool {
	if slices.ContainsFunc(ts.Fixed, func(t Token) bool { return t.Admin == admin }) {
		return true
	}
	if ts.StateDir == "" {
		return false
	}
	_, err := os.Stat(ts.dir(admin))
	return !errors.Is(err, fs.ErrNotExist)
}

// Find returns the record of a secret.
func (ts Tokens) Find(secret string) (Token, bool) {
	hash := transcript.Digest(sha256.Sum256([]byte(secret)))
	if i := slices.IndexFunc(ts.Fixed, func(t Token) bool { return t.Hash == hash }); i >= 0 {
		return ts.Fixed[i], true
	}
	for _, admin := range []bool{false, true} {
		if t, err := ts.read(hash, admin); err == nil {
			return t, true
		}
	}
	return Token{}, false
}

func (ts Tokens) read(hash transcript.Digest, admin bool) (Token, error) {
	if ts.StateDir == "" {
		return Token{}, fs.ErrNotExist
	}
	t := Token{Hash: hash, Admin: admin}
	data, err := os.ReadFile(ts.path(t))
	if err != nil {
		return Token{}, err
	}
	var f tokenFile
	if err := json.Unmarshal(data, &f); err != nil || f.Version != tokenFileVersion {
		return Token{}, fmt.Errorf("%s is damaged, or from a later release", ts.path(t))
	}
	t.Name = f.Name
	return t, nil
}

// List returns the tokens in the state folder.
func (ts Tokens) List() ([]Token, error) {
	clients, err := ts.listRole(false)
	if err != nil {
		return nil, err
	}
	admins, err := ts.listRole(true)
	if err != nil {
		return nil, err
	}
	return append(clients, admins...), nil
}

func (ts Tokens) listRole(admin bool) ([]Token, error) {
	entries, err := os.ReadDir(ts.dir(admin))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	var all []Token
	for _, e := range entries {
		hash, err := transcript.ParseDigest(e.Name())
		if err != nil {
			continue // not a token's file
		}
		t, err := ts.read(hash, admin)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

// Add stores a token. Its file is readable by all, inside a state folder that is
// not, so that root can add one for a server that runs as another user.
func (ts Tokens) Add(t Token) error {
	all, err := ts.List()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(other Token) bool { return other.Name == t.Name }) {
		return fmt.Errorf("a token named %s exists already: revoke it first, or pick another name", t.Name)
	}

	data, err := json.Marshal(tokenFile{
		Version: tokenFileVersion,
		Name:    t.Name,
		Created: time.Now().UTC().Truncate(time.Second),
	})

	if err != nil {
		return err
	}
	if err := os.MkdirAll(ts.StateDir, 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(ts.dir(t.Admin), 0o755); err != nil {
		return err
	}
	return atomicfile.WriteFile(ts.path(t), data, 0o644)
}

// Revoke removes the named token from the state folder.
func (ts Tokens) Revoke(name string) error {
	all, err := ts.List()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(t Token) bool { return t.Name == name })
	if i < 0 {
		return fmt.Errorf("%s has no token named %q", ts.StateDir, name)
	}
	return os.Remove(ts.path(all[i]))
}
