// Package connection keeps a client's server and its auditor's signed policy,
// whose serial number never goes down. A [Follower] takes up newer policies.
// [Connection.Save] and [Load] keep the command line's server. They use these
// files of the client's folder:
//
//	connection.json      the server's URL and the auditor's public key
//	credentials.v1/HASH  an invitation's certificate or token, under its SHA-256
//	policies.v1/HASH     the newest signed policy seen from the key with that SHA-256
//
// Policies outlast the connection, so connecting elsewhere and back again does
// not bring an older serial number back.
package connection

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/verifier"
)

const version = 1

// ErrNoServer means that no server was given, and none is saved.
var ErrNoServer = errors.New("no server is set")

// A Connection is a server, and the auditor whose policy judges it.
type Connection struct {
	Version int    `json:"version"`
	Server  string `json:"server"`
	Auditor string `json:"auditor"`
	// CA is the file of certificates that the server's TLS is checked against, if any.
	CA string `json:"ca,omitempty"`
	// TokenFile is the path of the bearer token for this server, if any.
	TokenFile string           `json:"token_file,omitempty"`
	Policy    *verifier.Policy `json:"-"`
}

// OwnPolicy returns where the auditor's commands keep a policy when no other
// is named. Clients use it when they have no connection.
func OwnPolicy(home string) string { return filepath.Join(home, "policy.yaml") }

func savedPath(home string) string { return filepath.Join(home, "connection.json") }

// Load returns the saved connection, or an error that wraps [fs.ErrNotExist].
func Load(home string) (*Connection, error) {
	data, err := os.ReadFile(savedPath(home))
	if err != nil {
		return nil, err
	}
	c := new(Connection)
	if json.Unmarshal(data, c) != nil || c.Version != version {
		return nil, fmt.Errorf("%s is damaged or from a newer release: run `argos connect` again", savedPath(home))
	}
	c.Policy, err = Follow(c.Auditor, home, nil).saved()
	if err != nil {
		return c, err
	}
	if c.Policy == nil {
		return c, errors.New("the saved policy is gone: run `argos connect` again")
	}
	return c, nil
}

// Save replaces the saved connection, once a [Follower] has saved its auditor's
// policy. Its paths are made absolute, for use from any folder.
func (c Connection) Save(home string) error {
	c.Version = version
	for _, path := range []*string{&c.CA, &c.TokenFile} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return err
		}
		*path = absolute
	}
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(savedPath(home), append(data, '\n'), 0o600)
}

// SaveCredential gives a certificate or a token a file, and returns its path. The name
// follows from the content, so a crash cannot leave one server with another's token.
func SaveCredential(home, text string) (string, error) {
	dir := filepath.Join(home, "credentials.v1")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	return path, atomicfile.WriteFile(path, []byte(text), 0o600)
}

// Resolve fills in the Server, CA and TokenFile that given lacks, from the
// connection saved in home. The saved files go only with the saved server, so
// that no other server is sent its token.
func Resolve(home string, given Connection) (*Connection, error) {
	// A connection whose policy is damaged or gone still names its server.
	saved, err := Load(home)
	if saved != nil && (given.Server == "" || given.Server == saved.Server) {
		given.Server = saved.Server
		given.CA = cmp.Or(given.CA, saved.CA)
		given.TokenFile = cmp.Or(given.TokenFile, saved.TokenFile)
		return &given, nil
	}

	switch {
	case given.Server != "":
		return &given, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNoServer
	}
	return nil, err
}
