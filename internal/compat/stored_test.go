//go:build linux

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

// A folder holds what a release stored. Its keys and tokens were made for this
// test, and protect nothing.
type folder struct {
	*testing.T
	dir string
}

// copyOf returns a copy of a recorded folder, which a test may change.
func copyOf(t *testing.T, recorded string) folder {
	f := folder{t, t.TempDir()}
	f.check(os.CopyFS(f.dir, os.DirFS(recorded)))
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) read(name string) string {
	data, err := os.ReadFile(f.path(name))
	f.check(err)
	return strings.TrimSpace(string(data))
}

func (f folder) write(name, text string) { f.check(os.WriteFile(f.path(name), []byte(text), 0o644)) }

func (f folder) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// run runs argos in the folder, requires that it prints want, and returns its output.
func (f folder) run(s *testenv.Server, want, command string) string {
	f.Helper()
	env := []string{"ARGOS_HOME=" + f.path("home")}
	if s != nil {
		env = append(s.Env(), env...)
	}
	var stderr strings.Builder
	cmd := testenv.Command(f, env, strings.Fields(command)...)
	cmd.Dir = f.dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil || !strings.Contains(string(out)+stderr.String(), want) {
		f.Fatalf("argos %s: %v, want %q in:\n%s%s", command, err, want, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Each folder testdata/vN was written by the release that introduced a format
// version. Never change one. v1 holds one of everything, and each later folder
// holds what was new.
func TestWhatAReleaseStoredOpens(t *testing.T) {
	t.Parallel()
	const first = "testdata/v1"
	if _, err := os.Stat(first); *record && err != nil {
		dir, _ := filepath.Abs(first)
		store(folder{t, dir})
	}
	releases, _ := filepath.Glob("testdata/v*")
	if len(releases) == 0 {
		t.Fatal("there are no stored files")
	}
	openers := map[string]func(folder){"v1": openV1, "v2": openV2}
	for _, release := range releases {
		name := filepath.Base(release)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			open := openers[name]
			if open == nil {
				t.Fatal("no test opens this folder")
			}
			open(copyOf(t, release))
		})
	}
}

func openV1(f folder) {
	auditor := f.run(nil, f.read("auditor.pub"), "key show auditor.key")
	f.run(nil, "people", "policy show") // what connect saved
	f.run(nil, "verified", "verify receipt.json --policy policy.yaml")
	f.run(nil, "verified", "verify receipt.json --auditor "+auditor)
	f.run(nil, "lovelace", "verify receipt.json --evidence evidence.json")
	f.run(nil, "", "audit report --batches batches.log --policy policy.yaml")
	f.run(nil, "", "dataset verify people.argos --source people.csv")

	s := testenv.Start(f, testenv.Options{State: f.path("state"), Dir: f.dir, Datasets: map[string]string{
		"words": "words.argos", "numbers": "numbers.argos", "records": "records.argos",
	}})
	ak := regexp.MustCompile(`ak: \S+`).FindString(f.read("policy.yaml"))
	if ak == "" || !strings.Contains(string(s.Policy().Bytes()), ak) {
		f.Error("the simulator has another identity")
	}
	f.run(s, "", "policy pin people --publisher "+f.run(nil, "", "key show publisher.key"))
	f.run(s, "hopper", "pir get people GRACE") // a stored file and its delta
	f.run(s, "wxyz", "pir get records --index 1")
	f.run(s, "pear", "psi match words words.txt")
	f.run(s, "60", "fhe run --input query.csv --table numbers --expr y=sum(table.n*q)")
	f.run(s, "version 3", "dataset publish people people.argos --token-file admin.token --sign publisher.key")
	before := len(f.read("batches.log"))
	f.run(s, "", "audit fetch -o batches.log")
	if len(f.read("batches.log")) <= before {
		f.Error("the mirror did not resume")
	}
}

func store(f folder) {
	f.check(os.MkdirAll(f.dir, 0o755))
	people := "name,surname\nada,lovelace\nalan,turing\nedsger,dijkstra\nbarbara,liskov\n" +
		"claude,shannon\nemmy,noether\nkurt,goedel\nleslie,lamport\n"
	for name, text := range map[string]string{
		"people.csv":  people,
		"words.txt":   "apple\npear\n",
		"numbers.csv": "n\n1\n2\n3\n",
		"query.csv":   "q\n10\n",
		"records.bin": "abcdwxyz",
	} {
		f.write(name, text)
	}
	f.run(nil, "", "dataset build psi words.txt -o words.argos")
	f.run(nil, "", "dataset build table numbers.csv -o numbers.argos")
	f.run(nil, "", "dataset build pir records.bin --record-size 4 -o records.argos")
	f.write("auditor.pub", f.run(nil, "", "key create -o auditor.key")+"\n")
	f.write("admin.token", f.run(nil, "", "token create --admin --state state")+"\n")

	s := testenv.Start(f, testenv.Options{
		State: f.path("state"),
		Dir:   f.dir,
		Args:  []string{"--signed-policy", "policy.signed"},
	})
	f.run(s, "", "policy pin people --publisher "+f.run(nil, "", "key create -o publisher.key"))
	const build = "dataset build pir people.csv --key name --normalize lower -o people.argos"
	const publish = "dataset publish people people.argos --token-file admin.token " +
		"--sign publisher.key --expires 2126-01-01"
	f.run(nil, "", build)
	f.run(s, "whole file", publish)
	f.write("people.csv", people+"grace,hopper\n")
	f.run(nil, "", build+" --previous people.argos")
	f.run(s, "a delta", publish)

	f.run(s, "", "policy sign --key auditor.key --expires 2126-01-01 -o policy.signed")
	f.write("policy.yaml", string(s.Policy().Bytes()))
	f.run(nil, "", "connect "+s.URL+" --auditor auditor.pub")
	f.run(nil, "turing", "pir get people alan")
	f.run(nil, "lovelace", "pir get people ada --receipt receipt.json --evidence evidence.json")
	f.run(nil, "", "audit fetch -o batches.log")
	s.Stop()
}
