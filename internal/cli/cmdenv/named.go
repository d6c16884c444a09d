package cmdenv

import (
	"fmt"
	"strings"
)

// NamedFiles reads the values of a flag that repeats and takes NAME=FILE.
func NamedFiles(flag string, values []string) (map[string]string, error) {
	files := map[string]string{}
	for _, value := range values {
		name, file, ok := strings.Cut(value, "=")
		if !ok {
			return nil, fmt.Errorf("--%s takes NAME=FILE, not %q", flag, value)
		}
		if _, given := files[name]; given {
			return nil, fmt.Errorf("--%s %s is given twice", flag, name)
		}
		files[name] = file
	}
	return files, nil
}
