package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// testKey finds a script's own test among its values.
type testKey struct{}

// Scripts runs the testscript files in testdata, with argos on PATH, ARGOS_HOME
// set, and $SHARED as the folder of public data. The condition [shared] holds
// where that folder exists. It adds two commands:
//
//	serve [FLAG...]   starts and enrols a server, pins each --dataset, and sets
//	                  ARGOS_SERVER, ARGOS_POLICY and STATE, its state folder
//	status N ARG...   runs argos and requires the exit status N
func Scripts(t *testing.T, p testscript.Params) {
	if p.Dir == "" && p.Files == nil {
		p.Dir = "testdata"
	}
	bin := Bin(t)
	shared, haveShared := sharedDir(t)
	moreSetup := p.Setup
	p.Setup = func(env *testscript.Env) error {
		env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("ARGOS_HOME", filepath.Join(env.WorkDir, "home"))
		env.Setenv("SHARED", shared)
		env.Values[testKey{}] = env.T()
		if moreSetup != nil {
			return moreSetup(env)
		}
		return nil
	}
	p.Condition = func(condition string) (bool, error) {
		if condition != "shared" {
			return false, fmt.Errorf("unknown condition %q", condition)
		}
		return haveShared, nil
	}
	if p.Cmds == nil {
		p.Cmds = map[string]func(*testscript.TestScript, bool, []string){}
	}
	p.Cmds["serve"] = serveCommand
	p.Cmds["status"] = statusCommand
	testscript.Run(t, p)
}

func serveCommand(ts *testscript.TestScript, _ bool, args []string) {
	s := Start(ts.Value(testKey{}).(testing.TB), Options{Dir: ts.MkAbs("."), Args: args})
	ts.Defer(s.Stop)
	ts.Setenv("ARGOS_SERVER", s.URL)
	ts.Setenv("ARGOS_POLICY", s.PolicyPath)
	ts.Setenv("STATE", s.State)
}

func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("argos", args[1:]...)); ok {
		status = exit.ExitCode()
	}
	if fmt.Sprint(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
