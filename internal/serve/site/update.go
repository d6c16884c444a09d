package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/internal/web/upload"
	"github.com/argos/argos/transcript"
)

// ErrNotServed means that the server has no version of a dataset, or another than the site's file.
var ErrNotServed = errors.New("the server does not serve the site's version")

// A Change is what an update or a renewal did, even if it then failed.
type Change struct {
	Published []upload.Outcome
	// Live is false if no server was running, so that the next to start has the change.
	Live bool
	// Policy is the signed policy, as it is now.
	Policy *policyfile.Document
	// HandedOver means that a renewal left the policy alone, because someone else signs it.
	HandedOver bool
}

// Update builds datasets of the site again, and publishes them with a signature that lasts
// until expires. It publishes none unless all can be built, and remembers how they were.
func (s *Site) Update(ctx context.Context, datasets []Dataset, build Builder, expires time.Time) (Change, error) {
	if err := checkDatasets(datasets); err != nil {
		return Change{}, err
	}
	for _, d := range datasets {
		var previous string
		if s.has(datasetFile(d.Name)) {
			previous = s.path(datasetFile(d.Name))
		}
		if err := s.build(ctx, build, d, previous); err != nil {
			return Change{}, err
		}
	}

	return s.change(ctx, datasets, func(server *session, d Dataset) (upload.Outcome, error) {
		outcome, err := s.publish(ctx, server, d.Name, expires)
		if err != nil {
			return outcome, err
		}
		return outcome, s.record(d)
	})
}

// Renew signs the policy, and the datasets that are being served, to last until expires.
// It reads no source, and so changes no content.
func (s *Site) Renew(ctx context.Context, expires time.Time) (Change, error) {
	err := s.signPolicy(expires)
	handedOver := errors.Is(err, ErrHandedOver)
	if err != nil && !handedOver {
		return Change{}, err
	}

	change, err := s.change(ctx, s.datasets, func(server *session, d Dataset) (upload.Outcome, error) {
		if err := s.checkServed(ctx, server, d.Name); err != nil {
			return upload.Outcome{}, err
		}
		return s.publish(ctx, server, d.Name, expires)
	})
	change.HandedOver = handedOver
	return change, err
}

// change takes a step for each dataset. One that fails does not keep the others from their signatures.
func (s *Site) change(
	ctx context.Context, datasets []Dataset, step func(*session, Dataset) (upload.Outcome, error),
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
	var failures []error
	for _, d := range datasets {
		outcome, err := step(server, d)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", d.Name, err))
			continue
		}
		change.Published = append(change.Published, outcome)
	}
	return change, errors.Join(failures...)
}

func (s *Site) build(ctx context.Context, build Builder, d Dataset, previous string) error {
	if err := os.MkdirAll(s.path(datasetsDir), 0o700); err != nil {
		return err
	}
	return build(ctx, d, s.path(datasetFile(d.Name)), previous)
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

// checkServed keeps a renewal from undoing a removal, or publishing what an update that failed had built.
func (s *Site) checkServed(ctx context.Context, server *session, name string) error {
	built, err := dataset.ClaimedCommitment(s.path(datasetFile(name)))
	if err != nil {
		return err
	}
	service, err := server.Service(ctx, name)
	if errors.Is(err, transport.ErrUnknownDataset) {
		return ErrNotServed
	}
	if err != nil {
		return err
	}

	var statement transcript.Statement
	if len(service.Statements) == 0 || statement.UnmarshalBinary(service.Statements[0]) != nil {
		return fmt.Errorf("%w: it is not loaded", transport.ErrUnavailable)
	}
	if statement.Commitment() != built {
		return ErrNotServed
	}
	return nil
}
