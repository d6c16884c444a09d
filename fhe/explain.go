package fhe

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/internal/base/safetext"
)

// An Explanation says how [Run] would evaluate a circuit. Sizes are in bytes.
type Explanation struct {
	Scheme       string `json:"scheme"`        // "BGV", which is exact, or "CKKS"
	ParameterSet string `json:"parameter_set"` // its name
	SecurityBits int    `json:"security_bits"`
	RingDegree   int    `json:"ring_degree"`
	ModulusBits  int    `json:"modulus_bits"` // with the prime of key switching, if keys are used
	// PlaintextModuli are joined by the Chinese remainder theorem. CKKS has none.
	PlaintextModuli []uint64 `json:"plaintext_moduli"`

	Depth           int   `json:"depth"`           // the longest chain of products of ciphertexts
	Multiplications int   `json:"multiplications"` // such products, for each chunk
	Relinearization bool  `json:"relinearization_key"`
	Rotations       []int `json:"rotation_keys"` // their steps

	Chunks   int   `json:"chunks"`
	Upload   int64 `json:"upload_bytes"`
	Download int64 `json:"download_bytes"`
	Keys     int64 `json:"key_bytes"` // sent once for BGV, and with each run for CKKS

	// Ranges maps each column to the range that the circuit is compiled for.
	Ranges map[string]string `json:"ranges"`
	// Bounds maps each output to its error bound, which is 0 if it is exact.
	Bounds map[string]float64 `json:"bounds"`
	// Inferred names the columns whose range follows from their values, as in [Result].
	Inferred []string `json:"inferred_ranges"`
	// ClientComparisons are those that the client evaluates itself, and encrypts the bits of.
	ClientComparisons []string `json:"client_comparisons"`

	details []line // of the inputs and outputs, in order
}

// A line is one row of the table that [Explanation.String] prints.
type line struct{ label, text string }

// Explain plans a circuit with no server. Its arguments are those of [Plain], which it
// runs to work out the error bounds.
func Explain(circuit Circuit, data Data, table io.Reader) (*Explanation, error) {
	t, result, err := plain(circuit, data, table)
	if err != nil {
		return nil, err
	}
	e := explainPlan(t)
	e.Inferred = append(e.Inferred, result.Inferred...)
	for _, in := range t.Columns() {
		e.addInput(in)
	}
	for _, condition := range t.Conditions {
		e.addCondition(condition)
	}
	for _, out := range result.Outputs {
		e.addOutput(out)
	}
	return e, nil
}

// explainPlan fills in the parameters and the costs.
func explainPlan(t *task) *Explanation {
	p := t.Program
	// The lists and maps are never nil, so that JSON has no null.
	e := &Explanation{
		Scheme:            "CKKS",
		ParameterSet:      p.Set.Name(),
		SecurityBits:      128,
		RingDegree:        p.Set.N(),
		ModulusBits:       p.Primes * scheme.PrimeBits,
		PlaintextModuli:   []uint64{},
		Depth:             t.Depth,
		Rotations:         []int{},
		Chunks:            t.Chunks,
		Upload:            t.Cost.Upload() + int64(len(t.Encoded)),
		Download:          t.Cost.Reply(),
		Keys:              int64(len(t.Cost.Keys) * p.Set.KeySize(p.Primes)),
		Ranges:            map[string]string{},
		Bounds:            map[string]float64{},
		Inferred:          []string{},
		ClientComparisons: []string{},
	}
	if !t.Graph.Approximate {
		e.Scheme = "BGV"
		e.PlaintextModuli = p.Moduli()
	}
	if len(t.Cost.Keys) > 0 {
		e.ModulusBits += scheme.PrimeBits
	}

	for _, s := range p.Steps {
		if s.Op == program.Multiply {
			e.Multiplications++
		}
	}
	for _, step := range t.Cost.Keys {
		if step == scheme.Relinearization {
			e.Relinearization = true
		} else {
			e.Rotations = append(e.Rotations, step)
		}
	}
	return e
}

func (e *Explanation) addInput(in *compile.Input) {
	if in.Kind() != compile.Numbers {
		e.details = append(e.details, line{"input " + in.Name, in.Kind().String()})
		return
	}
	span := in.Range.Scale(graph.Pow10(-in.Decimals))
	e.Ranges[in.Name] = finish.Decimal(span.Lo) + ":" + finish.Decimal(span.Hi)

	origin := "inferred"
	if in.Declared {
		origin = "declared"
	}
	text := fmt.Sprintf("%s range %s, %d decimals", origin, e.Ranges[in.Name], in.Decimals)
	e.details = append(e.details, line{"input " + in.Name, text})
}

func (e *Explanation) addCondition(c compile.Condition) {
	e.ClientComparisons = append(e.ClientComparisons, c.Text)
	text := fmt.Sprintf("the client evaluates %s and encrypts the bits, as %s", c.Text, c.Reason)
	e.details = append(e.details, line{"comparison", text})
}

func (e *Explanation) addOutput(out Output) {
	e.Bounds[out.Name] = out.Bound

	text := "exact: error bound 0"
	if out.Bound != 0 {
		text = fmt.Sprintf("error bound %g", out.Bound)
	}
	e.details = append(e.details, line{"output " + out.Name, text})
}

// String returns the explanation as a table for a terminal.
func (e *Explanation) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, l := range append(e.summary(), e.details...) {
		fmt.Fprintf(w, "%s\t%s\n", safetext.Line(l.label), safetext.Line(l.text))
	}
	_ = w.Flush() // a strings.Builder never fails
	return text.String()
}

func (e *Explanation) summary() []line {
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	plaintext := "approximate reals, under a fresh key for each run"
	if len(e.PlaintextModuli) > 0 {
		plaintext = fmt.Sprintf("exact, modulo %v", e.PlaintextModuli)
	}
	keys := "none"
	if e.Keys > 0 {
		keys = fmt.Sprintf("%s: relinearisation %t, rotations %v", size(e.Keys), e.Relinearization, e.Rotations)
	}
	return []line{
		{"scheme", e.Scheme + ", " + plaintext},
		{"parameters", fmt.Sprintf("%s: ring degree %d, %d-bit modulus", e.ParameterSet, e.RingDegree, e.ModulusBits)},
		{"security", fmt.Sprintf("%d bits; fails with probability at most 2^-40", e.SecurityBits)},
		{"depth", fmt.Sprint(e.Depth)},
		{"multiplications", fmt.Sprint(e.Multiplications)},
		{"chunks", fmt.Sprint(e.Chunks)},
		{"traffic", fmt.Sprintf("%s up, %s down", size(e.Upload), size(e.Download))},
		{"evaluation keys", keys},
	}
}
