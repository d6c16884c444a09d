package dataset

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/internal/web/upload"
)

const defaultLifetime = 48 * time.Hour

// A Publisher changes the datasets of a running server or fleet. It is safe for
// concurrent use. A refusal wraps [client.ErrUnavailable], and its reason if it has one.
type Publisher struct{ server *transport.Client }

// NewPublisher uses the invitation's Server and Certificate, and an admin's token in
// place of a client's. The token is never sent unencrypted off the machine.
func NewPublisher(invitation client.Invitation, adminToken string) (*Publisher, error) {
	server, err := transport.Open(invitation.Server, adminToken, invitation.Certificate)
	if err != nil {
		return nil, err
	}
	return &Publisher{server}, nil
}

// PublishOptions say how to publish. The zero value sends the signature that [Key.Sign]
// left beside the file, if there is one.
type PublishOptions struct {
	// Key, if set, signs the file as the next version, for Lifetime or else 48 hours.
	// Publish the same file again before then, to extend its life.
	Key      *Key
	Lifetime time.Duration
	// Shards is how many parts a fleet makes. The default is as many as before.
	Shards int
	// Full sends the whole file even if less would do. A PSI server then draws a new OPRF key.
	Full bool
}

// Published describes a version that a server has taken.
type Published struct {
	Version
	// Sent is the bytes of data that were sent: none if only the signature was new.
	Sent int64
	// Delta says that they were the difference from the version before.
	Delta bool
}

// Publish has the server switch name to the dataset at path, without a failed query. It
// sends as little as will do, and returns once the version is stored and served.
func (p *Publisher) Publish(ctx context.Context, name, path string, o PublishOptions) (*Published, error) {
	lifetime := cmp.Or(o.Lifetime, defaultLifetime)
	if err := checkLifetime(lifetime); err != nil {
		return nil, err
	}
	if o.Shards < 0 || o.Shards > dataset.MaxShards {
		return nil, fmt.Errorf("a dataset has from 1 to %d shards, not %d", dataset.MaxShards, o.Shards)
	}

	job := &upload.Job{Server: p.server, Name: name, Path: path, Full: o.Full, Shards: uint32(o.Shards)}
	if o.Key != nil {
		o.Key.signing.Lock()
		defer o.Key.signing.Unlock()
		job.Key = o.Key.key
		job.Expires = lifetime.String()
	}
	done, err := job.Publish(ctx)
	if err != nil {
		return nil, err
	}
	return &Published{
		Version: versionOf(done.Commitment, done.Signed),
		Sent:    done.Bytes,
		Delta:   done.Mode == httpwire.ModeDelta,
	}, nil
}

// Remove has the server stop serving a published dataset, and delete its copy.
func (p *Publisher) Remove(ctx context.Context, name string) error {
	return p.server.Unpublish(ctx, name)
}
