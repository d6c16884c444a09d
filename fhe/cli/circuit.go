package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/cli/cmdenv"
)

// maxCircuit bounds a circuit's text, in a file or in a request to the proxy.
const maxCircuit = 1 << 20

// circuitFlags write a circuit, or add to one from a file.
type circuitFlags struct {
	file      string
	table     string
	exprs     []string
	ranges    []string
	decimals  []string
	types     []string
	precision float64

	requireRanges bool
}

func (f *circuitFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.exprs, "expr", nil, "an output, as `NAME=EXPRESSION` (repeats)")
	flags.StringVar(&f.file, "circuit", "", "a circuit `FILE` in YAML")
	flags.StringArrayVar(&f.ranges, "range", nil,
		"declare `COLUMN=LOW:HIGH`, so that the circuit does not depend on the data (repeats)")
	flags.StringArrayVar(&f.decimals, "decimals", nil,
		"round to `COLUMN=PLACES` decimals; 0 declares integers (repeats)")
	flags.StringArrayVar(&f.types, "type", nil, "declare `COLUMN=TYPE`: integer, decimal, text or date (repeats)")
	flags.BoolVar(&f.requireRanges, "require-ranges", false,
		"refuse a column of numbers with no declared range, whose rough size the server would see")
	flags.Float64Var(&f.precision, "precision", 0, "the largest absolute `ERROR` to accept, such as 1e-6")
	flags.StringVar(&f.table, "table", "", "the `NAME` of a table on the server")
}

func (f *circuitFlags) load(cmd *cobra.Command) (fhe.Circuit, error) {
	circuit, err := f.readFile(cmd)
	if err != nil {
		return fhe.Circuit{}, err
	}

	circuit.Outputs = append(circuit.Outputs, f.exprs...)
	circuit.RequireRanges = f.requireRanges
	if f.table != "" {
		circuit.Table = f.table
	}
	if cmd.Flags().Changed("precision") {
		if !(f.precision > 0) { // NaN fails too
			return fhe.Circuit{}, errors.New("--precision takes a positive number, such as 1e-6")
		}
		circuit.Precision = f.precision
	}

	for _, text := range f.ranges {
		if err := declareRange(&circuit, text); err != nil {
			return fhe.Circuit{}, err
		}
	}
	for _, text := range f.types {
		if err := declareType(&circuit, text); err != nil {
			return fhe.Circuit{}, err
		}
	}
	for _, text := range f.decimals {
		if err := declareDecimals(&circuit, text); err != nil {
			return fhe.Circuit{}, err
		}
	}
	return circuit, nil
}

// readFile returns an empty circuit if no file was named.
func (f *circuitFlags) readFile(cmd *cobra.Command) (fhe.Circuit, error) {
	if f.file == "" {
		return fhe.Circuit{}, nil
	}
	text, err := cmdenv.ReadFile(cmd, f.file, maxCircuit)
	if err != nil {
		return fhe.Circuit{}, err
	}
	circuit, err := fhe.ParseCircuit(text)
	if err != nil {
		return fhe.Circuit{}, fmt.Errorf("%s: %w", f.file, err)
	}
	return circuit, nil
}

func declareRange(circuit *fhe.Circuit, text string) error {
	name, value, ok := cutDeclaration(text)
	if !ok {
		return fmt.Errorf("--range takes COLUMN=LOW:HIGH, such as a=0:100, not %q", text)
	}
	findOrAddInput(circuit, name).Range = value
	return nil
}

func declareType(circuit *fhe.Circuit, text string) error {
	name, value, ok := cutDeclaration(text)
	if !ok {
		return fmt.Errorf("--type takes COLUMN=TYPE, such as born=date, not %q", text)
	}
	findOrAddInput(circuit, name).Type = strings.ToLower(strings.TrimSpace(value))
	return nil
}

func declareDecimals(circuit *fhe.Circuit, text string) error {
	if slices.Contains([]string{"point", "comma", ".", ","}, text) {
		return fmt.Errorf("the decimal mark is set with --decimal %s, which has no s", text)
	}
	name, value, ok := cutDeclaration(text)
	places, err := strconv.Atoi(value)
	if !ok || err != nil {
		return fmt.Errorf("--decimals takes COLUMN=PLACES, such as price=2, not %q", text)
	}

	input := findOrAddInput(circuit, name)
	input.Decimals = places
	input.Type = "decimal"
	if places == 0 {
		input.Type = "integer"
	}
	return nil
}

// cutDeclaration splits NAME=VALUE at the last sign, since a column's name may have one.
func cutDeclaration(text string) (name, value string, ok bool) {
	at := strings.LastIndexByte(text, '=')
	if at < 1 || at == len(text)-1 {
		return "", "", false
	}
	return strings.TrimSpace(text[:at]), text[at+1:], true
}

// findOrAddInput returns the circuit's input of that name, or a new one for the column.
func findOrAddInput(circuit *fhe.Circuit, name string) *fhe.Input {
	for i := range circuit.Inputs {
		if circuit.Inputs[i].Name == name {
			return &circuit.Inputs[i]
		}
	}
	circuit.Inputs = append(circuit.Inputs, fhe.Input{Columns: []string{name}})
	return &circuit.Inputs[len(circuit.Inputs)-1]
}
