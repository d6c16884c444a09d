//go:build linux

package compat

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/tools/go/packages"

	"github.com/argos/argos/internal/test/testenv"
)

var record = flag.Bool("record", false, "add what is new to testdata; nothing is ever taken out")

// recordedPaths gives internal types the paths that surface.txt knows them by. No
// outside program can name such a type, so its package may move.
var recordedPaths = strings.NewReplacer(
	"internal/web/config.", "internal/config.",
	"internal/web/httpwire.", "internal/httpwire.",
)

// Every exported Go name, command, flag and route is a line of surface.txt. A line
// that no longer holds is a break. A new one must be recorded, so that nothing
// becomes a promise unnoticed.
func TestSurface(t *testing.T) {
	t.Parallel()
	now := slices.Concat(goNames(t), commands(t, nil), routes(t))
	path := filepath.Join("testdata", "surface.txt")
	text, _ := os.ReadFile(path)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("removed or changed: %s", line)
		}
	}
	if *record && !t.Failed() {
		slices.Sort(now)
		text := strings.Join(slices.Compact(now), "\n") + "\n"
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range now {
		if !slices.Contains(promised, line) {
			t.Errorf("new, so make it internal or run this test with -record: %s", line)
		}
	}
}

func goNames(t *testing.T) (lines []string) {
	config := &packages.Config{Mode: packages.NeedName, Dir: testenv.Root(t), BuildFlags: []string{"-trimpath"}}
	all, err := packages.Load(config, "./...")
	var public []string
	for _, p := range all {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal") && !strings.Contains(p.PkgPath, "/examples") {
			public = append(public, p.PkgPath)
		}
	}
	config.Mode |= packages.NeedTypes
	loaded, loadErr := packages.Load(config, public...)
	if err != nil || loadErr != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal(err, loadErr)
	}
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			if o := p.Types.Scope().Lookup(name); o.Exported() {
				for _, line := range describe(o) {
					line = strings.ReplaceAll("go "+p.PkgPath+": "+line, "github.com/argos/argos/", "")
					lines = append(lines, recordedPaths.Replace(line))
				}
			}
		}
	}
	return lines
}

// describe gives each field and method a line, so that a type may gain more. An
// interface is one line, since a new method would break its implementations.
func describe(o types.Object) (lines []string) {
	local := types.RelativeTo(o.Pkg())
	if c, ok := o.(*types.Const); ok {
		return []string{types.ObjectString(o, local) + " = " + c.Val().String()}
	}
	if _, ok := o.(*types.TypeName); !ok {
		return []string{types.ObjectString(o, local)}
	}
	member := func(kind, name string, t types.Type) string {
		return fmt.Sprintf("%s %s.%s %s", kind, o.Name(), name, types.TypeString(t, local))
	}
	if s, ok := o.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+o.Name()+" struct")
		for field := range s.Fields() {
			if field.Exported() {
				lines = append(lines, member("field", field.Name(), field.Type()))
			}
		}
	} else {
		lines = append(lines, types.ObjectString(o, local))
	}
	for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, member("method", method.Obj().Name(), method.Type()))
		}
	}
	return lines
}

var (
	subcommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
)

func commands(t *testing.T, path []string) []string {
	help := testenv.Run(t, nil, append(slices.Clip(path), "--help")...).Must(t)
	name := strings.Join(append([]string{"argos"}, path...), " ")
	lines := []string{name}
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, f := range flagLine.FindAllStringSubmatch(flags, -1) {
		if f[2] == "--help" {
			continue
		}
		lines = append(lines, name+" "+f[2])
		if f[1] != "" {
			lines = append(lines, name+" "+f[1])
		}
	}
	if list := subcommands.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			if sub := strings.Fields(line)[0]; sub != "help" {
				lines = append(lines, commands(t, append(slices.Clip(path), sub))...)
			}
		}
	}
	return lines
}

func routes(t *testing.T) (lines []string) {
	doc, err := openapi3.NewLoader().LoadFromFile(filepath.Join(testenv.Root(t), "api", "openapi.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			route := "http " + method + " " + path
			required := ""
			for _, p := range op.Parameters {
				if p.Value.Required {
					required += " " + p.Value.Name
				} else {
					lines = append(lines, route+" takes "+p.Value.Name)
				}
			}
			lines = append(lines, route+" needs ["+strings.TrimSpace(required)+"]")
		}
	}
	for name, schema := range doc.Components.Schemas {
		for property := range schema.Value.Properties {
			lines = append(lines, "json "+name+"."+property)
		}
	}
	return lines
}
