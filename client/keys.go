package client

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/argos/argos/transcript"
)

// Seed returns a secret from which to derive the keys of one parameter set. It
// is the same from run to run, and differs between sets of trust anchors,
// levels, applications and parameter sets, so a weakly trusted server never
// meets a key that was used with a stronger one.
func (t *Target) Seed(parameters string) [32]byte {
	anchors := t.run.offer.policy.Anchors()
	return t.run.keys.derive("argos/v1/client/seed", string(anchors[:]), t.statement.Application, parameters)
}

// UseKeys makes sure that the enclave holds a set of evaluation keys, and returns
// the [transcript.KeysDigest] by which a query names them. Call it before
// [Target.Open].
//
// The keys go up as an exchange of their own, with one call for each message
// from generate: the first time, and again whenever the enclave has dropped
// them. For one name, generate must always give keys for the same secret, by
// deriving them from [Target.Seed].
func (t *Target) UseKeys(
	ctx context.Context, name string, generate func() ([][]byte, error),
) (transcript.Digest, error) {
	r := t.run
	anchors := r.offer.policy.Anchors()
	id := r.keys.derive("argos/v1/client/upload",
		string(anchors[:]), t.statement.Application, t.statement.Scheme, r.offer.service, name)

	// A fleet passes one upload on to every shard, so they take turns here and
	// only the first sends. Once a shard has lacked the keys, each gets its own.
	r.uploading.Lock()
	defer r.uploading.Unlock()
	if digest, ok := r.keys.uploaded(id); ok && !r.keysMissing {
		t.keys = digest
		return digest, nil
	}

	messages, err := generate()
	if err != nil {
		return transcript.Digest{}, err
	}
	digest, err := t.upload(ctx, messages)
	if err != nil {
		return transcript.Digest{}, err
	}
	r.keys.remember(id, digest)
	t.keys = digest
	return digest, nil
}

func (t *Target) upload(ctx context.Context, messages [][]byte) (transcript.Digest, error) {
	if len(messages) == 0 {
		return transcript.Digest{}, errors.New("there are no evaluation keys to upload")
	}
	digests := make([]transcript.Digest, len(messages))
	for i, m := range messages {
		digests[i] = sha256.Sum256(m)
	}

	x := t.Open()
	x.keys = transcript.KeysDigest(digests)
	x.upload = true
	last := len(messages) - 1
	for _, m := range messages[:last] {
		if _, err := x.Call(ctx, m); err != nil {
			return transcript.Digest{}, err
		}
	}
	_, err := x.Finish(ctx, messages[last])
	return x.keys, err
}

const (
	maxUploads = 1024           // in memory
	uploadTTL  = 24 * time.Hour // on disk
)

// A keyring is a secret, and a record of the keys that were uploaded under it.
// Losing an entry costs one upload, so errors in keeping them are ignored.
type keyring struct {
	secret  [32]byte
	dir     string // of the record, or "" for memory alone
	uploads *lru.Cache[transcript.Digest, transcript.Digest]
}

// derive returns a secret for one use. Each part follows its length, so no two
// lists of parts give the same input.
func (k *keyring) derive(parts ...string) [32]byte {
	mac := hmac.New(sha256.New, k.secret[:])
	for _, p := range parts {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(p))))
		mac.Write([]byte(p))
	}
	return [32]byte(mac.Sum(nil))
}

func (k *keyring) uploaded(id transcript.Digest) (transcript.Digest, bool) {
	if digest, ok := k.uploads.Get(id); ok {
		return digest, true
	}
	if k.dir == "" {
		return transcript.Digest{}, false
	}
	text, _ := os.ReadFile(filepath.Join(k.dir, id.String()))
	digest, err := transcript.ParseDigest(string(text))
	return digest, err == nil
}

func (k *keyring) remember(id, digest transcript.Digest) {
	k.uploads.Add(id, digest)
	if k.dir == "" {
		return
	}
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return
	}
	k.removeExpired()
	_ = os.WriteFile(filepath.Join(k.dir, id.String()), []byte(digest.String()), 0o600)
}

func (k *keyring) removeExpired() {
	entries, _ := os.ReadDir(k.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > uploadTTL {
			_ = os.Remove(filepath.Join(k.dir, entry.Name()))
		}
	}
}
