package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/modelbuild"
	"github.com/argos/argos/fhe/internal/onnx"
	"github.com/argos/argos/fhe/server"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/table"
	"github.com/argos/argos/verifier"
)

func modelBuilder() *datasetcmd.Builder {
	return &datasetcmd.Builder{
		Command:  buildModelCommand,
		Rebuild:  rebuildModel,
		Check:    checkModel,
		Describe: describeModel,
	}
}

type modelOptions struct {
	output  *datasetcmd.Output
	sample  string
	ranges  []string
	reading modelbuild.SampleOptions
}

func buildModelCommand(output *datasetcmd.Output) *cobra.Command {
	o := &modelOptions{output: output}
	cmd := &cobra.Command{
		Use:   "model FILE.onnx --sample ROWS -o OUTPUT",
		Short: "Compile a trained model for private predictions",
		Long: `Compile an ONNX file, as scikit-learn, XGBoost and PyTorch export it: a linear or logistic
model, a network with up to two hidden layers (ReLU, tanh or sigmoid), boosted trees or a forest.

The sample is a table of rows like those that clients will send, with the model's inputs as
its columns, in order. It gives their names and, with a margin, their ranges. The build runs
the compiled model beside the exact one on it, and prints how well they agree.

Names, ranges, labels, the layers' sizes and trees' cut points are public. The weights stay at
the server, but enough predictions reveal them.`,
		Example: `  argos dataset build model risk.onnx --sample rows.csv -o risk.argos
  argos dataset build model digits.onnx --sample digits.csv --columns p0..p63 --range p0..p63=0:16 -o digits.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.sample, "sample", "", "a `file` of typical rows, with a column for each input")
	flags.StringArrayVar(&o.ranges, "range", nil,
		"declare `COLUMN=LOW:HIGH` in place of the sample's range; FIRST..LAST is a run of columns (repeats)")
	inputflags.AddTable(cmd, &o.reading.Table)
	inputflags.AddNumbers(cmd, &o.reading.Table)
	cmdenv.Advise(cmd, modelAdvice)
	return cmd
}

func (o *modelOptions) run(cmd *cobra.Command, path string) error {
	if o.sample == "" {
		return errors.New("give a table of typical rows with --sample: it names the model's inputs")
	}
	if o.sample == "-" && path == "-" {
		return errors.New("only one of the model and --sample can be standard input")
	}
	for _, text := range o.ranges {
		declaration, err := parseModelRange(text)
		if err != nil {
			return err
		}
		o.reading.Ranges = append(o.reading.Ranges, declaration)
	}
	sample, err := cmdenv.Open(cmd, o.sample)
	if err != nil {
		return err
	}
	defer sample.Close()

	compile := func(job *importer.Job, old dataset.Summary) (*dataset.State, error) {
		return o.compile(job, sample, old.Salt)
	}
	return o.output.Build(cmd, path, dataset.Model, compile)
}

func parseModelRange(text string) (modelbuild.Declaration, error) {
	columns, value, ok := cutDeclaration(text)
	lowText, highText, _ := strings.Cut(value, ":")
	low, lowErr := strconv.ParseFloat(strings.TrimSpace(lowText), 64)
	high, highErr := strconv.ParseFloat(strings.TrimSpace(highText), 64)
	if !ok || lowErr != nil || highErr != nil {
		return modelbuild.Declaration{}, fmt.Errorf("--range takes COLUMN=LOW:HIGH, such as age=0:120, not %q", text)
	}
	return modelbuild.Declaration{Columns: columns, Range: model.Range{Low: low, High: high}}, nil
}

func (o *modelOptions) compile(job *importer.Job, rows io.Reader, salt dataset.Salt) (*dataset.State, error) {
	m, err := onnx.Read(job)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.Name, err)
	}
	sample, err := modelbuild.ReadSample(m, rows, o.sample, o.reading)
	if err != nil {
		return nil, err
	}
	result, err := modelbuild.Compile(m, sample)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.Name, err)
	}
	o.output.Report, err = reportModel(result, len(o.ranges) > 0)
	if err != nil {
		return nil, err
	}

	if salt == (dataset.Salt{}) {
		rand.Read(salt[:])
	}
	return result.Plan.Write(job.Output, salt)
}

func rebuildModel(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	spec, err := model.ParseSpec(want.Header)
	if err != nil {
		return nil, err
	}
	m, err := onnx.Read(job)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.Name, err)
	}
	plan, err := modelbuild.Recompile(m, spec)
	if err != nil {
		return nil, fmt.Errorf("%w: the dataset does not match %s: %w", verifier.ErrFailed, job.Name, err)
	}
	if err := reportAccuracy(m, plan, flags.Sample, flags.Items.Table); err != nil {
		return nil, err
	}
	return plan.Write(job.Output, want.Salt)
}

// reportAccuracy tells an auditor how well a plan follows its model. For a network that rests on
// ranges and degrees, which the publisher chose.
func reportAccuracy(m *onnx.Model, plan *model.Plan, sample string, reading table.Options) error {
	if reading.Warn == nil {
		return nil
	}
	if sample == "" {
		if plan.Family == model.Network {
			reading.Warn("a network's accuracy depends on the ranges that it was built for: check it with --sample")
		}
		return nil
	}
	rows, err := readSample(sample, reading, plan.Inputs)
	if err != nil {
		return err
	}
	agreement, err := modelbuild.Compare(m, plan, rows)
	if err != nil {
		return err
	}
	reading.Warn(agreementLine(&plan.Spec, agreement))
	if !agreement.Close {
		reading.Warn("the dataset does not follow the model closely on these rows")
	}
	return nil
}

func readSample(path string, reading table.Options, inputs []model.Input) ([][]float64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := table.NewReader(file, path, reading)
	if err != nil {
		return nil, err
	}
	rows := &modelRows{reader: reader, chosen: len(reading.Columns) > 0}
	return rows.Select(model.Names(inputs))
}

// checkModel refuses what the enclave would.
func checkModel(h dataset.Header, file io.Reader, _ datasetcmd.Servers) (uint64, error) {
	if _, err := server.Load(file); err != nil {
		return 0, err
	}
	spec, err := model.ParseSpec(h)
	if err != nil {
		return 0, err
	}
	cost, err := inference.Estimate(spec)
	return cost.Memory, err
}

func modelAdvice(err error) string {
	switch {
	case errors.Is(err, onnx.ErrNotONNX):
		return "export the model to ONNX first, with skl2onnx, onnxmltools or torch.onnx.export"
	case errors.Is(err, onnx.ErrExternalData):
		return "save it as one file: onnx.save(onnx.load(FILE), NEW), or external_data=False in torch.onnx.export"
	case errors.Is(err, onnx.ErrUnsupported):
		return "--help says which models compile"
	case errors.Is(err, modelbuild.ErrColumns):
		return "list them in the model's order with --columns"
	case errors.Is(err, modelbuild.ErrNoRange):
		return "declare it with --range COLUMN=LOW:HIGH"
	case errors.Is(err, modelbuild.ErrWideRanges):
		return "scale the inputs before training, or narrow them with --range"
	case errors.Is(err, modelbuild.ErrManyLeaves):
		return "train fewer trees, or limit their depth"
	}
	return ""
}
