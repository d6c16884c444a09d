// Command argos-bench takes the measurements of `argos bench`, which starts it.
// It starts itself again as each server that it measures.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/argos/argos/internal/bench"
	"github.com/argos/argos/internal/bench/plan"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/trusted/sandbox"
)

func main() {
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "argos-bench:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "run":
		return withSettings(ctx, args[1], bench.Run)
	case len(args) == 2 && args[0] == rig.ServeCommand:
		return withSettings(ctx, args[1], rig.Serve)
	}
	return errors.New("run `argos bench`, which starts this program")
}

type settings interface{ plan.Plan | rig.Settings }

// withSettings runs a role on the settings that came as JSON.
func withSettings[S settings](ctx context.Context, text string, role func(context.Context, S) error) error {
	var s S
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	return role(ctx, s)
}
