package lattice

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

const lattigoRing = "github.com/tuneinsight/lattigo/v5/ring"

// secretPaths are the functions of lattigo that secrets enter. Below degree 16 its transforms
// take other loops, which do branch.
var secretPaths = []string{
	"BRed", "nttUnrolled16Lazy", "inttLazyUnrolled16",
	"(*SubRing).Add", "(*SubRing).Sub", "(*SubRing).Reduce",
	"(*SubRing).MulCoeffsBarrett", "(*SubRing).MulCoeffsBarrettThenAdd",
	"(*SubRing).MulScalarMontgomery", "(*SubRing).MulScalarMontgomeryThenAdd",
}

var (
	functionStart = regexp.MustCompile(`^\S+/ring\.(\S+) STEXT`)
	instruction   = regexp.MustCompile(`/ring/(\w+\.go):(\d+)\)\s+(\w+)\s*(?:\S+/ring\.(\S+)\(SB\))?`)
	// conditionalJump has amd64's names and then arm64's.
	conditionalJump = regexp.MustCompile(`^(J[^M]\w*|JMI|B(EQ|NE|HS|LO|HI|LS|GE|LT|GT|LE|MI|PL|CS|CC)|[CT]BN?ZW?)$`)
	// reduction matches an if statement that compares a value with a multiple of the prime.
	reduction = regexp.MustCompile(`if .* >=? (q|Q|twoQ|fourQ|modulus) \{`)
)

// A compiled function is what the compiler's listing shows of it.
type compiled struct {
	callees []string
	// Of the instructions that its conditional subtractions became:
	instructions, jumps int
}

func lattigoSources(t *testing.T) map[string][]string {
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", lattigoRing).Output()
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(folder)), "*.go"))
	lines := map[string][]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines[filepath.Base(path)] = strings.Split(string(text), "\n")
	}
	return lines
}

func compileLattigo(t *testing.T, arch string) map[string]*compiled {
	build := exec.Command("go", "build", "-trimpath", "-gcflags=-S", lattigoRing)
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
	listing, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, listing)
	}

	sources := lattigoSources(t)
	functions := map[string]*compiled{}
	current := new(compiled)
	for text := range strings.Lines(string(listing)) {
		if match := functionStart.FindStringSubmatch(text); match != nil {
			current = new(compiled)
			functions[match[1]] = current
		}
		match := instruction.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		file, mnemonic, target := match[1], match[3], match[4]
		line, _ := strconv.Atoi(match[2])
		if mnemonic == "CALL" && target != "" {
			current.callees = append(current.callees, target)
		}
		if reduction.MatchString(sources[file][line-1]) {
			current.instructions++
			if conditionalJump.MatchString(mnemonic) {
				current.jumps++
			}
		}
	}
	return functions
}

// reach adds up a function and all that it calls.
func reach(functions map[string]*compiled, name string) (instructions, jumps int) {
	queue := []string{name}
	for i := 0; i < len(queue); i++ {
		f := functions[queue[i]]
		if f == nil {
			continue
		}
		instructions += f.instructions
		jumps += f.jumps
		for _, callee := range f.callees {
			if !slices.Contains(queue, callee) {
				queue = append(queue, callee)
			}
		}
	}
	return instructions, jumps
}

// lattigo reduces with if statements, which are constant-time only where the compiler turns them
// into conditional moves.
func TestLattigoReducesSecretsWithoutBranches(t *testing.T) {
	testenv.Long(t)
	for _, arch := range []string{"amd64", "arm64"} {
		functions := compileLattigo(t, arch)
		for _, name := range secretPaths {
			if instructions, jumps := reach(functions, name); instructions == 0 || jumps > 0 {
				t.Errorf("%s on %s: %d of %d instructions are conditional jumps", name, arch, jumps, instructions)
			}
		}
		if _, jumps := reach(functions, "nttLazy"); jumps == 0 {
			t.Errorf("the known branch in nttLazy was not seen on %s", arch)
		}
	}
}
