// Package democmd is "argos demo", which [Commands] returns: a real server on
// loopback, one query of each kind, and then an operator who cheats.
package democmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
	"github.com/argos/argos/verifier"
)

// Commands returns this package's top-level commands.
func Commands(builders map[string]*datasetcmd.Builder) []*cobra.Command {
	d := &demo{builders: builders}
	var web bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run verified FHE, PIR, PSI and a prediction on this machine, then catch a cheating server",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&web, "web", false, "serve the web page on sample data instead, until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		d.log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
		d.dir, err = os.MkdirTemp("", "argos-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(d.dir)
		if web {
			return d.servePage(cmd)
		}
		return d.run(cmd)
	}
	return []*cobra.Command{cmd}
}

func (d *demo) run(cmd *cobra.Command) error {
	server, err := d.startServer(cmd.Context(), config.Default(), "elements", "breached", "loans")
	if err != nil {
		return err
	}
	showErr := show(cmd.Context(), cmd.OutOrStdout(), server)
	stopErr := server.Stop()
	return errors.Join(showErr, stopErr)
}

// A query asks one question, and returns the answer as text.
type query struct {
	title string
	ask   func(context.Context, *client.Client) (string, error)
}

var queries = []query{
	{
		title: "FHE: the server works out sum(price*count) on encrypted columns\n" +
			"   price = 120, 75, 310   count = 3, 10, 2",
		ask: compute,
	},
	{
		title: "PIR: look up Fe and Xx among the elements, without the server learning which",
		ask:   lookUp,
	},
	{
		title: "PSI: check three passwords against the server's private list",
		ask:   match,
	},
	{
		title: "A model: the server's own predicts whether a loan is repaid, from an encrypted row\n" +
			"   income = 52000   debt = 18000   years = 6",
		ask: predict,
	},
}

func show(ctx context.Context, out io.Writer, server *local.Server) error {
	fmt.Fprintf(out, "A server is running at %s, with a simulated TPM.\n", server.URL)
	fmt.Fprintln(out, "The client's policy pins its programs, its TPM, two datasets and a model.")
	if err := showQueries(ctx, out, server); err != nil {
		return err
	}
	if err := showCheating(ctx, out, server); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nWhoever runs a simulator holds its keys, so this is level development.")
	fmt.Fprintln(out, "Only level measured, the appliance on a real TPM, holds against the server's owner.")
	return nil
}

func showQueries(ctx context.Context, out io.Writer, server *local.Server) error {
	var verdict *verifier.Verdict
	keepVerdict := client.OnVerified(func(results []*client.Result) { verdict = results[0].Verdict })
	c, err := client.New(server.URL, server.Policy, keepVerdict)
	if err != nil {
		return err
	}
	for i, query := range queries {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, query.title)
		answer, err := query.ask(ctx, c)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "   %s\n   %s\n", answer, verdict)
	}
	return nil
}

func showCheating(ctx context.Context, out io.Writer, server *local.Server) error {
	const title = "The operator cheats, and changes one bit of the first query's encrypted result"
	fmt.Fprintf(out, "\n%d. %s\n", len(queries)+1, title)

	cheater := httptest.NewServer(cheat.Handler(server.URL, cheat.FlipOutput))
	defer cheater.Close()
	c, err := client.New(cheater.URL, server.Policy)
	if err != nil {
		return err
	}

	_, err = compute(ctx, c)
	if !errors.Is(err, verifier.ErrFailed) {
		return errors.Join(errors.New("the cheating server was not caught"), err)
	}
	fmt.Fprintf(out, "   caught: %v\n   Nothing was decrypted.\n", err)
	return nil
}

func compute(ctx context.Context, c *client.Client) (string, error) {
	circuit := fhe.Circuit{Outputs: []string{"total=sum(price*count)"}}
	data := fhe.Data{Columns: []fhe.Column{
		{Name: "price", Values: []int64{120, 75, 310}},
		{Name: "count", Values: []int64{3, 10, 2}},
	}}
	result, err := fhe.Run(ctx, c, circuit, data)
	if err != nil {
		return "", err
	}
	return "total = " + result.Outputs[0].Values[0].String(), nil
}

func lookUp(ctx context.Context, c *client.Client) (string, error) {
	answer, err := pir.Get(ctx, c, "elements", "Fe", "Xx")
	if err != nil {
		return "", err
	}
	var lines []string
	for _, e := range answer.Entries {
		if e.Found() {
			lines = append(lines, e.Key+" is "+strings.Join(e.Rows[0], ", number "))
		} else {
			lines = append(lines, e.Key+" is not there")
		}
	}
	return strings.Join(lines, "; "), nil
}

func match(ctx context.Context, c *client.Client) (string, error) {
	result, err := psi.Match(ctx, c, "breached", []string{"letmein", "tundra-velvet-oboe-41", "qwerty"})
	if err != nil {
		return "", err
	}
	var found []string
	for _, m := range result.Matches {
		found = append(found, m.Item)
	}
	return "on the list: " + strings.Join(found, ", "), nil
}

func predict(ctx context.Context, c *client.Client) (string, error) {
	rows := fhe.Rows{Names: []string{"income", "debt", "years"}, Values: [][]float64{{52000, 18000, 6}}}
	result, err := fhe.Predict(ctx, c, "loans", rows)
	if err != nil {
		return "", err
	}
	answer := result.Rows[0]
	return fmt.Sprintf("%v, with probability %.2f", answer.Label, slices.Max(answer.Probabilities)), nil
}
