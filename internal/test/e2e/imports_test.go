package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

const module = "github.com/argos/argos/"

// The table of docs/architecture.md. A name that ends in a slash is a whole tree.
func TestForbiddenImports(t *testing.T) {
	const lattigo, cgo = "github.com/tuneinsight/lattigo/", "C"
	ours := func(names ...string) []string {
		for i := range names {
			names[i] = module + names[i]
		}
		return names
	}
	application := ours("monitor", "tpm", "api")
	enclaveHalf := append(ours("client", "verifier", "internal/data/table", "internal/data/items", "internal/data/importer", "internal/data/normalize"), "net")
	for pkg, forbidden := range map[string][]string{
		"transcript":        {module},
		"tpm":               {"net/http", cgo},
		"monitor":           append(ours("fhe/", "pir/", "psi/", "fhe", "pir", "psi"), "net/http", lattigo),
		"cmd/argos-monitor": {"net/http", lattigo, cgo, "github.com/nats-io/"},
		"enclave":           append(ours("tpm", "monitor"), "net"),
		"api":               append(ours("tpm", "monitor"), lattigo),
		"verifier":          append(ours("monitor", "tpm"), "net/http", cgo),
		"client":            application, "fhe": application, "pir": application, "psi": application,
		"fhe/server": enclaveHalf, "pir/server": enclaveHalf, "psi/server": enclaveHalf, "cmd/argos-enclave": enclaveHalf,
	} {
		// Each line is a dependency, or C for one outside the standard library that uses cgo.
		list := exec.Command("go", "list", "-deps", "-f", `{{if .DepOnly}}{{.ImportPath}}{{end}} {{if and .CgoFiles (not .Standard)}}C{{end}}`, "./"+pkg)
		list.Dir, list.Env, list.Stderr = testenv.Root(t), append(os.Environ(), "CGO_ENABLED=1", "GOOS=linux"), t.Output()
		out, err := list.Output()
		if err != nil {
			t.Errorf("%s: %v", pkg, err)
		}
		for dep := range strings.FieldsSeq(string(out)) {
			if slices.ContainsFunc(forbidden, func(f string) bool { return dep == f || strings.HasSuffix(f, "/") && strings.HasPrefix(dep, f) }) {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
	}
}
