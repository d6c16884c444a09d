package fileguard_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/test/testenv"
)

func TestScripts(t *testing.T) { testenv.Scripts(t, testscript.Params{}) }
