// Command up is `make fleet`: it runs a fleet on loopback until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/argos/argos/internal/serve/fleet/loopback"
)

func main() {
	o := loopback.Options{Gateways: 2, Workers: 4}
	flag.StringVar(&o.Bin, "bin", "bin", "the `folder` of the Argos programs")
	flag.StringVar(&o.Dir, "dir", ".tools/fleet", "keep state and logs in this `folder`")
	anyPorts := flag.Bool("any-ports", false, "use any free ports, not 4222, 6222, 8080 and those after them")
	flag.Parse()
	o.UsualPorts = !*anyPorts
	o.WorkerArgs = flag.Args()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

func run(o loopback.Options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	f, err := loopback.Start(starting, o)
	if err != nil {
		return err
	}
	defer f.Stop()

	fmt.Printf("The fleet is up, on %s. Its logs are in %s.\n\n", f.NATSURL, o.Dir)
	for _, p := range f.Processes() {
		fmt.Printf("  %-10s process %d\n", p.Name, p.OS().Pid)
	}
	fmt.Printf(`
In another terminal:

  export ARGOS_SERVER=%s ARGOS_POLICY=%q
  bin/argos status
  oui=$(bin/argos dataset build pir oui.csv --key Assignment --duplicates first --shards 2 -o oui.argos)
  bin/argos policy pin oui "$oui"
  bin/argos dataset publish oui oui.argos --token-file %q
  bin/argos pir get oui 002272

Kill any of the processes to see the others go on. Ctrl-C stops the fleet.
`, f.URL, f.Policy, f.Token)
	<-ctx.Done()
	return nil
}
