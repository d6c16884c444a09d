package enroll

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

// A Program is the auditor's own copy of a custom enclave program.
type Program struct {
	Application string
	Path        string
	Args        []string
}

// Measure returns the program's entry in a reference.
func (p Program) Measure() (policyfile.Program, error) {
	digest, err := hashFile(p.Path)
	if err != nil {
		return policyfile.Program{}, err
	}
	return policyfile.Program{Application: p.Application, Digest: digest, Args: p.Args}, nil
}

// FromPrograms returns the reference for a monitor and argos-enclave on an
// ordinary Linux.
func FromPrograms(monitorPath, enclavePath string) (policyfile.Reference, error) {
	monitor, err := hashFile(monitorPath)
	if err != nil {
		return policyfile.Reference{}, err
	}
	enclave, err := hashFile(enclavePath)
	if err != nil {
		return policyfile.Reference{}, err
	}
	return policyfile.Reference{
		Name:     fmt.Sprintf("programs-%.4s%.4s", monitor, enclave),
		Monitor:  &monitor,
		Programs: builtIn(enclave),
	}, nil
}

// FromInstalled is [FromPrograms], with this installation's own program in
// place of an empty path.
func FromInstalled(monitorPath, enclavePath string) (policyfile.Reference, error) {
	monitorPath, err := orInstalled(monitorPath, programs.Monitor)
	if err != nil {
		return policyfile.Reference{}, err
	}
	enclavePath, err = orInstalled(enclavePath, programs.Enclave)
	if err != nil {
		return policyfile.Reference{}, err
	}
	return FromPrograms(monitorPath, enclavePath)
}

func orInstalled(path, program string) (string, error) {
	if path != "" {
		return path, nil
	}
	return programs.Find(program)
}

// FromImage returns the reference for an appliance image.
func FromImage(path string) (policyfile.Reference, error) {
	measured, err := image.MeasureFile(path)
	if err != nil {
		return policyfile.Reference{}, err
	}
	predicted := &policyfile.Image{
		PCRs:         map[uint8]policyfile.Hex{},
		Applications: measured.Applications,
		EarlyDMA:     measured.EarlyDMA,
	}
	for index, value := range measured.PCRs {
		predicted.PCRs[index] = value[:]
	}
	accepted := builtIn(measured.Enclave)
	for _, name := range slices.Sorted(maps.Keys(measured.Custom)) {
		accepted = append(accepted, policyfile.Program{Application: name, Digest: measured.Custom[name]})
	}
	return policyfile.Reference{
		Name:     fmt.Sprintf("image-%.8s", measured.Applications[0]),
		Image:    predicted,
		Programs: accepted,
	}, nil
}

// builtIn lets one enclave program speak for every built-in application.
func builtIn(enclave transcript.Digest) []policyfile.Program {
	var list []policyfile.Program
	for _, app := range apps.All {
		list = append(list, policyfile.Program{Application: app.Name, Digest: enclave, Args: []string{app.Name}})
	}
	return list
}

func hashFile(path string) (transcript.Digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return transcript.Digest{}, err
	}
	defer f.Close()

	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return transcript.Digest{}, err
	}
	return transcript.Digest(hash.Sum(nil)), nil
}

// Development returns the text of a new policy at level development, with the
// given programs as its reference and every machine behind the server enrolled.
func Development(ctx context.Context, server, monitorPath, enclavePath string, extra ...Program) ([]byte, error) {
	reference, err := FromPrograms(monitorPath, enclavePath)
	if err != nil {
		return nil, err
	}
	for _, program := range extra {
		measured, err := program.Measure()
		if err != nil {
			return nil, err
		}
		reference.Programs = append(reference.Programs, measured)
	}
	text, err := policyedit.New(policyfile.Development, reference)
	if err != nil {
		return nil, err
	}

	remote, err := transport.New(server)
	if err != nil {
		return nil, err
	}
	defer remote.HTTP.CloseIdleConnections()
	return policyedit.Text(text, func(doc *policyfile.Document) error {
		report, err := Examine(ctx, remote, doc, Options{Development: true, All: true, Now: time.Now()})
		if err != nil {
			return err
		}
		return report.AddTo(doc)
	})
}
