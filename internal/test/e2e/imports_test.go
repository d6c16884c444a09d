package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/test/testenv"
)

// These tests hold the two tables of docs/architecture.md.

const module = "github.com/argos/argos/"

// groups are the folders of internal/. Each may import only those before it.
var groups = []string{
	"base", "trusted", "lattice", "data", "attest", "web", "audit", "serve", "bench", "cli", "test", "compat",
}

var loadPackages = sync.OnceValues(func() ([]*packages.Package, error) {
	return packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports,
		Env:  append(os.Environ(), "CGO_ENABLED=1", "GOOS=linux"),
	}, module+"...")
})

// ourPackages returns the module's packages, without their tests, by relative path.
func ourPackages(t *testing.T) map[string]*packages.Package {
	t.Helper()
	loaded, err := loadPackages()
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages do not load: %v", err)
	}
	byPath := map[string]*packages.Package{}
	for _, p := range loaded {
		byPath[strings.TrimPrefix(p.PkgPath, module)] = p
	}
	return byPath
}

// groupOf returns the position of a package's group, or -1 outside internal/.
func groupOf(path string) int {
	inside, ok := strings.CutPrefix(strings.TrimPrefix(path, module), "internal/")
	if !ok {
		return -1
	}
	folder, _, _ := strings.Cut(inside, "/")
	return slices.Index(groups, folder)
}

func TestEveryInternalFolderIsAGroup(t *testing.T) {
	entries, err := os.ReadDir(filepath.Join(testenv.Root(t), "internal"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !slices.Contains(groups, entry.Name()) {
			t.Errorf("internal/%s is not a group", entry.Name())
		}
	}
}

func TestAGroupImportsOnlyEarlierGroups(t *testing.T) {
	for path, p := range ourPackages(t) {
		group := groupOf(path)
		for imported := range p.Imports {
			if group >= 0 && groupOf(imported) > group {
				t.Errorf("%s imports %s", path, imported)
			}
			if group < 0 && groupOf(imported) >= slices.Index(groups, "test") {
				t.Errorf("%s imports %s, which is for tests", path, imported)
			}
			if group == 0 && strings.HasPrefix(imported, module) && groupOf(imported) != 0 {
				t.Errorf("%s knows of Argos through %s", path, imported)
			}
		}
	}
}

func TestOnlyTheCommandLineHasFlags(t *testing.T) {
	for path, p := range ourPackages(t) {
		if p.Name == "main" || slices.Contains(strings.Split(path, "/"), "cli") {
			continue
		}
		for imported := range p.Imports {
			if imported == "flag" || strings.HasPrefix(imported, "github.com/spf13/") {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestTheTrustedProgramsHoldOnlyTrustedGroups(t *testing.T) {
	for _, program := range []string{"cmd/argos-monitor", "cmd/argos-init"} {
		for _, dependency := range dependencies(t, program) {
			if groupOf(dependency) > slices.Index(groups, "trusted") {
				t.Errorf("%s imports %s", program, dependency)
			}
		}
	}
}

const lattigo = "github.com/tuneinsight/lattigo"

// cgo stands for any package outside the standard library that uses it.
const cgo = "C"

func ours(paths ...string) (full []string) {
	for _, path := range paths {
		full = append(full, module+path)
	}
	return full
}

// forbiddenImports gives each package what it must not reach, even indirectly. A
// path covers the packages below it too, unless it is the standard library's.
func forbiddenImports() map[string][]string {
	const attestation = "github.com/google/go-attestation"
	trusted := []string{"net/http", cgo, lattigo, attestation, "github.com/nats-io"}
	clientHalf := ours("monitor", "tpm", "api")
	enclaveHalf := ours("client", "verifier",
		"internal/data/table", "internal/data/items", "internal/data/importer", "internal/data/normalize")

	forbidden := map[string][]string{
		"transcript":        {strings.TrimSuffix(module, "/")},
		"enclave":           append(ours("tpm", "monitor"), "net", lattigo),
		"api":               append(ours("tpm", "monitor"), lattigo),
		"verifier":          append(ours("monitor", "tpm"), "net/http", cgo, lattigo, attestation),
		"client":            clientHalf,
		"receipt":           clientHalf,
		"dataset":           clientHalf,
		"cmd/argos-enclave": enclaveHalf,
	}
	for _, app := range apps.All {
		trusted = append(trusted, module+app.Name)
		forbidden[app.Name] = clientHalf
		forbidden[app.Name+"/server"] = enclaveHalf
	}
	for _, path := range []string{"tpm", "monitor", "cmd/argos-monitor"} {
		forbidden[path] = trusted
	}
	return forbidden
}

func TestForbiddenImports(t *testing.T) {
	for path, forbidden := range forbiddenImports() {
		for _, dependency := range dependencies(t, path) {
			for _, f := range forbidden {
				if dependency == f || strings.Contains(f, ".") && strings.HasPrefix(dependency, f+"/") {
					t.Errorf("%s imports %s", path, dependency)
				}
			}
		}
	}
}

// lattigo links net/http through testify. The sandbox is what keeps an enclave off the network.
func TestEnclavesReachNetOnlyThroughLattigo(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps,
		Env:  append(os.Environ(), "GOOS=linux"),
	}, module+"cmd/argos-enclave") // which links every enclave half
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages do not load: %v", err)
	}
	packages.Visit(loaded, func(p *packages.Package) (descend bool) {
		if p.Imports["net"] != nil {
			t.Errorf("the enclave reaches net through %s", p.PkgPath)
		}
		return !strings.HasPrefix(p.PkgPath, lattigo)
	}, nil)
}

// dependencies lists all that a package imports, even indirectly.
func dependencies(t *testing.T, path string) []string {
	t.Helper()
	const format = `{{if .DepOnly}}{{.ImportPath}}{{end}} {{if and .CgoFiles (not .Standard)}}` + cgo + `{{end}}`
	list := exec.Command("go", "list", "-deps", "-f", format, module+path)
	list.Env = append(os.Environ(), "CGO_ENABLED=1", "GOOS=linux")
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return strings.Fields(string(out))
}
