package connection

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

const refreshTimeout = 10 * time.Second

// A Follower holds the newest policy seen from one auditor. It is safe for
// concurrent use, and processes may share its folder.
type Follower struct {
	auditor string
	home    string // or "" for memory alone

	changing sync.Mutex
	policy   atomic.Pointer[verifier.Policy]
}

// Follow starts from a policy that the auditor has signed, or from nil.
func Follow(auditor, home string, known *verifier.Policy) *Follower {
	f := &Follower{auditor: auditor, home: home}
	f.policy.Store(known)
	return f
}

// Policy returns the newest policy so far, which may have expired.
func (f *Follower) Policy() *verifier.Policy { return f.policy.Load() }

// Fetch takes up the server's policy. It fails unless that is the auditor's,
// unexpired, and no older than any seen.
func (f *Follower) Fetch(ctx context.Context, server *transport.Client, now time.Time) error {
	signed, err := server.Policy(ctx)
	if err != nil {
		return err
	}
	if err := f.adopt(signed); err != nil {
		return err
	}
	return checkExpiry(f.Policy(), now)
}

// Refresh is [Follower.Fetch] for a follower that has a policy. Call it before an
// exchange, and never because one has failed. A server can withhold a new policy
// anyway, so a failure matters only once the present one has expired.
func (f *Follower) Refresh(ctx context.Context, server *transport.Client, now time.Time) error {
	f.catchUp()
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	err := f.Fetch(ctx, server, now)

	expired := checkExpiry(f.Policy(), now)
	if expired == nil || errors.Is(err, transport.ErrNoPolicy) {
		return expired
	}
	return err
}

func checkExpiry(policy *verifier.Policy, now time.Time) error {
	if now.Before(policy.Expires()) {
		return nil
	}
	return fmt.Errorf(
		"%w: %w: the policy expired on %s, and the server has no newer one; its auditor must sign it again",
		verifier.ErrFailed, verifier.ErrExpired, policy.Expires().Format(time.RFC3339))
}

// catchUp takes up a newer policy that another process has saved.
func (f *Follower) catchUp() {
	f.changing.Lock()
	defer f.changing.Unlock()
	saved, _ := f.saved() // a damaged file says nothing newer
	if saved != nil && saved.Serial() > f.Policy().Serial() {
		f.policy.Store(saved)
	}
}

// adopt checks a signed policy, saves it and makes it f's. It does so even for
// an expired one, because that supersedes older ones.
func (f *Follower) adopt(signed []byte) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	offered, err := f.open(signed)
	if err != nil {
		return err
	}
	if err := checkSuccession(f.Policy(), offered); err != nil {
		return err
	}
	err = f.save(offered)
	if !errors.Is(err, verifier.ErrFailed) { // a folder that cannot be written must not hold back a revocation
		f.policy.Store(offered)
	}
	return err
}

// open returns the present policy for its own text, and so keeps what that has cached.
func (f *Follower) open(signed []byte) (*verifier.Policy, error) {
	if present := f.Policy(); present != nil && bytes.Equal(signed, present.Bytes()) {
		return present, nil
	}
	return verifier.OpenPolicy(signed, f.auditor)
}

// checkSuccession refuses an older policy, or a twin. seen may be nil.
func checkSuccession(seen, offered *verifier.Policy) error {
	switch {
	case seen == nil || offered.Serial() > seen.Serial():
		return nil
	case offered.Serial() < seen.Serial():
		return fmt.Errorf("%w: %w: the server offers serial %d, older than serial %d, which this client has seen",
			verifier.ErrFailed, verifier.ErrPolicy, offered.Serial(), seen.Serial())
	case !bytes.Equal(offered.Bytes(), seen.Bytes()):
		return fmt.Errorf("%w: %w: the server offers a second, different policy with serial %d",
			verifier.ErrFailed, verifier.ErrPolicy, offered.Serial())
	}
	return nil
}

func (f *Follower) path() string {
	return filepath.Join(f.home, "policies.v1", fmt.Sprintf("%x", sha256.Sum256([]byte(f.auditor))))
}

// saved returns the policy in the folder, or nil.
func (f *Follower) saved() (*verifier.Policy, error) {
	if f.home == "" {
		return nil, nil
	}
	signed, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	policy, err := f.open(signed)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: remove it and connect again", f.path())
	}
	return policy, nil
}

// save keeps a policy that is newer than the folder's, and refuses an older one or a twin.
func (f *Follower) save(offered *verifier.Policy) error {
	if f.home == "" {
		return nil
	}
	dir := filepath.Dir(f.path())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.WaitDir(dir)
	if err != nil {
		return err
	}
	defer lock.Close()

	seen, err := f.saved()
	if err != nil {
		return err
	}
	if err := checkSuccession(seen, offered); err != nil {
		return err
	}
	if seen != nil && seen.Serial() == offered.Serial() {
		return nil
	}
	return atomicfile.WriteFile(f.path(), offered.Bytes(), 0o600)
}
