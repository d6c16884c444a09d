package fileguard

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/connection"
)

// A rule says what an output flag writes, and what it may replace on purpose.
type rule struct {
	// paths lists the files for the flag's value. If it is nil, the value is the one file.
	paths    func(cmd *cobra.Command, value string) []string
	updates  []string // the sources of inputs that it may replace
	replaces []kind
	// continues is what a file must be already, for a command that carries on from it.
	continues string
}

// outputFlags are the names of the flags that write, in any command.
var outputFlags = map[string]*rule{
	"output":   {},
	"receipt":  {replaces: []kind{receipt}},
	"evidence": {replaces: []kind{receipt}},
	"export":   {paths: inFolder("ak.pub", "quote.msg", "quote.sig", "quote.pcrs", "nonce.hex")},
	"plots":    {paths: inFolder("*.svg")},
}

// exceptions take the place of outputFlags in a command and those below it. A
// nil rule means that the flag replaces nothing there.
var exceptions = map[string]*rule{
	"audit fetch --output":    {continues: "a batch log"},
	"dataset build --output":  {paths: datasetFiles, updates: []string{"--previous"}},
	"image settings --output": {updates: []string{"--ovmf-vars"}},
	"key create --output":     nil,
	"policy init --policy":    {paths: newPolicyFile, replaces: []kind{policy, signedPolicy}},
	"policy sign --output":    {paths: signedPolicyFile, replaces: []kind{signedPolicy}, continues: "a signed policy"},
	"verify --evidence":       nil,
}

// ruleOf is nil for a flag that is no output.
func ruleOf(cmd *cobra.Command, flag *pflag.Flag) *rule {
	for c := cmd; c.HasParent(); c = c.Parent() {
		_, path, _ := strings.Cut(c.CommandPath(), " ")
		if r, ok := exceptions[path+" --"+flag.Name]; ok {
			return r
		}
	}
	if !namesPath(flag) {
		return nil
	}
	return outputFlags[flag.Name]
}

// An output is a file that a command would write or remove.
type output struct {
	*rule
	flag, path string
}

func outputsOf(cmd *cobra.Command) []output {
	var outputs []output
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		r := ruleOf(cmd, flag)
		if r == nil {
			return
		}
		paths := []string{flag.Value.String()}
		if r.paths != nil {
			paths = r.paths(cmd, paths[0])
		}
		for _, path := range paths {
			if path != "" && path != "-" {
				outputs = append(outputs, output{rule: r, flag: flag.Name, path: path})
			}
		}
	})
	return outputs
}

// inFolder finds the files of these patterns in a folder, and in its numbered folders.
func inFolder(patterns ...string) func(*cobra.Command, string) []string {
	return func(_ *cobra.Command, folder string) []string {
		if folder == "" {
			return nil
		}
		return findFiles(folder, patterns)
	}
}

func findFiles(folder string, patterns []string) []string {
	var paths []string
	entries, _ := os.ReadDir(folder) // the command reports a folder that it cannot use
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, err := strconv.Atoi(entry.Name()); err == nil {
			paths = append(paths, findFiles(path, patterns)...)
		}
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func datasetFiles(cmd *cobra.Command, path string) []string {
	if path == "" {
		return nil
	}
	paths := []string{path, publisher.DeltaPath(path)}
	shards, _ := cmd.Flags().GetInt("shards") // 0 for a kind that has none
	if shards < 2 || shards > dataset.MaxShards {
		return paths
	}
	for i := range shards {
		paths = append(paths, publisher.ShardPath(path, i, shards))
	}
	return paths
}

func newPolicyFile(cmd *cobra.Command, _ string) []string { return []string{draftPath(cmd)} }

func signedPolicyFile(cmd *cobra.Command, path string) []string {
	draft := draftPath(cmd)
	return []string{cmp.Or(path, strings.TrimSuffix(draft, filepath.Ext(draft))+".signed")}
}

// draftPath is the policy that an auditor's command works on.
func draftPath(cmd *cobra.Command) string {
	named, _ := cmd.Flags().GetString("policy")
	home, _ := cmdenv.Home() // without one, the command fails unless a policy is named
	return cmp.Or(named, os.Getenv("ARGOS_POLICY"), connection.OwnPolicy(home))
}
