package local

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

const maxPollInterval = 50 * time.Millisecond

// Await polls until ready returns nil. It gives up when ctx ends, or one of the
// processes does.
func Await(ctx context.Context, ready func() error, processes ...*Process) error {
	for interval := time.Millisecond; ; interval = min(2*interval, maxPollInterval) {
		notReady := ready()
		if notReady == nil {
			return nil
		}
		for _, p := range processes {
			if err := p.Err(); err != nil {
				return err
			}
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), notReady)
		}
	}
}

// AwaitLoaded returns once a server that already listens has loaded its services,
// or has failed to.
func AwaitLoaded(ctx context.Context, url string) error {
	server, err := transport.New(url)
	if err != nil {
		return err
	}
	defer server.HTTP.CloseIdleConnections()

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	err = Await(ctx, func() error {
		status, err := server.Status(ctx)
		if err != nil {
			giveUp(err)
			return err
		}
		if status.Ready {
			return nil
		}
		for _, service := range status.Workers[0].Services {
			if service.Problem != "" {
				giveUp(fmt.Errorf("loading %s: %s", service.Name, service.Problem))
			}
		}
		return fmt.Errorf("%s is not ready", url)
	})
	if err != nil {
		return context.Cause(ctx)
	}
	return nil
}

// References are what a server is expected to run and to serve.
type References struct {
	// Monitor and Enclave are the paths of the two programs.
	Monitor, Enclave string
	Custom           []enroll.Program
	// Datasets are the commitments to pin, by name.
	Datasets map[string]transcript.Digest
}

// ProgramsIn returns the references of a server that runs a folder's programs.
func ProgramsIn(dir string) References {
	return References{
		Monitor: filepath.Join(dir, programs.Monitor),
		Enclave: filepath.Join(dir, programs.Enclave),
	}
}

// Enrol returns the text of a development policy that holds the references, and
// every machine behind the URL.
func (r References) Enrol(ctx context.Context, url string) ([]byte, error) {
	policy, err := enroll.Development(ctx, url, r.Monitor, r.Enclave, r.Custom...)
	if err != nil {
		return nil, err
	}
	for name, commitment := range r.Datasets {
		if policy, err = policyedit.Pin(policy, name, commitment); err != nil {
			return nil, err
		}
	}
	return policy, nil
}
