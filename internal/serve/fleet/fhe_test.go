package fleet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

// testSearch publishes signed vectors in two shards, and then a delta that changes the second.
func (h *harness) testSearch(t *testing.T) {
	source, path, query := h.path("points.csv"), h.path("points.argos"), h.path("query.csv")
	check(t, os.WriteFile(query, []byte("x,y\n0,1\n"), 0o600))
	key := h.path("points.key")
	public := h.argos(t, "key", "create", "-o", key).Must(t)
	h.argos(t, "policy", "pin", "points", "--publisher", public).Must(t)

	for _, version := range []struct {
		last, sent, want string
		flags            []string
	}{
		{last: "0,-1", sent: "in 2 shards", want: "0,0,"},
		{last: "0,9", sent: "delta", want: "0,99,", flags: []string{"--previous", path}},
	} {
		text := "x,y\n0,2\n" + strings.Repeat("1,0\n", 98) + version.last
		check(t, os.WriteFile(source, []byte(text), 0o600))
		build := []string{"dataset", "build", "vectors", source, "--shards", "2", "-o", path}
		h.argos(t, append(build, version.flags...)...).Must(t)
		expect(t, h.publish(t, "points", "--sign", key), 0, version.sent)

		got := h.argos(t, "fhe", "search", "points", "--input", query, "--top", "1").Must(t)
		if !strings.Contains(got, "score\n"+version.want) {
			t.Errorf("got %q, want %q", got, version.want)
		}
	}
	h.argos(t, "dataset", "remove", "points", "--token-file", h.Token).Must(t)
}

// testModel meets several workers with one upload of a model's keys.
func (h *harness) testModel(t *testing.T) {
	model := filepath.Join(testenv.Root(t), "fhe/testdata/models/forest3")
	row := h.path("row.csv")
	check(t, os.WriteFile(row, []byte("x0,x1,x2,x3\n-0.0603,0.342,10.1444,-188.9253\n"), 0o600))
	build := []string{"dataset", "build", "model", model + ".onnx", "--sample", model + ".input.csv"}
	commitment := h.argos(t, append(build, "-o", h.path("risk.argos"))...).Must(t)
	h.argos(t, "policy", "pin", "risk", strings.TrimSpace(commitment)).Must(t)
	h.publish(t, "risk").Must(t)

	for range 3 {
		if got := h.argos(t, "fhe", "predict", "risk", "--input", row).Must(t); !strings.Contains(got, "\nlow,") {
			t.Errorf("got %q", got)
		}
	}
	h.argos(t, "dataset", "remove", "risk", "--token-file", h.Token).Must(t)
}
