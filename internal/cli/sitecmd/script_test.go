//go:build linux

package sitecmd_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
)

// The scripts have $ADDRESS and $OTHER, two free addresses on loopback, and these commands:
//
//	start ARG...          runs `argos serve` from another folder, until its datasets are loaded
//	stop-server           ends it
//	mode OCTAL FILE...    requires these permissions
func TestScripts(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.txtar")
	if testing.Short() {
		files = []string{"testdata/journey.txtar"}
	}
	runScripts(t, files, "ARGOS_TPM=simulator")
}

func TestACertifiedTPMReachesLevelHost(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	ca := swtpmtest.NewCA(t)
	tpm := swtpmtest.Start(t, swtpmtest.Options{CA: ca})
	runScripts(t, []string{"testdata/swtpm/host.txtar"}, "SWTPM="+tpm.Spec(), "ROOTS="+ca.Roots(t))
}

type serverKey struct{}

func runScripts(t *testing.T, files []string, variables ...string) {
	argos := filepath.Join(testenv.Bin(t), "argos")
	testenv.Scripts(t, testscript.Params{
		Files: files,
		Setup: func(env *testscript.Env) error {
			server := &local.Process{Name: "the server", Dir: "/", Command: []string{argos}}
			env.Values[serverKey{}] = server
			env.Defer(func() { local.Stop(server) })
			env.Vars = append(env.Vars, variables...)
			return setFreeAddresses(env, "ADDRESS", "OTHER")
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"start": start, "stop-server": stop,
			"mode": mode},
	})
}

func setFreeAddresses(env *testscript.Env, names ...string) error {
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close() // only at the end, so that they differ
		env.Setenv(name, listener.Addr().String())
	}
	return nil
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	server := ts.Value(serverKey{}).(*local.Process)
	server.Command = append([]string{server.Command[0], "serve"}, args...)
	server.Log = ts.MkAbs("serve.log")
	ts.Check(os.RemoveAll(server.Log))
	ts.Check(server.Start())

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	datasets, _ := os.ReadDir(filepath.Join(filepath.Dir(args[1]), "state", "datasets"))
	ts.Check(local.Await(ctx, func() error {
		log := ts.ReadFile("serve.log")
		if !strings.Contains(log, "msg=listening") || strings.Count(log, "msg=loaded") <= len(datasets) { // and FHE
			return fmt.Errorf("the server is not ready:\n%s", log)
		}
		return nil
	}, server))
}

func stop(ts *testscript.TestScript, _ bool, _ []string) {
	local.Stop(ts.Value(serverKey{}).(*local.Process))
}

func mode(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		info, err := os.Stat(ts.MkAbs(name))
		ts.Check(err)
		if got := fmt.Sprintf("%o", info.Mode().Perm()); got != args[0] {
			ts.Fatalf("%s has mode %s, want %s", name, got, args[0])
		}
	}
}
