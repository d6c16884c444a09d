//go:build linux

package compat

import (
	"bytes"
	"os"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/server"
	"github.com/argos/argos/internal/test/testenv"
)

// TestStoredVectorsOpen opens a dataset of vectors, a delta from it, and the evidence of a search.
func TestStoredVectorsOpen(t *testing.T) {
	t.Parallel()
	f := copyOf(t, "testdata/v2/vectors")

	f.run(nil, "3 vectors of 2 numbers, searched by cosine", "dataset verify points.argos --source points.csv")
	f.run(nil, "query 0: the top 2 by cosine for [2 1]", verifyEvidence)
	f.run(nil, "query 0: index 1, score 0.9838", verifyEvidence)

	file, err := os.ReadFile(f.path("points.argos"))
	f.check(err)
	delta, err := os.ReadFile(f.path("points2.argos.delta"))
	f.check(err)
	version, err := server.Load(bytes.NewReader(file))
	f.check(err)
	next, err := version.(enclave.Updater).Update(bytes.NewReader(delta))
	f.check(err)
	if next.Statement().Commitment() != testenv.Commitment(t, f.path("points2.argos")) {
		t.Error("the delta gives another version")
	}
}
