package fileguard_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/argos/argos/fhe/cli"
	"github.com/argos/argos/internal/cli"
	"github.com/argos/argos/internal/data/publisher"
	_ "github.com/argos/argos/pir/cli"
	_ "github.com/argos/argos/psi/cli"
)

// These tests tell inputs from outputs by the words of the help, and so find a
// flag that the guard's own tables miss.
var (
	mentionsPath    = regexp.MustCompile("(?i)`(\\w+=)?(file|folder|dir|directory|path)s?`")
	mentionsWriting = regexp.MustCompile(`\b(write|save)\b`)
	// These only sound like outputs.
	notOutputs = []string{"previous", "ovmf-vars"}
	// An output may replace these inputs.
	updated = notOutputs
)

func isOutput(flag *pflag.Flag) bool {
	writes := flag.Name == "output" || mentionsWriting.MatchString(flag.Usage)
	return mentionsPath.MatchString(flag.Usage) && writes && !slices.Contains(notOutputs, flag.Name)
}

func isInput(flag *pflag.Flag) bool { return mentionsPath.MatchString(flag.Usage) && !isOutput(flag) }

// eachFlag visits the flags of the whole tree that match.
func eachFlag(cmd *cobra.Command, matches func(*pflag.Flag) bool, visit func(*cobra.Command, *pflag.Flag)) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if matches(flag) {
			visit(cmd, flag)
		}
	})
	for _, sub := range cmd.Commands() {
		eachFlag(sub, matches, visit)
	}
}

// expectRefusal runs a new copy of a command, without cobra's checks of required flags and arguments.
func expectRefusal(t *testing.T, like *cobra.Command, want string, args ...string) {
	t.Helper()
	cmd, _, err := cli.NewRoot().Find(strings.Fields(like.CommandPath())[1:])
	check(t, err)
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	cmd.SetContext(t.Context())
	check(t, cmd.ParseFlags(args))
	if err := cmd.RunE(cmd, cmd.Flags().Args()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %s: got %v, want %q", cmd.CommandPath(), args, err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enterNewFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ARGOS_HOME", "home")
	for _, variable := range []string{"ARGOS_SERVER", "ARGOS_POLICY"} {
		t.Setenv(variable, "")
	}
}

func TestNoInputIsDropped(t *testing.T) {
	enterNewFolder(t)
	flags := 0
	eachFlag(cli.NewRoot(), isInput, func(cmd *cobra.Command, flag *pflag.Flag) {
		_, repeats := flag.Value.(pflag.SliceValue)
		if repeats || cmd.CommandPath()+" "+flag.Name == "argos policy init policy" {
			return
		}
		flags++
		expectRefusal(t, cmd, `both "a" and "b"`, "--"+flag.Name, "a", "--"+flag.Name+"=b")
	})
	if flags < 100 {
		t.Errorf("only %d flags were tried", flags)
	}
}

// aim returns the value that makes an output flag write to a file, through a link.
func aim(t *testing.T, flag *pflag.Flag, file string) string {
	dir := t.TempDir()
	target, err := filepath.Abs(file)
	check(t, err)
	for _, name := range []string{"link", "ak.pub", "plot.svg"} {
		check(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	if strings.Contains(flag.Usage, "`folder`") {
		return dir
	}
	return filepath.Join(dir, "link")
}

func TestNoOutputReplacesAKeyAPolicyOrAnInput(t *testing.T) {
	enterNewFolder(t)
	_, err := publisher.CreateKey("key", "me")
	check(t, err)
	check(t, os.WriteFile("policy", []byte("version: 1\nlevel: host\nreferences: []\n"), 0o600))
	check(t, os.WriteFile("input", []byte("a,b\n"), 0o600))

	flags := 0
	eachFlag(cli.NewRoot(), isOutput, func(cmd *cobra.Command, output *pflag.Flag) {
		flags++
		at := func(file string) string { return "--" + output.Name + "=" + aim(t, output, file) }
		if cmd.CommandPath() == "argos key create" {
			expectRefusal(t, cmd, "never overwritten", at("input"))
			return
		}
		expectRefusal(t, cmd, "is a private key", at("key"))
		expectRefusal(t, cmd, "is a policy", at("policy"))
		eachFlag(cmd, isInput, func(_ *cobra.Command, input *pflag.Flag) {
			if !slices.Contains(updated, input.Name) {
				expectRefusal(t, cmd, "is the input that --"+input.Name, at("input"), "--"+input.Name, "input")
			}
		})
		for i, word := range strings.Fields(cmd.Use)[1:] {
			if strings.HasPrefix(word, "-") {
				break
			}
			if slices.Contains([]string{"FILE", "RECEIPT"}, strings.Trim(word, "{[]")) {
				args := append(slices.Repeat([]string{"name"}, i), "input", at("input"))
				expectRefusal(t, cmd, "is the source file", args...)
			}
		}
	})
	if flags < 15 {
		t.Errorf("only %d flags were tried", flags)
	}
}
