//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

// The tests in this file do what a reader of the README or of a guide does. The
// opening line of each fenced block says what becomes of it:
//
//	csv staff.csv   A block that names a file is saved under that name.
//	sh              The commands run, all in one shell, and must succeed. A block is
//	                left out if it starts with the comment "# Needs", or calls make.
//	text            The last commands must have printed these lines, in this order.
//	                They may print others between, and … stands for any text.
//
// A server that the reader leaves running in a terminal of its own, with "argos serve
// --config FILE", goes to the background, and the next command waits until it is ready.
//
// A guide that links to the practice server has that page followed first.

const (
	practicePage = "docs/guide/practice-server.md"
	inBackground = `$1 2>> serve.log &
server=$$!
until curl -ksf --noproxy '*' -o /dev/null https://127.0.0.1:8080/readyz; do kill -0 $$server; sleep 0.1; done`
)

var (
	fence      = regexp.MustCompile("(?ms)^ *```(\\w*) ?(\\S*)\n(.*?)^ *```")
	cannotRun  = regexp.MustCompile(`(?m)\A *# Needs |^make `)
	foreground = regexp.MustCompile(`(?m)^(argos serve --config \S+) *(#.*)?$`)
	headings   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	localLinks = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
)

// A step is one block of commands, and the lines that the page shows for it.
type step struct {
	commands string
	shown    []string
}

func TestTheReadmeWorks(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	printed := follow(t, "README.md")

	// The README gives these results in comments.
	for _, want := range []string{"16200", "grace,compilers,6100", "edsger,theory,5800"} {
		if !strings.Contains(printed, want) {
			t.Errorf("no %q in:\n%s", want, printed)
		}
	}
}

func TestTheGuidesWork(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	for _, page := range pagesUnder(t, "docs/guide") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			follow(t, page)
		})
	}
}

// follow does what a page says, in a new folder and on free ports. It checks the
// output that the page shows, and returns all that the commands printed.
func follow(t *testing.T, page string) string {
	text := readPage(t, page)
	if strings.Contains(text, filepath.Base(practicePage)+")") && page != "README.md" {
		text = readPage(t, practicePage) + text
	}

	text = foreground.ReplaceAllString(text, inBackground)

	dir := t.TempDir()
	steps := prepareSteps(t, dir, onFreePorts(t, text))
	outputs := runSteps(t, dir, steps)
	for i, s := range steps {
		if line, missing := firstMissingLine(s.shown, outputs[i]); missing {
			t.Errorf("the page shows %q for:\n%s\nbut that printed:\n%s", line, s.commands, outputs[i])
		}
	}
	return strings.Join(outputs, "")
}

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), page))
	must(t, err)
	return string(text)
}

// onFreePorts replaces the addresses of the server and the proxy.
func onFreePorts(t *testing.T, text string) string {
	var pairs []string
	for _, address := range []string{"127.0.0.1:8080", "127.0.0.1:8081"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		// Both stay open until the end, so that the two ports differ.
		defer listener.Close()
		pairs = append(pairs, address, listener.Addr().String())
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// prepareSteps saves a page's files in dir, and returns its commands.
func prepareSteps(t *testing.T, dir, text string) []step {
	var steps []step
	afterStep := false
	for _, block := range fence.FindAllStringSubmatch(text, -1) {
		language, file, content := block[1], block[2], block[3]
		isStep := language == "sh" && file == "" && !cannotRun.MatchString(content)
		switch {
		case file != "":
			write(t, dir, file, content)
		case isStep:
			steps = append(steps, step{commands: content})
		case language == "text" && afterStep:
			steps[len(steps)-1].shown = strings.Split(strings.TrimSpace(content), "\n")
		case language == "text":
			t.Errorf("this output follows no commands that run:\n%s", content)
		case language == "go":
			t.Errorf("this Go code names no file, so nothing compiles it:\n%s", content)
		}
		afterStep = isStep
	}
	return steps
}

// runSteps runs the steps in one shell, and returns what each printed on its
// standard output and standard error.
func runSteps(t *testing.T, dir string, steps []step) []string {
	const separator = "--- end of step ---"
	script := "set -e\ntrap 'jobs -p | xargs -r kill || true; wait' EXIT\n"
	for _, s := range steps {
		script += s.commands + fmt.Sprintf("echo %q\n", separator)
	}

	cmd := exec.Command("timeout", "300", "bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = readerEnv(t)
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, printed)
	}
	return strings.Split(string(printed), separator+"\n")
}

// readerEnv is the environment of a reader who has built the programs. It keeps
// Go's settings, so that the guides' Go programs build from the same caches.
func readerEnv(t *testing.T) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "GO") && !strings.HasPrefix(variable, "HOME=")
	})
	return append(env,
		"PATH="+testenv.Bin(t)+":"+os.Getenv("PATH"),
		"GOFLAGS=-trimpath "+os.Getenv("GOFLAGS"),
		"CHECKOUT="+testenv.Root(t),
		"ARGOS_HOME="+t.TempDir(),
		"ARGOS_TPM=simulator", // whatever this machine has
	)
}

// firstMissingLine returns the first shown line that is not a whole line of what
// was printed after the line before it.
func firstMissingLine(shown []string, printed string) (line string, missing bool) {
	rest := strings.Split(printed, "\n")
	for _, line := range shown {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		at := slices.IndexFunc(rest, pattern.MatchString)
		if at < 0 {
			return line, true
		}
		rest = rest[at+1:]
	}
	return "", false
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	top, err := fs.Glob(os.DirFS(testenv.Root(t)), "*.md")
	must(t, err)

	for _, page := range append(top, pagesUnder(t, "docs")...) {
		for _, link := range localLinks.FindAllStringSubmatch(readProse(t, page), -1) {
			checkLink(t, page, link[1], link[2])
		}
	}
}

// checkLink checks a link to path#anchor. An empty path is the page itself.
func checkLink(t *testing.T, page, path, anchor string) {
	target := page
	if path != "" {
		target = filepath.Join(filepath.Dir(page), path)
	}
	if _, err := os.Stat(filepath.Join(testenv.Root(t), target)); err != nil {
		t.Errorf("%s links to %s, which does not exist", page, path)
		return
	}
	if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
		t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
	}
}

// anchorsOf returns the names that GitHub gives to a page's headings.
func anchorsOf(t *testing.T, page string) []string {
	var anchors []string
	for _, heading := range headings.FindAllStringSubmatch(readProse(t, page), -1) {
		words := notInSlug.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// readProse returns a page without its fenced blocks.
func readProse(t *testing.T, page string) string {
	return fence.ReplaceAllString(readPage(t, page), "")
}

// pagesUnder returns the Markdown files in a folder of the repository, at any depth.
func pagesUnder(t *testing.T, folder string) []string {
	var pages []string
	err := fs.WalkDir(os.DirFS(testenv.Root(t)), folder, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	})
	must(t, err)
	return pages
}
