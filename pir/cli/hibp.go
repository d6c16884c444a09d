package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/hibp"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/pir/server"
)

// passwordsBuilder has no command of its own: "dataset build pir --format hibp" builds its kind.
var passwordsBuilder = &datasetcmd.Builder{
	Shardable:   true,
	Rebuild:     rebuildPasswords,
	ShardMemory: server.Memory,
	Describe:    describePasswords,
}

var (
	// hibpFlags mean nothing without --format hibp.
	hibpFlags = []string{"min-count", "partial"}
	// notHIBPFlags mean nothing with it.
	notHIBPFlags = []string{
		"key", "record-size", "match", "normalize", "region", "duplicates", "skip-invalid",
		"columns", "no-header", "delimiter", "sheet",
	}
)

func addHIBPFlags(cmd *cobra.Command, o *hibp.Options) {
	flags := cmd.Flags()
	flags.Uint64Var(&o.MinCount, "min-count", 1, "with --format hibp, keep only the hashes seen at least `N` times")
	flags.BoolVar(&o.Partial, "partial", false, "with --format hibp, accept files that are missing or cut off")
}

// wantsHIBP reports whether --format asks for a list of passwords, and checks that the other flags agree.
func (o *buildOptions) wantsHIBP(cmd *cobra.Command, input string) (bool, error) {
	wanted := strings.EqualFold(o.format, items.HIBP)
	switch {
	case wanted && o.scheme == schemeFlag(dataset.Fold.String()):
		return false, errors.New("a list of passwords is always served by the scheme scan")
	case wanted:
		return true, refuseFlags(cmd, notHIBPFlags, "--format hibp has no use for --%s")
	case o.format != "":
		return false, fmt.Errorf("unknown format %q: want hibp, or no --format for a table", o.format)
	case isFolder(input):
		return false, fmt.Errorf("%s is a folder: name a file, or give --format hibp for a list of passwords", input)
	}
	return false, refuseFlags(cmd, hibpFlags, "--%s goes only with --format hibp")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// refuseFlags puts the first of the flags that was given into the message.
func refuseFlags(cmd *cobra.Command, flags []string, message string) error {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf(message, flag)
		}
	}
	return nil
}

func (o *buildOptions) buildPasswords(cmd *cobra.Command, input string) error {
	options := o.hibp
	options.Text = o.keyed.Table
	run := func(job *importer.Job, _ dataset.Summary) (*dataset.State, error) { return job.Hashes(options) }
	return cmdenv.WithAdvice(o.output.Build(cmd, input, dataset.Hashes, run), partialAdvice)
}

func partialAdvice(err error) string {
	if errors.Is(err, hibp.ErrMissing) || errors.Is(err, hibp.ErrCutOff) {
		return "download it again, or give --partial to accept that its passwords will seem not to be breached"
	}
	return ""
}

// rebuildPasswords accepts gaps only if the dataset admits to some.
func rebuildPasswords(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	details, err := passwords.ParseDetails(want.Header)
	if err != nil {
		return nil, err
	}
	return job.Hashes(hibp.Options{MinCount: details.MinCount, Partial: details.Gaps, Text: flags.Items.Table})
}

func describePasswords(h dataset.Header) (datasetcmd.Description, error) {
	details, err := passwords.ParseDetails(h)
	if err != nil {
		return datasetcmd.Description{}, err
	}
	summary := count(h.Records, details.Algorithm.String()+" password hash")
	if details.MinCount > 1 {
		summary += fmt.Sprintf(" seen at least %d times", details.MinCount)
	}
	if details.Gaps {
		summary += ", with gaps"
	}
	asJSON, err := json.Marshal(struct {
		Hash     string `json:"hash"`
		MinCount uint64 `json:"min_count"`
		Gaps     bool   `json:"gaps"`
	}{details.Algorithm.String(), details.MinCount, details.Gaps})
	return datasetcmd.Description{Summary: summary, JSON: asJSON}, err
}
