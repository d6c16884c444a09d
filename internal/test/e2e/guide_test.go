//go:build linux

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

var fence = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```")

// follow does what a page says, in a new folder and on a free port: it writes each
// block that names a file, and runs the sh blocks but for those that use make.
func follow(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), page))
	free, listenErr := net.Listen("tcp", "127.0.0.1:0")
	must(t, err, listenErr, free.Close())
	dir, script := t.TempDir(), "set -e\ntrap 'kill $(jobs -p); wait' EXIT\n"
	for _, block := range fence.FindAllStringSubmatch(strings.ReplaceAll(string(text), "127.0.0.1:8080", free.Addr().String()), -1) {
		if language, file, content := block[1], block[2], block[3]; file != "" {
			write(t, dir, file, content)
		} else if language == "sh" && !strings.Contains(content, "make ") {
			script += content
		}
	}
	cmd := exec.Command("timeout", "300", "bash", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + testenv.Bin(t) + ":" + os.Getenv("PATH"), "ARGOS_HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

func TestTheDocsCommandsWork(t *testing.T) {
	t.Parallel()
	for page, wants := range map[string][]string{
		"README.md":        {"16200", "grace,compilers,6100", "\nalan\n"},
		"docs/operator.md": {"a1b2", "c3d4", "signed, version 2"},
	} {
		out := follow(t, page)
		for _, want := range wants {
			if !strings.Contains(out, want) {
				t.Errorf("%s: no %q in:\n%s", page, want, out)
			}
		}
	}
}

var markdownLink = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	top, _ := filepath.Glob(filepath.Join(testenv.Root(t), "*.md"))
	docs, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md"))
	for _, page := range append(top, docs...) {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, link := range markdownLink.FindAllStringSubmatch(fence.ReplaceAllString(string(text), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s", filepath.Base(page), link[1])
			}
		}
	}
}
