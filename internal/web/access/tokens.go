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
	// Metrics marks a token that can read the metrics, and do nothing else.
	Metrics bool `yaml:"metrics,omitempty"`
}

// A Role is what a token is for. It names the token's folder.
type Role string

// The roles.
const (
	RoleClient  Role = "client"
	RoleAdmin   Role = "admin"
	RoleMetrics Role = "metrics"
)

var roles = []Role{RoleClient, RoleAdmin, RoleMetrics}

// Role returns what the token is for.
func (t Token) Role() Role {
	switch {
	case t.Metrics:
		return RoleMetrics
	case t.Admin:
		return RoleAdmin
	}
	return RoleClient
}

func (r Role) token(name string, hash transcript.Digest) Token {
	return Token{Name: name, Hash: hash, Admin: r == RoleAdmin, Metrics: r == RoleMetrics}
}

// NewToken returns a secret and its record. With no name, it makes one up.
func NewToken(name string, role Role) (secret string, t Token, err error) {
	secret = "argos_" + rand.Text()
	t = role.token(name, sha256.Sum256([]byte(secret)))
	if name == "" {
		t.Name = string(role) + "-" + t.Hash.String()[:8]
	}
	return secret, t, httpwire.CheckName(t.Name)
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

func (ts Tokens) dir(role Role) string { return filepath.Join(ts.StateDir, "tokens", string(role)) }

func (ts Tokens) path(t Token) string { return filepath.Join(ts.dir(t.Role()), t.Hash.String()) }

// Ever reports whether a token of this role has ever been set. It stays true
// when the last one is revoked, so that revoking never opens a server to all.
func (ts Tokens) Ever(role Role) bool {
	if slices.ContainsFunc(ts.Fixed, func(t Token) bool { return t.Role() == role }) {
		return true
	}
	if ts.StateDir == "" {
		return false
	}
	_, err := os.Stat(ts.dir(role))
	return !errors.Is(err, fs.ErrNotExist)
}

// Find returns the record of a secret.
func (ts Tokens) Find(secret string) (Token, bool) {
	hash := transcript.Digest(sha256.Sum256([]byte(secret)))
	if i := slices.IndexFunc(ts.Fixed, func(t Token) bool { return t.Hash == hash }); i >= 0 {
		return ts.Fixed[i], true
	}
	for _, role := range roles {
		if t, err := ts.read(hash, role); err == nil {
			return t, true
		}
	}
	return Token{}, false
}

func (ts Tokens) read(hash transcript.Digest, role Role) (Token, error) {
	if ts.StateDir == "" {
		return Token{}, fs.ErrNotExist
	}
	t := role.token("", hash)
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
	var all []Token
	for _, role := range roles {
		tokens, err := ts.listRole(role)
		if err != nil {
			return nil, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

func (ts Tokens) listRole(role Role) ([]Token, error) {
	entries, err := os.ReadDir(ts.dir(role))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	var all []Token
	for _, e := range entries {
		hash, err := transcript.ParseDigest(e.Name())
		if err != nil {
			continue // not a token's file
		}
		t, err := ts.read(hash, role)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

// Add stores a token. Its file is readable by all, inside a state folder that is
// not, so that root can add one for a server that runs as another user.
//
// It calls handOver, which gives the secret to its holder, once the file is written and
// before it takes effect. After any failure, who may use the server is as it was.
func (ts Tokens) Add(t Token, handOver func() error) error {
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
	return ts.install(t, data, handOver)
}

// install writes a token's file in a folder of its own, and then renames. A role's
// folder closes the server, so it must never appear without its first token.
func (ts Tokens) install(t Token, data []byte, handOver func() error) error {
	folder := ts.dir(t.Role())
	parent := filepath.Dir(folder)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	staging := filepath.Join(parent, ".new-"+rand.Text())
	if err := os.Mkdir(staging, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	staged := filepath.Join(staging, t.Hash.String())
	if err := atomicfile.WriteFile(staged, data, 0o644); err != nil {
		return err
	}
	if err := handOver(); err != nil {
		return err
	}

	if err := os.Rename(staging, folder); err == nil {
		return atomicfile.SyncDir(parent)
	}
	if err := os.Rename(staged, ts.path(t)); err != nil { // the role has a folder already
		return err
	}
	return atomicfile.SyncDir(folder)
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
