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

// recipes returns, by name, the arguments of "argos dataset build" for each of the demo's datasets.
func recipes(dir string) map[string][]string {
	source := func(name string) string { return filepath.Join(dir, "samples", name) }
	return map[string][]string{
		"elements": {"pir", source("elements.csv"), "--key", "symbol"},
		"breached": {"psi", source("passwords.txt")},
		"loans":    {"model", source("logistic.onnx"), "--sample", source("loans.csv")},
	}
}

// startServer builds the datasets in dir, and serves them.
func startServer(
	ctx context.Context, builders map[string]*datasetcmd.Builder, dir string, log *slog.Logger,
) (*local.Server, error) {
	if err := os.CopyFS(dir, samples); err != nil {
		return nil, err
	}
	c := config.Default()
	c.State = dir
	c.Datasets = map[string]string{}
	pins := map[string]transcript.Digest{}
	for name, args := range recipes(dir) {
		path := filepath.Join(dir, name+".argos")
		if err := datasetcmd.RunBuild(ctx, builders, io.Discard, append(args, "-o", path)...); err != nil {
			return nil, err
		}
		summary, err := dataset.StatFile(path)
		if err != nil {
			return nil, err
		}
		c.Datasets[name] = path
		pins[name] = summary.Commitment
	}
	return local.Start(ctx, c, log, pins)
}
