package fileguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/connection"
)

var (
	// pathPlaceholders mark a flag whose value is a path. A key may be given by its file.
	pathPlaceholders = []string{"file", "folder", "dir", "key", "name=file"}
	// namingFlags name an input that is no path: a table on the server, or a column.
	namingFlags = []string{"table", "key"}
	// textPlaceholders mark an argument that is no path. Any other is taken for one.
	textPlaceholders = []string{"DATASET", "NAME", "KEY", "URL"}
)

func namesPath(flag *pflag.Flag) bool {
	placeholder, _ := pflag.UnquoteUsage(flag)
	return slices.Contains(pathPlaceholders, strings.ToLower(placeholder))
}

func takesOneInput(cmd *cobra.Command, flag *pflag.Flag) bool {
	if flag.Value.Type() != "string" || ruleOf(cmd, flag) != nil {
		return false
	}
	return namesPath(flag) || slices.Contains(namingFlags, flag.Name)
}

// An input is a file or a folder that a command may read.
type input struct {
	source string // the flag or variable that names it, or else what it is
	path   string
	info   os.FileInfo
	// whole is set if, as a folder, all that it holds is input.
	whole bool
}

func (in input) describe() string {
	if strings.HasPrefix(in.source, "the ") {
		return in.source
	}
	return "the input that " + in.source + " names"
}

// holds reports whether an existing file is the input, or part of it.
func (in input) holds(path string, existing os.FileInfo) bool {
	if os.SameFile(in.info, existing) {
		return true
	}
	return in.whole && strings.HasPrefix(resolve(path), resolve(in.path)+string(filepath.Separator))
}

type inputList []input

func (l *inputList) add(source, path string, whole bool) {
	if info, err := os.Stat(path); err == nil {
		*l = append(*l, input{source: source, path: path, info: info, whole: whole})
	}
}

func inputsOf(cmd *cobra.Command, args []string) []input {
	var inputs inputList
	inputs.addArguments(cmd, args)
	inputs.addFlags(cmd)
	inputs.addClientState()
	if stdin, ok := cmd.InOrStdin().(*os.File); ok {
		if info, err := stdin.Stat(); err == nil {
			inputs = append(inputs, input{source: "the file on standard input", info: info})
		}
	}
	return inputs
}

// addArguments goes by the command's usage line, such as "get DATASET [KEY...]".
func (l *inputList) addArguments(cmd *cobra.Command, args []string) {
	words := strings.Fields(cmd.Use)
	for i, arg := range args {
		placeholder := strings.Trim(words[min(i+1, len(words)-1)], "[]{}.")
		if !slices.Contains(textPlaceholders, placeholder) {
			l.add("the source file", arg, true)
		}
	}
}

// addFlags includes each flag's variable, such as ARGOS_TOKEN_FILE for --token-file.
func (l *inputList) addFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !namesPath(flag) || ruleOf(cmd, flag) != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			l.add("--"+flag.Name, value, false)
			if _, path, named := strings.Cut(value, "="); named {
				l.add("--"+flag.Name, path, false)
			}
		}
		variable := "ARGOS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		l.add(variable, os.Getenv(variable), false)
	})
}

// addClientState adds what the client keeps for itself, and the files that its connection names.
func (l *inputList) addClientState() {
	home, err := cmdenv.Home()
	if err != nil {
		return
	}
	names := []string{"secret.v1", "connection.json", "credentials.v1", "policies.v1", "seen.v1", "proxy.token"}
	for _, name := range names {
		l.add("the client's own state", filepath.Join(home, name), true)
	}
	if saved, _ := connection.Load(home); saved != nil {
		l.add("the saved connection's token", saved.TokenFile, false)
		l.add("the saved connection's certificates", saved.CA, false)
	}
}
