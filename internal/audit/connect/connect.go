// Package connect introduces a client to a server. [Server] checks and saves
// the auditor's signed policy, and holds the server's datasets against it.
package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Result is what a client learns by connecting.
type Result struct {
	Policy   *policyfile.Document
	Datasets []Dataset
}

// A Dataset is one that the server claims to serve, or that the policy pins.
// Only a query shows that an enclave has it. Its fields may quote the server.
type Dataset struct {
	Name        string `json:"name"`
	Application string `json:"application,omitempty"`
	Status      string `json:"status"`
}

// ErrNoPolicy is matched by the error for a server that hands out no signed policy.
var ErrNoPolicy = errors.New("the server has no signed policy")

// A noPolicyError keeps the server's own words.
type noPolicyError struct{ error }

func (e noPolicyError) Unwrap() []error { return []error{e.error, ErrNoPolicy} }

// Server saves c in the client's folder, home, if the server's policy is signed
// by c.Auditor. The paths in c are made absolute, for use from any folder.
func Server(ctx context.Context, c *connection.Connection, home string, server *transport.Client) (*Result, error) {
	for _, path := range []*string{&c.CA, &c.TokenFile} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return nil, err
		}
		*path = absolute
	}

	services, err := server.Services(ctx)
	if err != nil {
		return nil, err
	}
	err = c.Connect(ctx, home, server, time.Now())
	if wire.CodeOf(err) == wire.NotFound {
		return nil, noPolicyError{err}
	}
	if err != nil {
		return nil, err
	}

	doc, err := policyfile.Read(c.Policy.Bytes())
	if err != nil {
		return nil, err
	}
	return &Result{Policy: doc, Datasets: listDatasets(c.Policy, doc, services)}, nil
}

func listDatasets(policy *verifier.Policy, doc *policyfile.Document, services []httpwire.Service) []Dataset {
	list := []Dataset{}
	served := map[string]bool{}
	for _, service := range services {
		_, pinned := doc.Datasets[service.Name]
		list = append(list, describe(service, policy, pinned))
		served[service.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Datasets)) {
		if !served[name] {
			list = append(list, Dataset{Name: name, Status: "not served"})
		}
	}
	return list
}

func describe(service httpwire.Service, policy *verifier.Policy, pinned bool) Dataset {
	var statement transcript.Statement
	if len(service.Statements) == 0 || statement.UnmarshalBinary(service.Statements[0]) != nil {
		return Dataset{Name: service.Name, Status: "loading"}
	}
	claimed := verifier.Dataset{Name: service.Name, Publication: []byte(service.Publication)}
	found, err := policy.CheckStatement(statement, claimed, time.Now())

	dataset := Dataset{Name: service.Name, Application: statement.Application}
	switch {
	case !pinned && len(statement.Header) == 0:
		dataset.Status = "needs no dataset"
	case !pinned:
		dataset.Status = "not in the policy"
	case err != nil:
		dataset.Status = err.Error()
	case found.Publisher != "":
		dataset.Status = fmt.Sprintf("signed, version %d", found.Version)
	default:
		dataset.Status = "pinned"
	}
	return dataset
}
