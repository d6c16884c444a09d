package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/test/testenv"
)

func TestBuildingModels(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	models := filepath.Join(testenv.Root(t), "fhe", "testdata", "models")
	testenv.Scripts(t, testscript.Params{
		Dir: filepath.Join("testdata", "models"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("MODELS", models)
			return nil
		},
	})
}
