package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/test/testenv"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Scripts(t, testscript.Params{})
}

func lines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v: install the packages in scripts/packages/psi.txt", err)
	}
	return strings.Split(string(text), "\n")
}

func TestDebianPasswordsAgainstWordLists(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	const passwords = "/usr/share/john/password.lst"
	for list, count := range map[string]int{"american-english": 1292, "american-english-insane": 2082} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			source := "/usr/share/dict/" + list
			words := map[string]bool{}
			for _, word := range lines(t, source) {
				words[word] = word != ""
			}
			want := slices.DeleteFunc(lines(t, passwords), func(password string) bool { return !words[password] })

			file := filepath.Join(t.TempDir(), "words.argos")
			testenv.Run(t, nil, "dataset", "build", "psi", source, "-o", file).Must(t)
			s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"words": file}})
			got := strings.Split(s.Argos("psi", "match", "words", passwords).Must(t), "\n")
			if len(got) != count || !slices.Equal(got, want) {
				t.Errorf("%d matches, want exactly the %d true ones", len(got), count)
			}
		})
	}
}
