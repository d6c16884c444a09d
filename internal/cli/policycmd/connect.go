package policycmd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// publicKey reads a public key that is given as text, or in a file.
func publicKey(cmd *cobra.Command, keyOrPath string) (string, error) {
	key := keyOrPath
	if _, err := publication.ParseKey(key); err != nil {
		if _, err := os.Stat(keyOrPath); err == nil {
			data, err := cmdenv.ReadFile(cmd, keyOrPath, 4096)
			if err != nil {
				return "", err
			}
			key = strings.TrimPrefix(string(data), "\ufeff")
		}
	}
	_, err := publication.ParseKey(key)
	return strings.TrimSpace(key), err
}

type listedDataset struct {
	Name        string `json:"name"`
	Application string `json:"application,omitempty"`
	Status      string `json:"status"`
}

func connectCommand() *cobra.Command {
	var (
		auditor string
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "connect URL --auditor KEY",
		Short: "Trust a server as far as an auditor does",
		Long: `Fetch the auditor's signed policy from a server, check it, and save both as the defaults
of later commands. Get the key from the auditor, never from the server. Queries take up
newer policies by themselves, and never an older one.`,
		Args: cobra.MaximumNArgs(1),
	}
	remote := cmdenv.AddServerFlags(cmd)
	cmd.Flags().StringVar(&auditor, "auditor", "", "the auditor's public `key`, or a file that holds it (default: the one saved)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the datasets as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		home, err := cmdenv.Home()
		if err != nil {
			return err
		}
		if len(args) == 1 {
			remote.Server = args[0]
		}
		c, err := remote.Resolve()
		if err != nil {
			return err
		}
		if auditor != "" {
			c.Auditor, err = publicKey(cmd, auditor)
		} else if saved, loadErr := connection.Load(home); loadErr == nil {
			c.Auditor = saved.Auditor
		} else {
			err = errors.New("give --auditor KEY, the public key of the auditor whom you trust")
		}
		if c.TokenFile == "-" {
			c.TokenFile = ""
		}
		for _, path := range []*string{&c.CA, &c.TokenFile} {
			if err == nil && *path != "" {
				*path, err = filepath.Abs(*path)
			}
		}
		if err != nil {
			return err
		}
		server, err := remote.Transport()
		if err != nil {
			return err
		}
		services, err := server.Services(cmd.Context())
		if err != nil {
			return err
		}
		if err := c.Connect(cmd.Context(), home, server, time.Now()); wire.CodeOf(err) == wire.NotFound {
			return fmt.Errorf("%w; its operator gives one with `argos serve --signed-policy FILE`", err)
		} else if err != nil {
			return err
		}
		doc, err := policyfile.Read(c.Policy.Bytes())
		if err != nil {
			return err
		}
		notef(cmd, "Connected to %s under policy serial %d, which accepts level %s and above, and expires on %v.", c.Server, doc.Serial, doc.Level, doc.Expires)
		if os.Getenv("ARGOS_POLICY") != "" {
			notef(cmd, "Note: ARGOS_POLICY is set, and takes precedence.")
		}
		datasets := listDatasets(c.Policy, slices.Sorted(maps.Keys(doc.Datasets)), services)
		if asJSON {
			return cmdenv.PrintJSON(cmd, datasets)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, d := range datasets {
			fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(d.Name), safetext.Line(d.Application), safetext.Line(d.Status))
		}
		return table.Flush()
	}
	return cmd
}

// listDatasets holds what the server claims to serve against the policy. Only a
// query shows that an enclave has it.
func listDatasets(policy *verifier.Policy, pinned []string, services []httpwire.Service) []listedDataset {
	list := []listedDataset{}
	for _, service := range services {
		entry := listedDataset{Name: service.Name, Status: "loading"}
		var statement transcript.Statement
		if len(service.Statements) > 0 && statement.UnmarshalBinary(service.Statements[0]) == nil {
			entry.Application = statement.Application
			found, err := policy.CheckStatement(statement, verifier.Dataset{Name: service.Name, Publication: []byte(service.Publication)}, time.Now())
			switch known := slices.Contains(pinned, service.Name); {
			case !known && len(statement.Header) == 0:
				entry.Status = "needs no dataset"
			case !known:
				entry.Status = "not in the policy"
			case err != nil:
				entry.Status = err.Error()
			case found.Publisher != "":
				entry.Status = fmt.Sprintf("signed, version %d", found.Version)
			default:
				entry.Status = "pinned"
			}
		}
		list = append(list, entry)
	}
	for _, name := range pinned {
		if !slices.ContainsFunc(services, func(s httpwire.Service) bool { return s.Name == name }) {
			list = append(list, listedDataset{Name: name, Status: "not served"})
		}
	}
	return list
}
