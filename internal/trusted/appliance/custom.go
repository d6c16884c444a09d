package appliance

import (
	"io/fs"
	"path"
)

// The folders of users' own enclaves, and of the datasets of those that take one.
// Each file has the name of its service.
const (
	CustomPrograms = "/programs"
	CustomDatasets = "/datasets"
)

// CustomProgram returns the name under which a monitor knows the program of a user's service.
func CustomProgram(service string) string { return "custom:" + service }

// An Enclave is a user's own program in the image.
type Enclave struct {
	Program string `json:"program"`
	Dataset string `json:"dataset,omitempty"`
}

// Enclaves returns users' own enclaves, by name, from the image's file system.
func Enclaves(root fs.FS) (map[string]Enclave, error) {
	entries, err := fs.ReadDir(root, CustomPrograms[1:])
	if err != nil {
		return nil, err
	}
	enclaves := map[string]Enclave{}
	for _, entry := range entries {
		enclave := Enclave{Program: path.Join(CustomPrograms, entry.Name())}
		dataset := path.Join(CustomDatasets, entry.Name())
		if _, err := fs.Stat(root, dataset[1:]); err == nil {
			enclave.Dataset = dataset
		}
		enclaves[entry.Name()] = enclave
	}
	return enclaves, nil
}
