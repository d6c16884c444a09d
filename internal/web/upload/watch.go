package upload

import (
	"context"
	"errors"
	"time"

	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
)

const slowestRetry = time.Minute

// Watch keeps the server at the file's version until ctx ends, and reports each
// publish and each new failure. It gives up only if its first round fails for a
// reason that waiting cannot mend.
func (j *Job) Watch(ctx context.Context, interval time.Duration, report func(Outcome, error)) error {
	failure, wait := "", interval
	for first := true; ; first = false {
		var done Outcome
		due, err := j.due(ctx)
		if due {
			done, err = j.Publish(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if failure, wait = "", interval; due {
				report(done, nil)
			}
		case first && (!errors.Is(err, transport.ErrUnavailable) || wire.CodeOf(err) != wire.Busy):
			return err
		default:
			if due {
				wait = min(2*wait, max(slowestRetry, interval))
			}
			if err.Error() != failure {
				failure = err.Error()
				report(done, err)
			}
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// due reports whether the server lacks the file's content or a current signature.
func (j *Job) due(ctx context.Context) (bool, error) {
	whole, err := open(j.Path)
	if err != nil {
		return false, err
	}
	defer whole.file.Close()
	has, err := j.look(ctx)
	switch {
	case err != nil:
		return false, err
	case !has.exists:
		return true, nil
	case has.commitment == (served{}).commitment:
		return false, nil // it is loading what it has
	case has.commitment != whole.Commitment:
		return true, nil
	case j.Key != nil:
		expires, err := dates.ParseFuture(j.Expires, time.Now())
		return err == nil && time.Until(has.signed.Expires) < time.Until(expires)/2, err
	}
	signed, _, err := j.sidecar(whole.Commitment)
	return signed.Version > has.signed.Version, err
}
