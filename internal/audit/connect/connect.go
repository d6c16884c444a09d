// Package connect introduces a client to a server. [Server] checks and saves
// the auditor's signed policy, and holds the server's datasets against it.
package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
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

// Server saves the connection in the client's folder, home, if the server's policy is
// signed by the invitation's auditor. When it fails, the connection saved before stays.
//
// files names those that the certificate and the token came from. One that came from
// no file is kept in home.
func Server(
	ctx context.Context, home string, invitation client.Invitation, files connection.Connection,
) (*Result, error) {
	server, err := transport.Open(invitation.Server, invitation.Token, invitation.Certificate)
	if err != nil {
		return nil, err
	}
	services, err := server.Services(ctx) // tries the token, and tells an Argos server from any other
	if err != nil {
		return nil, err
	}
	c, err := client.Connect(ctx, invitation, client.WithStateDir(home))
	if err != nil {
		return nil, err
	}
	doc, err := policyfile.Read(c.Policy().Bytes())
	if err != nil {
		return nil, err
	}
	if err := save(home, invitation, files); err != nil {
		return nil, err
	}
	return &Result{Policy: doc, Datasets: listDatasets(c.Policy(), doc, services)}, nil
}

func save(home string, invitation client.Invitation, saved connection.Connection) (err error) {
	saved.Server = invitation.Server
	saved.Auditor = invitation.Auditor
	if saved.CA == "" && invitation.Certificate != "" {
		if saved.CA, err = connection.SaveCredential(home, invitation.Certificate); err != nil {
			return err
		}
	}
	switch {
	case saved.TokenFile == "-":
		saved.TokenFile = "" // whoever gives a token on standard input wants it in no file
	case saved.TokenFile == "" && invitation.Token != "":
		if saved.TokenFile, err = connection.SaveCredential(home, invitation.Token); err != nil {
			return err
		}
	}
	return saved.Save(home)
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
