package verifier_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/testenv"
)

const (
	// inMutant is set for the tests that are built from the mutated copy.
	inMutant = "ARGOS_TEST_MUTANT"
	// removedCheck names the check that the copy skips.
	removedCheck = "ARGOS_TEST_REMOVED_CHECK"
)

// mutantHelpers follows the package clause of a file that each mutated package gains.
const mutantHelpers = `
import ("os"; "strings")

func removed(check string) bool { return os.Getenv("` + removedCheck + `") == check }

func noteText(note []byte) string { return string(note[:strings.Index(string(note), "\n\n")+1]) }

// mendNote keeps the text and the first signature.
func mendNote(note []byte) []byte {
	text, lines, _ := strings.Cut(string(note), "\n\n")
	first, _, _ := strings.Cut(lines, "\n")
	return []byte(text + "\n\n" + first + "\n")
}
`

// mutatedSources returns every source file of the mutated packages, by its path in the
// module. Mutations add no line, so positions are those of the originals.
func mutatedSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for _, m := range mutations {
		if sources[m.file] == "" {
			readPackage(sources, filepath.Dir(m.file))
		}
		sources[m.file] = m.apply(t, sources[m.file])
	}
	return sources
}

func readPackage(sources map[string]string, dir string) {
	for _, path := range Must(filepath.Glob(filepath.Join("..", dir, "*.go"))) {
		if !strings.HasSuffix(path, "_test.go") {
			sources[filepath.ToSlash(Must(filepath.Rel("..", path)))] = string(Must(os.ReadFile(path)))
		}
	}
}

func (m mutation) apply(t *testing.T, source string) string {
	before, rest, marked := strings.Cut(m.old, "«")
	if !marked {
		before, rest = "", m.old
	}
	old, after, _ := strings.Cut(rest, "»")
	if n := strings.Count(source, before+old+after); n != 1 {
		t.Fatalf("to remove %s, %s must have %q once, and has it %d times", m.check, m.file, m.old, n)
	}
	replacement := strings.NewReplacer("@", old, "$", "removed("+strconv.Quote(m.check)+")").Replace(m.new)
	return strings.Replace(source, before+old+after, before+replacement+after, 1)
}

// writeOverlay returns the file for the go command's -overlay.
func writeOverlay(t *testing.T, sources map[string]string) string {
	for _, path := range slices.Collect(maps.Keys(sources)) {
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "mutant.go")] = "package " + filepath.Base(dir) + mutantHelpers
	}

	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, source := range sources {
		replace[Must(filepath.Abs(filepath.Join("..", path)))] = write(strconv.Itoa(len(replace)), []byte(source))
	}
	return write("overlay.json", Must(json.Marshal(map[string]map[string]string{"Replace": replace})))
}

// TestVectorsNoticeEachRemovedCheck builds the tests once more, from a copy in which any
// one check can be switched off, and runs itself there.
func TestVectorsNoticeEachRemovedCheck(t *testing.T) {
	if os.Getenv(inMutant) != "" {
		removeEachCheck(t)
		return
	}
	testenv.Long(t)
	overlay := writeOverlay(t, mutatedSources(t))
	cmd := exec.CommandContext(t.Context(),
		"go", "test", "-count=1", "-trimpath", "-vet=off", "-overlay", overlay, "-run", "^"+t.Name()+"$", ".")
	cmd.Env = append(os.Environ(), inMutant+"=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func removeEachCheck(t *testing.T) {
	file := readVectors(t)
	for _, v := range file.Cases {
		t.Setenv(removedCheck, "")
		if got := file.run(v); got != v.want() {
			t.Errorf("%v: with no check removed, the copy gives %q", v, got)
		}
		t.Setenv(removedCheck, v.Check)
		if v.Check != "" && file.run(v) == v.want() {
			t.Errorf("%v: the result is the same without the check", v)
		}
	}
}

// TestEveryGuardHasAMutation notices a new `if` or `case` that refuses. It cannot see a
// term that joins an existing condition, or a function that returns a bare comparison.
func TestEveryGuardHasAMutation(t *testing.T) {
	unused := slices.Clone(unmutated)
	for path, source := range mutatedSources(t) {
		for _, g := range findGuards(path, source) {
			excuses := func(entry string) bool { return entry == g.function || entry == g.function+": "+g.condition }
			unused = slices.DeleteFunc(unused, excuses)
			if !slices.ContainsFunc(unmutated, excuses) {
				t.Errorf("%v: %q needs a row in the specification, a vector and a mutation, or an entry in unmutated",
					g.position, g.function+": "+g.condition)
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("unmutated lists guards that are gone: %q", unused)
	}
}

type guard struct {
	position            token.Position
	function, condition string
}

// findGuards lists the guards that no mutation has touched, but for those that pass on an error.
func findGuards(path, source string) (guards []guard) {
	files := token.NewFileSet()
	lines := strings.Split(source, "\n")
	function := ""
	ast.Inspect(Must(parser.ParseFile(files, path, source, 0)), func(node ast.Node) bool {
		if declaration, ok := node.(*ast.FuncDecl); ok {
			function = declaration.Name.Name
		}
		condition, body := branchOf(node)
		if condition == nil || !refuses(body) {
			return true
		}
		g := guard{files.Position(condition.Pos()), function, types.ExprString(condition)}
		if g.condition != "err != nil" && !strings.Contains(lines[g.position.Line-1], "removed(") {
			guards = append(guards, g)
		}
		return true
	})
	return guards
}

func branchOf(node ast.Node) (condition ast.Expr, body []ast.Stmt) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Cond, node.Body.List
	case *ast.CaseClause:
		if len(node.List) > 0 {
			return node.List[0], node.Body
		}
	}
	return nil, nil
}

var (
	refusal = regexp.MustCompile(`^(false$|failure\(|errors\.New\(|fmt\.Errorf\(|[eE]rr[A-Z])`)
	// A parser that ignored these would have nothing to go on with.
	truncation = regexp.MustCompile(`^err\w+Truncated$`)
)

func refuses(body []ast.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	last, ok := body[len(body)-1].(*ast.ReturnStmt)
	if !ok || len(last.Results) == 0 {
		return false
	}
	result := types.ExprString(last.Results[len(last.Results)-1])
	return refusal.MatchString(result) && !truncation.MatchString(result)
}
