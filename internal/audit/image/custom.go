package image

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// checkCustomName refuses a name that could not be served, or that would let a
// user's program speak for a built-in application.
func checkCustomName(name string) error {
	if err := httpwire.CheckName(name); err != nil {
		return err
	}
	if apps.Named(name).Name != "" {
		return fmt.Errorf("%s is a built-in application: give the program another name", name)
	}
	return nil
}

// addCustom puts users' own enclaves, and their datasets, among the image's files.
func addCustom(files map[string][]byte, in Inputs) error {
	for _, name := range slices.Sorted(maps.Keys(in.Custom)) {
		if err := checkCustomName(name); err != nil {
			return err
		}
		program, err := readProgram(in.Custom[name])
		if err != nil {
			return err
		}
		files[path.Join(appliance.CustomPrograms, name)] = program
	}

	for _, name := range slices.Sorted(maps.Keys(in.CustomDatasets)) {
		if _, ok := in.Custom[name]; !ok {
			return fmt.Errorf("there is a dataset for %q, but no program of that name", name)
		}
		data, err := readFile(in.CustomDatasets[name])
		if err != nil {
			return err
		}
		files[path.Join(appliance.CustomDatasets, name)] = data
	}
	return nil
}

// customDigests picks users' own enclaves out of an image's files.
func customDigests(files map[string]transcript.Digest) (map[string]transcript.Digest, error) {
	digests := map[string]transcript.Digest{}
	for file, digest := range files {
		folder, name := path.Split(file)
		if folder != appliance.CustomPrograms+"/" {
			continue
		}
		if err := checkCustomName(name); err != nil {
			return nil, err
		}
		digests[name] = digest
	}
	return digests, nil
}
