package democmd

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/transcript"
)

const elements = `symbol,name,number
H,hydrogen,1
C,carbon,6
O,oxygen,8
Si,silicon,14
Fe,iron,26
Cu,copper,29
Au,gold,79
`

const breached = "123456\npassword\nqwerty\nletmein\ndragon\nmonkey\n"

// startSite builds the two datasets in dir, and serves them.
func startSite(ctx context.Context, dir string, log *slog.Logger) (*local.Server, error) {
	c, pins := config.Default(), map[string]transcript.Digest{}
	c.State, c.Datasets = dir, map[string]string{}
	build := func(name, source string, kind func(*importer.Job) (*dataset.State, error)) error {
		var file dataset.Buffer
		state, err := kind(&importer.Job{Source: strings.NewReader(source), Name: "-", Size: int64(len(source)), Output: &file, TempDir: dir})
		if err != nil {
			return err
		}
		c.Datasets[name], pins[name] = filepath.Join(dir, name+".argos"), state.Commitment()
		return os.WriteFile(c.Datasets[name], file, 0o600)
	}
	var set importer.SetOptions
	rand.Read(set.Salt[:])
	if err := errors.Join(
		build("elements", elements, func(j *importer.Job) (*dataset.State, error) { return j.Keyed(importer.KeyedOptions{Key: "symbol"}) }),
		build("breached", breached, func(j *importer.Job) (*dataset.State, error) { return j.Set(set) }),
	); err != nil {
		return nil, err
	}
	return local.Start(ctx, c, log, pins)
}
