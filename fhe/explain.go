package fhe

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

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

	details [][2]string // of the inputs and outputs, in order
}

// Explain plans a circuit with no server. Its arguments are those of [Plain], which it
// runs to work out the error bounds.
func Explain(circuit Circuit, data Data, table io.Reader) (*Explanation, error) {
	t, result, err := plain(circuit, data, table)
	if err != nil {
		return nil, err
	}
	p := t.Program
	e := &Explanation{
		Scheme: "CKKS", ParameterSet: p.Set.Name(), SecurityBits: 128, RingDegree: p.Set.N(),
		ModulusBits: (p.Primes + min(len(t.Cost.Keys), 1)) * scheme.PrimeBits, PlaintextModuli: []uint64{},
		Depth: t.Depth, Rotations: []int{}, Chunks: t.Chunks,
		Upload: t.Cost.Upload() + int64(len(t.Encoded)), Download: t.Cost.Reply(), Keys: int64(len(t.Cost.Keys) * p.Set.KeySize(p.Primes)),
		Ranges: map[string]string{}, Bounds: map[string]float64{},
	}
	if !t.Graph.Approximate {
		e.Scheme, e.PlaintextModuli = "BGV", p.Moduli()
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
	for _, in := range t.Inputs {
		span, origin := in.Range.Scale(graph.Pow10(-in.Decimals)), "inferred"
		if e.Ranges[in.Name] = finish.Decimal(span.Lo) + ":" + finish.Decimal(span.Hi); in.Declared {
			origin = "declared"
		}
		e.details = append(e.details, [2]string{"input " + in.Name, fmt.Sprintf("%s range %s, %d decimals", origin, e.Ranges[in.Name], in.Decimals)})
	}
	for _, out := range result.Outputs {
		bound := "exact: error bound 0"
		if e.Bounds[out.Name] = out.Bound; out.Bound != 0 {
			bound = fmt.Sprintf("error bound %g", out.Bound)
		}
		e.details = append(e.details, [2]string{"output " + out.Name, bound})
	}
	return e, nil
}

// String returns the explanation as a table for a terminal.
func (e *Explanation) String() string {
	plaintext, keys := "approximate reals, under a fresh key for each run", "none"
	if len(e.PlaintextModuli) > 0 {
		plaintext = fmt.Sprintf("exact, modulo %v", e.PlaintextModuli)
	}
	if e.Keys > 0 {
		keys = fmt.Sprintf("%s: relinearisation %t, rotations %v", humanize.IBytes(uint64(e.Keys)), e.Relinearization, e.Rotations)
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range append([][2]string{
		{"scheme", e.Scheme + ", " + plaintext},
		{"parameters", fmt.Sprintf("%s: ring degree %d, %d-bit modulus", e.ParameterSet, e.RingDegree, e.ModulusBits)},
		{"security", fmt.Sprintf("%d bits; fails with probability at most 2^-40", e.SecurityBits)},
		{"depth", fmt.Sprint(e.Depth)},
		{"multiplications", fmt.Sprint(e.Multiplications)},
		{"chunks", fmt.Sprint(e.Chunks)},
		{"traffic", fmt.Sprintf("%s up, %s down", humanize.IBytes(uint64(e.Upload)), humanize.IBytes(uint64(e.Download)))},
		{"evaluation keys", keys},
	}, e.details...) {
		fmt.Fprintf(w, "%s\t%s\n", safetext.Line(line[0]), line[1])
	}
	_ = w.Flush()
	return text.String()
}
