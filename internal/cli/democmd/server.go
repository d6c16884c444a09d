package democmd

import (
	"context"
	"crypto/rand"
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

// startServer builds the two datasets in dir, and serves them.
func startServer(ctx context.Context, dir string, log *slog.Logger) (*local.Server, error) {
	c := config.Default()
	c.State = dir
	c.Datasets = map[string]string{}
	pins := map[string]transcript.Digest{}
	for _, sample := range samples {
		path := filepath.Join(dir, sample.name+".argos")
		commitment, err := sample.write(path)
		if err != nil {
			return nil, err
		}
		c.Datasets[sample.name] = path
		pins[sample.name] = commitment
	}
	return local.Start(ctx, c, log, pins)
}

// A sample is one of the demo's datasets.
type sample struct {
	name   string
	source string
	build  func(*importer.Job) (*dataset.State, error)
}

var samples = []sample{
	{name: "elements", source: elements, build: buildElements},
	{name: "breached", source: breached, build: buildBreached},
}

func buildElements(job *importer.Job) (*dataset.State, error) {
	return job.Keyed(importer.KeyedOptions{Key: "symbol"})
}

func buildBreached(job *importer.Job) (*dataset.State, error) {
	var options importer.SetOptions
	rand.Read(options.Salt[:])
	return job.Set(options)
}

// write builds the dataset's file, and returns its commitment.
func (s sample) write(path string) (transcript.Digest, error) {
	var file dataset.Buffer
	state, err := s.build(&importer.Job{
		Source:  strings.NewReader(s.source),
		Name:    "-",
		Size:    int64(len(s.source)),
		Output:  &file,
		TempDir: filepath.Dir(path),
	})
	if err != nil {
		return transcript.Digest{}, err
	}
	return state.Commitment(), os.WriteFile(path, file, 0o600)
}
