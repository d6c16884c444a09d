package upload

import (
	"context"
	"errors"
	"time"

	"github.com/argos/argos/internal/base/dates"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

const slowestRetry = time.Minute

// Watch keeps the server at the file's version until ctx ends, and reports each
// publish and each new failure. It gives up only if its first round fails for a
// reason that waiting cannot mend.
func (j *Job) Watch(ctx context.Context, interval time.Duration, report func(Outcome, error)) error {
	var lastFailure string
	wait := interval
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
			lastFailure = ""
			wait = interval
			if due {
				report(done, nil)
			}
		case first && !temporary(err):
			return err
		default:
			if due { // only uploads are costly enough to back off
				wait = min(2*wait, max(slowestRetry, interval))
			}
			if err.Error() != lastFailure {
				lastFailure = err.Error()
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

func temporary(err error) bool {
	return errors.Is(err, transport.ErrUnavailable) && wire.CodeOf(err) == wire.Busy
}

// due reports whether the server lacks the file's content or a current signature.
func (j *Job) due(ctx context.Context) (bool, error) {
	whole, err := open(j.Path)
	if err != nil {
		return false, err
	}
	defer whole.file.Close()
	has, err := j.lookUp(ctx)
	if err != nil {
		return false, err
	}

	switch {
	case !has.exists:
		return true, nil
	case has.commitment == transcript.Digest{}:
		return false, nil // it is loading what it has
	case has.commitment != whole.Commitment:
		return true, nil
	case j.Key != nil:
		return j.halfSpent(has.signed.Expires)
	}
	saved, _, err := j.savedChain(whole.Commitment)
	return saved.Version > has.signed.Version, err
}

// halfSpent reports whether a signature has less than half as long left as a new
// one would have.
func (j *Job) halfSpent(expires time.Time) (bool, error) {
	renewed, err := dates.ParseFuture(j.Expires, time.Now())
	if err != nil {
		return false, err
	}
	return time.Until(expires) < time.Until(renewed)/2, nil
}
