package verifier_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var update = flag.Bool("update", false, "write "+vectorsPath+" anew")

const vectorsPath = "../docs/vectors/verifier.json"

// A vectorFile is what the specification's section on test vectors describes.
type vectorFile struct {
	Auditor      string            `json:"auditor"`
	Cases        []vector          `json:"cases"`
	Policies     map[string]string `json:"policies"`
	Publications map[string]string `json:"publications"`
	Receipts     map[string]string `json:"receipts"`
}

type vector struct {
	Name        string          `json:"name"`
	Check       string          `json:"check,omitempty"`
	Level       string          `json:"level,omitempty"`
	Policy      string          `json:"policy"`
	Receipt     string          `json:"receipt,omitempty"`
	Dataset     string          `json:"dataset,omitempty"`
	Publication string          `json:"publication,omitempty"`
	Time        time.Time       `json:"time,omitzero"`
	Error       string          `json:"error,omitempty"`
	Verdict     json.RawMessage `json:"verdict,omitempty"`
}

func (v vector) String() string { return v.Check + " (" + v.Level + "): " + v.Name }

// want is the error's name, the verdict, or "" for a policy that only has to open.
func (v vector) want() string { return v.Error + string(v.Verdict) }

var errorNames = map[error]string{
	verifier.ErrUnknownAK: "key",
	verifier.ErrQuote:     "quote",
	verifier.ErrPCRs:      "pcrs",
	verifier.ErrHead:      "head",
	verifier.ErrInclusion: "inclusion",
	verifier.ErrProgram:   "program",
	verifier.ErrDataset:   "dataset",
	verifier.ErrLevel:     "level",
	verifier.ErrExpired:   "expired",
	verifier.ErrRevoked:   "revoked",
	verifier.ErrPolicy:    "policy",
}

func errorName(err error) string {
	for step, name := range errorNames {
		if errors.Is(err, step) {
			return name
		}
	}
	return err.Error()
}

// run returns a vector's result, in the form of [vector.want].
func (f *vectorFile) run(v vector) string {
	policy, err := verifier.OpenPolicy([]byte(expand(f.Policies[v.Policy])), f.Auditor)
	if err != nil {
		return errorName(err)
	}
	if v.Receipt == "" {
		return ""
	}

	var receipt transcript.Receipt
	if receipt.UnmarshalBinary(Must(base64.StdEncoding.DecodeString(expand(f.Receipts[v.Receipt])))) != nil {
		return "malformed"
	}
	dataset := verifier.Dataset{Name: v.Dataset, Publication: []byte(expand(f.Publications[v.Publication]))}
	verdict, err := policy.Verify(&receipt, dataset, v.Time)
	if err != nil {
		return errorName(err)
	}
	return string(Must(json.Marshal(verdict)))
}

var repetition = regexp.MustCompile(`«(\d+)×([^»]*)»`)

func expand(text string) string {
	return repetition.ReplaceAllStringFunc(text, func(match string) string {
		parts := repetition.FindStringSubmatch(match)
		var out strings.Builder
		for i := range Must(strconv.Atoi(parts[1])) {
			out.WriteString(strings.ReplaceAll(parts[2], "#", strconv.Itoa(i)))
		}
		return out.String()
	})
}

func readVectors(t *testing.T) *vectorFile {
	decoder := json.NewDecoder(bytes.NewReader(Must(os.ReadFile(vectorsPath))))
	decoder.DisallowUnknownFields()
	var file vectorFile
	if err := decoder.Decode(&file); err != nil {
		t.Fatal(err)
	}
	return &file
}

// A check is a row of the specification's tables.
type check struct {
	fails  string   // the error's name, or "" if it only shapes the verdict
	levels []string // or just "" if it has none
}

var checkRow = regexp.MustCompile("(?m)^\\| `([a-z0-9-]+)` \\| (?:`([a-z]+)` )?\\| ([a-z, ]*)\\| .* \\|$")

func readChecks(t *testing.T) map[string]check {
	checks := map[string]check{}
	for _, page := range []string{"../docs/spec/protocol.md", "../docs/spec/policy.md"} {
		for _, row := range checkRow.FindAllStringSubmatch(string(Must(os.ReadFile(page))), -1) {
			levels := strings.Split(strings.TrimSpace(row[3]), ", ")
			if levels[0] == "all" {
				levels = policyfile.Levels
			}
			if _, listed := checks[row[1]]; listed {
				t.Errorf("the specification lists %s twice", row[1])
			}
			checks[row[1]] = check{fails: row[2], levels: levels}
		}
	}
	return checks
}

func TestVectors(t *testing.T) {
	if *update {
		writeVectors(t)
	}
	file := readVectors(t)
	for _, v := range file.Cases {
		if got := file.run(v); got != v.want() {
			t.Errorf("%v: got %q, want %q", v, got, v.want())
		}
	}
}

func TestSpecificationVectorsAndMutationsListTheSameChecks(t *testing.T) {
	checks := readChecks(t)
	cases := readVectors(t).Cases
	for name, c := range checks {
		if !slices.ContainsFunc(mutations, func(m mutation) bool { return m.check == name }) {
			t.Errorf("no mutation removes %s", name)
		}
		for _, level := range c.levels {
			aims := func(v vector) bool { return v.Check == name && v.Level == level && v.Error == c.fails }
			if !slices.ContainsFunc(cases, aims) {
				t.Errorf("no vector aims at %s, at level %q, with error %q", name, level, c.fails)
			}
		}
	}

	for _, m := range mutations {
		if _, listed := checks[m.check]; !listed {
			t.Errorf("the specification lacks %s, which a mutation removes", m.check)
		}
	}
	for _, v := range cases {
		if v.Check != "" && !slices.Contains(checks[v.Check].levels, v.Level) {
			t.Errorf("the specification lacks the check or the level of %v", v)
		}
	}
}
