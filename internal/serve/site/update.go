package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/internal/web/upload"
	"github.com/argos/argos/transcript"
)

// ErrNotServed means that the server has another version of a dataset than the site's file.
var ErrNotServed = errors.New("the server does not serve the site's version")

// Lifetime is how long signatures last by default.
const Lifetime = 90 * 24 * time.Hour

// A Change is what an update or a renewal did, even if it then failed.
type Change struct {
	Published []upload.Outcome
	// Removed names the datasets that were left alone, because the server no longer has them.
	Removed []string
	// Live is false if no server was running, so that the next to start has the change.
	Live bool
	// Policy is the signed policy, as it is now.
	Policy *policyfile.Document
	// HandedOver means that a renewal left the policy alone, because someone else signs it.
	HandedOver bool
}

// UpdateOptions say what [Site.Update] does.
type UpdateOptions struct {
	Datasets []Dataset
	// Restore publishes even a dataset that has been removed from the server.
	Restore bool
	// AllowEmpty accepts a source that has lost all its rows.
	AllowEmpty bool
	Build      Builder
	// Expires is when the signatures do. By default that is with the policy, or after [Lifetime] if that is later.
	Expires time.Time
}

// Update builds datasets of the site again, and publishes them. It changes none unless all
// can be built, and remembers how they were.
func (s *Site) Update(ctx context.Context, o UpdateOptions) (Change, error) {
	if err := checkDatasets(o.Datasets); err != nil {
		return Change{}, err
	}
	return s.change(ctx, o.Datasets, func(server *session, change *Change) error {
		datasets := o.Datasets
		if !o.Restore {
			datasets = withoutRemoved(ctx, server, datasets, change)
		}
		if err := s.rebuild(ctx, datasets, o); err != nil {
			return err
		}
		expires := cmp.Or(o.Expires, later(time.Now().Add(Lifetime), change.Policy.Expires.Time()))
		return change.each(datasets, func(d Dataset) (upload.Outcome, error) {
			outcome, err := s.publish(ctx, server, d.Name, expires)
			if err != nil {
				return outcome, err
			}
			return outcome, s.record(d)
		})
	})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Renew signs the policy, and the datasets that are being served, to last until expires.
// It reads no source, and so changes no content.
func (s *Site) Renew(ctx context.Context, expires time.Time) (Change, error) {
	err := s.signPolicy(expires)
	handedOver := errors.Is(err, ErrHandedOver)
	if err != nil && !handedOver {
		return Change{}, err
	}

	change, err := s.change(ctx, s.datasets, func(server *session, change *Change) error {
		return change.each(withoutRemoved(ctx, server, s.datasets, change), func(d Dataset) (upload.Outcome, error) {
			if err := s.checkServed(ctx, server, d.Name); err != nil {
				return upload.Outcome{}, err
			}
			return s.publish(ctx, server, d.Name, expires)
		})
	})
	change.HandedOver = handedOver
	return change, err
}

// change does its work with the site's server, unless there are no datasets.
func (s *Site) change(
	ctx context.Context, datasets []Dataset, work func(*session, *Change) error,
) (change Change, err error) {
	change.Policy, err = s.signedPolicy()
	if err != nil || len(datasets) == 0 {
		return change, err
	}
	c, err := s.readConfig()
	if err != nil {
		return change, err
	}
	server, err := s.connect(ctx, c)
	if err != nil {
		return change, err
	}
	defer server.close()

	change.Live = server.running
	err = work(server, &change)
	return change, err
}

// each publishes every dataset. One that fails does not keep the others from their signatures.
func (c *Change) each(datasets []Dataset, publish func(Dataset) (upload.Outcome, error)) error {
	var failures []error
	for _, d := range datasets {
		outcome, err := publish(d)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", d.Name, err))
			continue
		}
		c.Published = append(c.Published, outcome)
	}
	return errors.Join(failures...)
}

// withoutRemoved keeps a routine job from serving again what someone has withdrawn.
func withoutRemoved(ctx context.Context, server *session, datasets []Dataset, change *Change) (kept []Dataset) {
	for _, d := range datasets {
		if _, err := server.Service(ctx, d.Name); errors.Is(err, transport.ErrUnknownDataset) {
			change.Removed = append(change.Removed, d.Name)
		} else {
			kept = append(kept, d)
		}
	}
	return kept
}

func (s *Site) publish(ctx context.Context, server *session, name string, expires time.Time) (upload.Outcome, error) {
	key, err := publisher.LoadKey(s.path(publisherKey))
	if err != nil {
		return upload.Outcome{}, err
	}
	job := &upload.Job{
		Server:  server.Client,
		Name:    name,
		Path:    s.path(datasetFile(name)),
		Key:     key,
		Expires: expires.UTC().Format(time.RFC3339),
	}
	return job.Publish(ctx)
}

// checkServed keeps a renewal from publishing what the server refused in an update.
func (s *Site) checkServed(ctx context.Context, server *session, name string) error {
	built, err := dataset.StatFile(s.path(datasetFile(name)))
	if err != nil {
		return err
	}
	service, err := server.Service(ctx, name)
	if err != nil {
		return err
	}

	var statement transcript.Statement
	if len(service.Statements) == 0 || statement.UnmarshalBinary(service.Statements[0]) != nil {
		return fmt.Errorf("%w: it is not loaded", transport.ErrUnavailable)
	}
	if statement.Commitment() != built.Commitment {
		return ErrNotServed
	}
	return nil
}
