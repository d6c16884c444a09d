package argostest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/web/httpwire"
)

// A Dataset is a name that the server's policy trusts, and what is served under it.
type Dataset struct {
	name string

	// One of these says what it is.
	build     []string // the arguments of "argos dataset build", which reads source
	path      string
	publisher string

	source string
}

// PIR is a dataset for private lookup by the column key. csv is the text of a table with a header.
func PIR(name, key, csv string) Dataset {
	return Dataset{name: name, build: []string{"pir", "--scheme=auto", "--key=" + key}, source: csv}
}

// PSI is a private set of the items.
func PSI(name string, items ...string) Dataset {
	var table strings.Builder
	table.WriteString("item\n")
	for _, item := range items {
		fmt.Fprintf(&table, "\"%s\"\n", strings.ReplaceAll(item, `"`, `""`))
	}
	return Dataset{name: name, build: []string{"psi", "--key=item", "--delimiter=,"}, source: table.String()}
}

// File is a dataset of any kind that has been built already, by package dataset or by
// "argos dataset build".
func File(name, path string) Dataset { return Dataset{name: name, path: path} }

// Published is a dataset that the test will publish itself, with [Server.AdminToken].
// The policy trusts each version that is signed under the publisher's public key.
func Published(name, publisherKey string) Dataset {
	return Dataset{name: name, publisher: publisherKey}
}

// addDatasets puts the datasets on the server's command line, and returns their pins.
func (s *Server) addDatasets(datasets []Dataset) (map[string]policyfile.Pin, error) {
	pins := map[string]policyfile.Pin{}
	for _, d := range datasets {
		if _, taken := pins[d.name]; taken {
			return nil, fmt.Errorf("two datasets are named %s", d.name)
		}
		pin, err := s.addDataset(d)
		if err != nil {
			return nil, fmt.Errorf("the dataset %s: %w", d.name, err)
		}
		pins[d.name] = pin
	}
	return pins, nil
}

func (s *Server) addDataset(d Dataset) (policyfile.Pin, error) {
	if err := httpwire.CheckName(d.name); err != nil {
		return policyfile.Pin{}, err
	}
	if d.publisher != "" {
		return policyfile.Pin{Publisher: d.publisher}, nil
	}
	if d.build != nil {
		d.path = s.path(d.name + ".argos")
		if err := s.build(d); err != nil {
			return policyfile.Pin{}, err
		}
	}

	path, err := filepath.Abs(d.path) // the test may change its folder before a restart
	if err != nil {
		return policyfile.Pin{}, err
	}
	s.daemon.Flags = append(s.daemon.Flags, "--dataset", d.name+"="+path)
	return pinFile(path)
}

func (s *Server) build(d Dataset) error {
	cmd := exec.Command(s.argos(), slices.Concat([]string{"dataset", "build"}, d.build, []string{"-", "-o", d.path})...)
	cmd.Stdin = strings.NewReader(d.source)
	_, err := output(cmd)
	return err
}

func pinFile(path string) (policyfile.Pin, error) {
	file, err := os.Open(path)
	if err != nil {
		return policyfile.Pin{}, err
	}
	defer file.Close()

	state, err := dataset.Load(file)
	if err != nil {
		return policyfile.Pin{}, fmt.Errorf("%s: %w", path, err)
	}
	commitment := state.Commitment()
	return policyfile.Pin{Commitment: &commitment}, nil
}
