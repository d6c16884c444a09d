package policycmd

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/transcript"
)

const (
	maxListSize    = 16 << 20
	maxProgramSize = 128 << 20
)

// parseFile names the file in an error of parse.
func parseFile[T enroll.Listed | transcript.Digest](
	cmd *cobra.Command, path string, limit int64, parse func([]byte) ([]T, error),
) ([]T, error) {
	data, err := cmdenv.ReadFile(cmd, path, limit)
	if err != nil {
		return nil, err
	}
	list, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}

func readList(cmd *cobra.Command, path string) ([]enroll.Listed, error) {
	if path == "" {
		return nil, nil
	}
	return parseFile(cmd, path, maxListSize, func(data []byte) ([]enroll.Listed, error) {
		return enroll.ParseList(data, true)
	})
}

func readPublicEKs(cmd *cobra.Command, paths []string) ([]transcript.Digest, error) {
	var all []transcript.Digest
	for _, path := range paths {
		list, err := parseFile(cmd, path, enroll.MaxPublicEKSize, enroll.ParsePublicEKs)
		if err != nil {
			return nil, err
		}
		all = append(all, list...)
	}
	return all, nil
}

func readAllowed(cmd *cobra.Command, paths []string) ([]enroll.Listed, error) {
	var all []enroll.Listed
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			list, err := parseFile(cmd, file, maxProgramSize, func(data []byte) ([]enroll.Listed, error) {
				return enroll.ParseAllowed(filepath.Base(file), data)
			})
			if err != nil {
				return nil, err
			}
			all = append(all, list...)
		}
	}
	return all, nil
}

// filesAt returns the files under a folder, less hidden ones, or else the path itself.
func filesAt(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // reading it reports any fault
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		return nil, fmt.Errorf("the folder %s has no files", path)
	}
	return files, err
}
