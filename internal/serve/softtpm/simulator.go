//go:build cgo

package softtpm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/google/go-tpm-tools/simulator"
	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/trusted/tpmlink"
)

const (
	seedFile   = "tpm-simulator.seed"
	seedFormat = "argos simulator seed/1 %d\n"
)

// The library's state is global, and a second start would wait for ever.
var running atomic.Bool

type embedded struct{ transport.TPMCloser }

func (e embedded) Close() error {
	defer running.Store(false)
	return e.TPMCloser.Close()
}

func startSimulator(stateDir string) (transport.TPMCloser, error) {
	seed, err := loadSeed(stateDir)
	if err != nil {
		return nil, err
	}
	if !running.CompareAndSwap(false, true) {
		return nil, errors.New("this process already runs the TPM simulator")
	}
	sim, err := simulator.GetWithFixedSeedInsecure(seed)
	if err != nil {
		running.Store(false)
		return nil, fmt.Errorf("starting the TPM simulator: %w", err)
	}
	tpm := embedded{transport.FromReadWriteCloser(sim)}
	if err := setClock(tpm, time.Now()); err != nil {
		tpm.Close()
		return nil, err
	}
	return tpm, nil
}

// loadSeed returns the number from which the simulator derives its keys. They
// can be guessed, which is no loss at level development.
func loadSeed(stateDir string) (int64, error) {
	if stateDir == "" {
		return rand.Int64(), nil
	}
	path := filepath.Join(stateDir, seedFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createSeed(path)
	}
	if err != nil {
		return 0, err
	}

	var seed int64
	if _, err := fmt.Sscanf(string(data), seedFormat, &seed); err != nil {
		return 0, fmt.Errorf("%s is damaged: restore it, or remove it and enrol the server again", path)
	}
	return seed, nil
}

func createSeed(path string) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	seed := rand.Int64()
	return seed, atomicfile.WriteFile(path, fmt.Appendf(nil, seedFormat, seed), 0o600)
}

// clockSet is the command TPM2_ClockSet, which go-tpm's direct API lacks.
type clockSet struct {
	Tag           tpm2.TPMST
	Size          uint32
	Code          tpm2.TPMCC
	Hierarchy     tpm2.TPMHandle
	AuthSize      uint32 // of the next two fields
	Session       tpm2.TPMHandle
	EmptyPassword [5]byte
	Milliseconds  int64
}

// setClock keeps the TPM's clock from running backwards across restarts, which
// an audit would flag: the simulator forgets its own.
func setClock(tpm transport.TPM, now time.Time) error {
	command, err := binary.Append(nil, binary.BigEndian, clockSet{
		Tag:          tpm2.TPMSTSessions,
		Size:         uint32(binary.Size(clockSet{})),
		Code:         tpm2.TPMCCClockSet,
		Hierarchy:    tpm2.TPMRHOwner,
		AuthSize:     9,
		Session:      tpm2.TPMRSPW,
		Milliseconds: now.UnixMilli(),
	})
	if err != nil {
		return err
	}
	response, err := tpm.Send(command)
	if code := tpmlink.Code(response); code != 0 {
		return fmt.Errorf("setting the TPM simulator's clock: %w", tpm2.TPMRC(code))
	}
	return err
}
