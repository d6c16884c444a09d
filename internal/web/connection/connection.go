// Package connection keeps a client's server and its auditor's signed policy,
// whose serial number never goes down. [Connection.Connect] saves them, [Load]
// reads them back, and [Connection.Refresh] takes up a newer policy. They lie in
// the client's folder:
//
//	connection.json      the server's URL and the auditor's public key
//	policies.v1/HASH     the newest signed policy seen from the key with that SHA-256
//
// Policies outlast the connection, so connecting elsewhere and back again does
// not bring an older serial number back.
package connection

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

const (
	version        = 1
	refreshTimeout = 10 * time.Second
)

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

	home string
}

// OwnPolicy returns where the auditor's commands keep a policy when no other
// is named. Clients use it when they have no connection.
func OwnPolicy(home string) string { return filepath.Join(home, "policy.yaml") }

func (c *Connection) path() string { return filepath.Join(c.home, "connection.json") }

func (c *Connection) policyPath() string {
	return filepath.Join(c.home, "policies.v1", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Auditor))))
}

// Load returns the saved connection, or an error that wraps [fs.ErrNotExist].
func Load(home string) (*Connection, error) {
	c := &Connection{home: home}
	data, err := os.ReadFile(c.path())
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, c) != nil || c.Version != version {
		return nil, fmt.Errorf("%s is damaged or from a newer release: run `argos connect` again", c.path())
	}
	c.Policy, err = c.saved()
	if err != nil {
		return c, err
	}
	if c.Policy == nil {
		return c, errors.New("the saved policy is gone: run `argos connect` again")
	}
	return c, nil
}

// saved returns the auditor's newest policy so far, or nil.
func (c *Connection) saved() (*verifier.Policy, error) {
	data, err := os.ReadFile(c.policyPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	policy, err := verifier.OpenPolicy(data, c.Auditor)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: remove it and run `argos connect` again", c.policyPath())
	}
	return policy, nil
}

// Connect fetches and checks the server's signed policy, and saves it and the
// connection. When it fails, what was saved before stays.
func (c *Connection) Connect(ctx context.Context, home string, server *transport.Client, now time.Time) error {
	c.Version = version
	c.home = home
	if err := c.fetch(ctx, server, now); err != nil {
		return err
	}
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(c.path(), append(data, '\n'), 0o600)
}

// Refresh takes up the server's policy if it is newer. Call it before an
// exchange, and never because one has failed. A server can withhold a new
// policy anyway, so a failure matters only once the saved one has expired.
func (c *Connection) Refresh(ctx context.Context, server *transport.Client, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	err := c.fetch(ctx, server, now)
	if err == nil || now.Before(c.Policy.Expires()) {
		return nil
	}
	if wire.CodeOf(err) == wire.NotFound {
		return expired(c.Policy)
	}
	return err
}

func expired(policy *verifier.Policy) error {
	return fmt.Errorf(
		"%w: %w: the policy expired on %s, and the server has no newer one; its auditor must sign it again",
		verifier.ErrFailed, verifier.ErrExpired, policy.Expires().Format(time.RFC3339))
}

func (c *Connection) fetch(ctx context.Context, server *transport.Client, now time.Time) error {
	data, err := server.Policy(ctx)
	if err != nil {
		return err
	}
	if c.Policy == nil || !bytes.Equal(data, c.Policy.Bytes()) {
		if err := c.adopt(data); err != nil {
			return err
		}
	}
	if !now.Before(c.Policy.Expires()) {
		return expired(c.Policy)
	}
	return nil
}

// adopt checks a signed policy, saves it and makes it c's. It does so even for
// an expired one, because that supersedes older ones.
func (c *Connection) adopt(signed []byte) error {
	offered, err := verifier.OpenPolicy(signed, c.Auditor)
	if err != nil {
		return err
	}
	if err := c.save(offered); err != nil {
		// A folder that cannot be written must not hold back a revocation.
		if c.Policy != nil && offered.Serial() > c.Policy.Serial() && !errors.Is(err, verifier.ErrFailed) {
			c.Policy = offered
		}
		return err
	}
	c.Policy = offered
	return nil
}

// save keeps a policy that is newer than any seen, and refuses an older one or a twin.
func (c *Connection) save(offered *verifier.Policy) error {
	dir := filepath.Dir(c.policyPath())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.WaitDir(dir)
	if err != nil {
		return err
	}
	defer lock.Close()

	seen, err := c.saved()
	if err != nil {
		return err
	}
	switch {
	case seen == nil || offered.Serial() > seen.Serial():
		return atomicfile.WriteFile(c.policyPath(), offered.Bytes(), 0o600)
	case offered.Serial() < seen.Serial():
		return fmt.Errorf("%w: %w: the server offers serial %d, older than serial %d, which this client has seen",
			verifier.ErrFailed, verifier.ErrPolicy, offered.Serial(), seen.Serial())
	case !bytes.Equal(offered.Bytes(), seen.Bytes()):
		return fmt.Errorf("%w: %w: the server offers a second, different policy with serial %d",
			verifier.ErrFailed, verifier.ErrPolicy, offered.Serial())
	}
	return nil
}
