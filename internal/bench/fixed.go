package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

// timeSigning comes first in every run: it shows that the TPM works, and other
// sections use its figure.
func (r *run) timeSigning(ctx context.Context) error {
	device, err := tpm.Open(r.Reach)
	if err != nil {
		return err
	}
	defer device.Close()
	var head transcript.Head
	r.quote.TPM, err = r.median(ctx, r.Budget/20, func() error {
		_, err := device.Quote(head)
		return err
	})
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	digest := head.Digest()
	r.quote.Software, err = r.median(ctx, r.Budget/20, func() error {
		_, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
		return err
	})
	return err
}

func (r *run) signing(context.Context) error {
	r.report.Quote = &r.quote
	return nil
}

func (r *run) fixedCosts(ctx context.Context) error {
	empty, err := r.emptyEnclave(ctx)
	if err != nil {
		return err
	}
	mebibytes := 1024
	if r.Quick {
		mebibytes = 64
	}
	large, err := r.enclaveLife(ctx, mebibytes)
	if err != nil {
		return err
	}
	r.report.Enclaves = []figures.Enclave{empty, large}
	return nil
}

func (r *run) emptyEnclave(ctx context.Context) (figures.Enclave, error) {
	if r.empty == nil {
		row, err := r.enclaveLife(ctx, 0)
		if err != nil {
			return row, err
		}
		r.empty = &row
	}
	return *r.empty, nil
}

func echo(mebibytes int) rig.Workload {
	return rig.Workload{Args: []string{"echo", strconv.Itoa(mebibytes)}}
}

func (r *run) enclaveLife(ctx context.Context, mebibytes int) (figures.Enclave, error) {
	monitor, err := r.rig.StartMonitor(ctx)
	if err != nil {
		return figures.Enclave{}, err
	}
	defer monitor.Stop()
	var lives [2][]rig.Life
	err = r.repeat(ctx, r.Budget/6, func(round int) error {
		for _, side := range order(round) {
			live := monitor.Live
			if side == baseline {
				live = r.rig.LiveBare
			}
			life, err := live(ctx, echo(mebibytes))
			if err != nil {
				return err
			}
			lives[side] = append(lives[side], life)
		}
		return nil
	})
	if err != nil {
		return figures.Enclave{}, err
	}
	// The fastest, since memory that a hypervisor has taken back is several times slower to touch.
	pair := func(step func(rig.Life) figures.Millis) figures.Pair {
		return figures.Pair{
			Baseline: slices.Min(column(lives[baseline], step)),
			Argos:    slices.Min(column(lives[argos], step)),
		}
	}
	return figures.Enclave{
		Memory: uint64(mebibytes) << 20,
		Setup:  pair(func(l rig.Life) figures.Millis { return figures.Ms(l.Setup) }),
		Attest: pair(func(l rig.Life) figures.Millis { return figures.Ms(l.Attest) }).Argos,
		Stop:   pair(func(l rig.Life) figures.Millis { return figures.Ms(l.Stop) }),
	}, nil
}
