package democmd

import (
	"context"
	"embed"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/transcript"
)

// samples are the datasets' sources. examples/model/train.py makes the model.
//
//go:embed samples
var samples embed.FS

// A demo keeps its files in dir.
type demo struct {
	builders map[string]*datasetcmd.Builder
	dir      string
	log      *slog.Logger
}

// recipe returns the arguments of "argos dataset build" for one of the demo's datasets.
func (d *demo) recipe(name string) []string {
	source := func(file string) string { return filepath.Join(d.dir, "samples", file) }
	return map[string][]string{
		"elements": {"pir", source("elements.csv"), "--key", "symbol", "--normalize", "lower"},
		"breached": {"psi", source("passwords.txt")},
		"loans":    {"model", source("logistic.onnx"), "--sample", source("loans.csv")},
		"pwned":    {"pir", source("pwned.txt"), "--format", "hibp"},
		"members": {
			"psi", source("members.csv"), "--key", "phone", "--label", "handle",
			"--normalize", "phone", "--region", "GB",
		},
	}[name]
}

// startServer builds the named datasets, and serves them.
func (d *demo) startServer(ctx context.Context, c config.Config, names ...string) (*local.Server, error) {
	if err := os.CopyFS(d.dir, samples); err != nil {
		return nil, err
	}
	c.State = d.dir
	c.Datasets = map[string]string{}
	pins := map[string]transcript.Digest{}
	for _, name := range names {
		path := filepath.Join(d.dir, name+".argos")
		if err := datasetcmd.RunBuild(ctx, d.builders, io.Discard, append(d.recipe(name), "-o", path)...); err != nil {
			return nil, err
		}
		summary, err := dataset.StatFile(path)
		if err != nil {
			return nil, err
		}
		c.Datasets[name] = path
		pins[name] = summary.Commitment
	}
	return local.Start(ctx, c, d.log, pins)
}
